// What a command is. Only main.cpp includes CLI11, which is slow to compile.
#pragma once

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
