#include "cli/model_options.h"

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
    const auto folder = TRY(model_.open({Task::next_token}, "write", stop));
    const auto tokenizer = TRY(tokenizer_in(folder));
    auto engine = TRY(model_.engine_for(folder));
    Writer writer(engine, folder.graph.model, tokenizer, sampling_);
    auto tokens = TRY(writer.opening(prompt_));
    const auto end = tokenizer.specials().eos;
    TRY(engine.start(stop));
    show_written(prompt_);
    const auto written = writer.write(std::move(tokens), end ? Tokens{*end} : Tokens(), show_written, stop);
    show_written("\n");
    return written.transform([](const auto&) {});
  }

 private:
  ModelOptions model_;
  std::string prompt_;
  Sampling sampling_;
};

}  // namespace

std::unique_ptr<Command> generate_command() { return std::make_unique<Generate>(); }

}  // namespace potluck
