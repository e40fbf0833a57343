// What a command is. Only main.cpp includes CLI11, which is slow to compile.
#pragma once

#include <algorithm>
#include <memory>
#include <stop_token>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/fields.h"

namespace potluck {

struct Option {
  std::string name;  // "--threads", or "LINK" for a positional one
  std::variant<bool*, std::uint64_t*, double*, std::string*, std::vector<std::string>*> into;
  std::string help;
  bool required = false;
  Range range;                            // for a number
  std::vector<std::string_view> choices;  // for a word
  bool never_empty = false;               // where leaving it out means something else, as an unset shell variable would
};

// The `choices` of an option that names a value of an enum, and the value that one of them names.
template <class Enum>
std::vector<std::string_view> enum_choices() {
  constexpr auto names = names_of(Enum());
  return {names.begin(), names.end()};
}

template <class Enum>
Enum chosen_enum(std::string_view choice) {
  constexpr auto names = names_of(Enum());
  return static_cast<Enum>(std::ranges::find(names, choice) - names.begin());
}

class Command {
 public:
  virtual ~Command() = default;

  // They point into the command, and what is there already is the default.
  virtual std::vector<Option> options() = 0;

  // Ctrl-C and SIGTERM request the stop.
  virtual Result<> run(const std::stop_token& stop) = 0;
};

#define POTLUCK_COMMAND(name, summary, example) std::unique_ptr<Command> name##_command();
#include "cli/commands.inc"
#undef POTLUCK_COMMAND

}  // namespace potluck
