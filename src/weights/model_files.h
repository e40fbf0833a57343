// Opening the files of a model's folder, and naming what people have there in their place.
#pragma once

#include "base/files.h"

namespace potluck {

// Whatever goes wrong with a model's files is the user's to mend.
template <class T>
Result<T> as_input(Result<T> result) {
  if (!result) result.error().cause = Cause::input;
  return result;
}

// A stranger's text, fit for a message.
std::string shown(std::string_view text);

// Empty if the file cannot be read.
std::string start_of_file(const fs::path& path, std::size_t max_bytes);

// A file that is absent passes.
Result<> refuse_lfs_pointer(const fs::path& path);

Result<std::string> read_model_text(const fs::path& path, std::uint64_t max_bytes);

// The error for a folder that lacks `name`: it says so if that is a PEFT adapter, pickled weights or GGUF.
std::unexpected<Error> explain_lack(const fs::path& folder, std::string_view name);

// The error for a file with no safetensors header.
std::unexpected<Error> explain_not_safetensors(const fs::path& path);

}  // namespace potluck
