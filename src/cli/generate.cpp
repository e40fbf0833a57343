#include "base/keys.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "unit/evaluate.h"

namespace potluck {
namespace {

constexpr std::uint64_t largest_seed = (1ULL << 53) - 1;

class Generate final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "DIR", .into = &folder_, .help = "A model folder", .required = true},
        {.name = "--prompt", .into = &prompt_, .help = "The text to continue"},
        {.name = "--tokens", .into = &tokens_, .help = "How many to write", .range = {1, 100'000}},
        {.name = "--temperature",
         .into = &sampling_.temperature,
         .help = "0 takes the likeliest token",
         .range = {0, 100}},
        {.name = "--seed",
         .into = &sampling_.seed,
         .help = "Another seed gives another text",
         .range = {0, largest_seed}}};
    machine_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto folder = TRY(ModelFolder::open(folder_));
    auto engine = TRY(machine_.engine_for(folder));
    sampling_.tokens = static_cast<std::uint32_t>(tokens_);
    print_line(prompt_ + TRY(continue_text(engine, folder.tokenizer, prompt_, sampling_, stop)));
    return {};
  }

 private:
  std::string folder_;
  std::string prompt_;
  Sampling sampling_;
  std::uint64_t tokens_ = sampling_.tokens;
  MachineOptions machine_;
};

}  // namespace

std::unique_ptr<Command> generate_command() { return std::make_unique<Generate>(); }

}  // namespace potluck
