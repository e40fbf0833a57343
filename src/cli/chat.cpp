#include <unistd.h>

#include <iostream>

#include "base/log.h"
#include "base/text.h"
#include "chat/chat_format.h"
#include "cli/input.h"
#include "cli/writing_options.h"

namespace potluck {
namespace {

class Chat final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{{.name = "--prompt", .into = &prompt_, .help = "Say only this, and read no input"},
                                {.name = "--system", .into = &system_, .help = "What the model is told first"}};
    add_sampling_options(options, sampling_);
    model_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto model = TRY(model_.open("chat", stop));
    const auto format = TRY(ChatFormat::of(model.tokenizer));
    Writer writer(model.next_logits, model.positions, format.tokenizer(), sampling_);
    positions_ = model.positions;
    meet_ = model.meet;
    if (!system_.empty()) conversation_.push_back({.role = "system", .content = system_});
    if (!prompt_.empty()) return answer(prompt_, format, writer, stop);
    const bool terminal = ::isatty(STDIN_FILENO) != 0;
    if (terminal) std::cerr << "Type a line and press Enter. Ctrl-D ends the chat.\n";
    for (LineInput input; std::cout;) {
      if (terminal) std::cerr << "> " << std::flush;
      const auto line = TRY(input.next(stop));
      if (!line) break;
      if (trimmed(*line).empty()) continue;
      const auto answered = answer(*line, format, writer, stop);
      // One line that the model cannot spell should not cost the whole conversation.
      if (answered || !terminal || answered.error().cause != Cause::input) {
        TRY(auto(answered));
      } else {
        log_warning(answered.error().message);
        conversation_.pop_back();
      }
    }
    return {};
  }

 private:
  Result<> answer(const std::string& line, const ChatFormat& format, Writer& writer, const std::stop_token& stop) {
    conversation_.push_back({.role = "user", .content = well_formed(line)});
    auto tokens = TRY(format.prompt(conversation_));
    // The oldest turns go first, whole, so that the system's words stay.
    const auto oldest = system_.empty() ? 0 : 1;
    while (tokens.size() > positions_ * 3 / 4 && std::ssize(conversation_) > oldest + 1) {
      conversation_.erase(conversation_.begin() + oldest, conversation_.begin() + oldest + 2);
      tokens = TRY(format.prompt(conversation_));
    }
    TRY(meet_(line));
    const auto show = [begun = false](std::string_view text) mutable {
      if (!begun) text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \n")));
      begun = begun || !text.empty();
      return show_written(text);
    };
    const auto reply = TRY(writer.write(std::move(tokens), format.reply_ends(), show, stop));
    show_written("\n");
    conversation_.push_back({.role = "assistant", .content = std::string(trimmed(reply))});
    return {};
  }

  WritingOptions model_;
  std::string prompt_;
  std::string system_;
  Sampling sampling_{.tokens = 500, .temperature = 0.7, .top_p = 0.9};
  std::size_t positions_ = 0;
  std::function<Result<>(std::string_view)> meet_;
  Conversation conversation_;
};

}  // namespace

std::unique_ptr<Command> chat_command() { return std::make_unique<Chat>(); }

}  // namespace potluck
