// Shell completion. A shell's script hands the words typed so far to `potluck __complete`, so it never goes stale.
#pragma once

#include <span>

#include "cli/command.h"

namespace potluck {

inline constexpr std::string_view completion_request = "__complete";

struct Usage {
  std::string_view name;
  std::string_view summary;
  std::vector<Option> options;
};

// What the last of the words after `potluck` may become: a line for each, with a tab before its description.
// Given none, a shell offers file names.
std::string completions(std::span<const Usage> commands, std::span<const std::string_view> words);

}  // namespace potluck
