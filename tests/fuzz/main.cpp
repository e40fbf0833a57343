// potluck-fuzz                          lists the targets
// potluck-fuzz --TARGET --seeds FOLDER  writes a target's seeds
// potluck-fuzz --TARGET ...             takes libFuzzer's flags, and folders to fuzz from or files to try
#include <cstdio>
#include <cstdlib>

#include "inputs.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace {

using namespace potluck;

const fuzz::Parser* chosen = nullptr;

[[noreturn]] void list_targets(int status) {
  for (const auto* parser : fuzz::parsers()) std::puts(std::string(parser->name).c_str());
  std::exit(status);
}

[[noreturn]] void write_seeds(const fs::path& folder) {
  for (int number = 0; const auto& seed : chosen->seeds())
    fuzz::written(folder / format_text("seed-{}", number++), text_of(seed));
  std::exit(EXIT_SUCCESS);
}

}  // namespace

// libFuzzer leaves alone the flags that start with two dashes.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::vector<std::string_view> words(*arguments + 1, *arguments + *count);
  if (words.empty()) list_targets(EXIT_SUCCESS);
  for (const auto* parser : fuzz::parsers()) {
    if (words.front() == format_text("--{}", parser->name)) chosen = parser;
  }
  if (chosen == nullptr) list_targets(2);
  if (words.size() == 3 && words[1] == "--seeds") write_seeds(words[2]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::accepts(*chosen, {data, size});
  return 0;
}

// Few of libFuzzer's own edits leave JSON or TOML whole, so half are those of `mutant_of`.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  Random random(seed, Stream::faults);
  if (random.below(2) == 0) return LLVMFuzzerMutate(data, size, max_size);
  const auto mutant = fuzz::mutant_of({data, size}, random);
  const auto kept = std::min(mutant.size(), max_size);
  std::copy_n(mutant.begin(), kept, data);
  return kept;
}
