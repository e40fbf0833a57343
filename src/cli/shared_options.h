// Options that several commands take.
#pragma once

#include "cli/command.h"
#include "client/link.h"
#include "engine/engine.h"
#include "unit/engine_process.h"
#include "weights/model_folder.h"

namespace potluck {

struct MachineOptions {
  // Half, since a core's second hardware thread adds little, and the machine's owner may want some.
  std::uint64_t threads = std::max(1U, usable_cores() / 2);
  std::string device = "auto";

  void add_to(std::vector<Option>& options);
  Device chosen_device() const;
  std::uint32_t thread_count() const { return static_cast<std::uint32_t>(threads); }
};

struct FormatOption {
  std::string format = "safetensors";

  void add_to(std::vector<Option>& options);
  ExportFormat chosen() const;
};

struct LinkOptions {
  std::string link;
  std::string proxy;

  void add_to(std::vector<Option>& options);
  Result<Link> parse() const { return Link::parse(link, proxy); }
};

// What a hub lacks is not a mistake in the user's input, as a missing file is.
template <class T>
Result<T> from_hub(Result<T> result) {
  if (!result && result.error().cause == Cause::missing) result.error().cause = Cause::failed;
  return result;
}

}  // namespace potluck
