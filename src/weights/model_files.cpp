#include "weights/model_files.h"

#include <algorithm>

#include "base/text.h"
#include "tokenizer/json_node.h"

namespace potluck {
namespace {

bool named_as_pickle(const fs::path& path) {
  constexpr auto endings = std::to_array<std::string_view>({".bin", ".pt", ".pth", ".ckpt", ".pkl", ".pickle"});
  return std::ranges::contains(endings, path.extension().string()) && path.filename() != "training_args.bin";
}

bool named_as_gguf(const fs::path& path) { return path.extension() == ".gguf"; }

bool named_as_safetensors(const fs::path& path) { return path.extension() == ".safetensors"; }

std::unexpected<Error> refuse_pickle(const fs::path& path) {
  return fail(Cause::input,
              "{} holds pickled weights, which can run code as they load, so Potluck does not read them. If you trust "
              "the file, load the model in transformers and call save_pretrained, which writes safetensors.",
              printable(path.string()));
}

std::unexpected<Error> refuse_gguf(const fs::path& path) {
  return fail(Cause::input, "{} is GGUF, which Potluck writes for llama.cpp but does not read. Name a folder with {}",
              printable(path.string()), "the model as safetensors.");
}

}  // namespace

std::string shown(std::string_view text) { return printable(shortened(text, 160)); }

std::string start_of_file(const fs::path& path, std::size_t max_bytes) {
  const auto file = open_file(path);
  if (!file) return {};
  Bytes start(std::min<std::uint64_t>(max_bytes, file->size));
  return file->read_at(0, start) ? std::string(text_of(start)) : std::string();
}

Result<> refuse_lfs_pointer(const fs::path& path) {
  return tokenizing::refuse_lfs_pointer(start_of_file(path, 64), printable(path.string()));
}

Result<std::string> read_model_text(const fs::path& path, std::uint64_t max_bytes) {
  TRY(refuse_lfs_pointer(path));
  return as_input(read_text(path, max_bytes));
}

std::unexpected<Error> explain_lack(const fs::path& folder, std::string_view name) {
  if (!path_exists(folder)) return fail(Cause::input, "{} does not exist. Check the path.", folder.string());
  if (path_exists(folder / "adapter_config.json")) {
    return fail(Cause::input,
                "{} holds a PEFT adapter, not a whole model. Export it with `--format safetensors`, or merge it into "
                "its base with peft's merge_and_unload.",
                folder.string());
  }
  std::error_code ignored;
  const bool is_folder = fs::is_directory(folder, ignored);
  const auto files = is_folder ? list_folder(folder) : std::vector{folder};
  if (std::ranges::none_of(files, named_as_safetensors)) {
    if (const auto at = std::ranges::find_if(files, named_as_pickle); at != files.end()) return refuse_pickle(*at);
    if (const auto at = std::ranges::find_if(files, named_as_gguf); at != files.end()) return refuse_gguf(*at);
  }
  if (!is_folder) return fail(Cause::input, "{} is a file. Name the model's folder.", folder.string());
  return fail(Cause::input, "{} has no {}. Name a folder that Potluck or transformers wrote.", folder.string(), name);
}

std::unexpected<Error> explain_not_safetensors(const fs::path& path) {
  if (auto real = refuse_lfs_pointer(path); !real) return std::unexpected(std::move(real).error());
  const auto start = start_of_file(path, 4);
  if (start == "PK\3\4" || start == "\x80\2\x8A\n") return refuse_pickle(path);  // torch.save's two formats
  if (start == "GGUF") return refuse_gguf(path);
  return fail(Cause::input, "{} is cut short, or is not a safetensors file. Fetch or export it again.",
              printable(path.string()));
}

}  // namespace potluck
