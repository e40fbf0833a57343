#include "cli/writing_options.h"

namespace potluck {
namespace {

class Generate final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{{.name = "--prompt", .into = &prompt_, .help = "The text to continue"}};
    add_sampling_options(options, sampling_);
    model_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto [tokenizer, positions, next_logits, meet] = TRY(model_.open("write", stop));
    TRY(meet(prompt_));
    Writer writer(next_logits, positions, tokenizer, sampling_);
    auto tokens = TRY(writer.opening(prompt_));
    const auto end = tokenizer.specials().eos;
    // The prompt waits for the first token, or the log of a search for hosts would begin on its line.
    auto unshown = prompt_;
    const auto show = [&](std::string_view text) {
      return show_written(std::exchange(unshown, {})) && show_written(text);
    };
    const auto written = writer.write(std::move(tokens), end ? Tokens{*end} : Tokens(), show, stop);
    show("\n");
    return written.transform([](const auto&) {});
  }

 private:
  WritingOptions model_;
  std::string prompt_;
  Sampling sampling_;
};

}  // namespace

std::unique_ptr<Command> generate_command() { return std::make_unique<Generate>(); }

}  // namespace potluck
