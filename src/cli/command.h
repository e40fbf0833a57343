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

std::unique_ptr<Command> demo_command();
std::unique_ptr<Command> init_command();
std::unique_ptr<Command> check_command();
std::unique_ptr<Command> train_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> hub_command();
std::unique_ptr<Command> backup_command();
std::unique_ptr<Command> restore_command();
std::unique_ptr<Command> backbone_command();
std::unique_ptr<Command> promote_command();
std::unique_ptr<Command> plan_command();
std::unique_ptr<Command> join_command();
std::unique_ptr<Command> serve_command();
std::unique_ptr<Command> tune_command();
std::unique_ptr<Command> expert_command();
std::unique_ptr<Command> service_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> conform_command();
std::unique_ptr<Command> status_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> eval_command();
std::unique_ptr<Command> generate_command();
std::unique_ptr<Command> chat_command();
std::unique_ptr<Command> predict_command();
std::unique_ptr<Command> tokenize_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> ban_command();
std::unique_ptr<Command> unban_command();
std::unique_ptr<Command> trust_command();
std::unique_ptr<Command> invite_command();
std::unique_ptr<Command> vouch_command();
std::unique_ptr<Command> bind_command();
std::unique_ptr<Command> heal_command();
std::unique_ptr<Command> key_command();
std::unique_ptr<Command> publish_command();
std::unique_ptr<Command> login_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> pledge_command();
std::unique_ptr<Command> endorse_command();
std::unique_ptr<Command> withdraw_command();
std::unique_ptr<Command> pause_command();
std::unique_ptr<Command> resume_command();
std::unique_ptr<Command> extend_command();
std::unique_ptr<Command> end_command();
std::unique_ptr<Command> amend_command();
std::unique_ptr<Command> operate_command();
std::unique_ptr<Command> prepare_command();

}  // namespace potluck
