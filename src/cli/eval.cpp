#include <cmath>

#include "base/text.h"
#include "base/wording.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "unit/evaluate.h"

namespace potluck {
namespace {

class Eval final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{{.name = "DIR", .into = &folder_, .help = "A model folder", .required = true},
                                {.name = "--data", .into = &data_, .help = "A text file", .required = true},
                                {.name = "--json", .into = &json_, .help = "Print one JSON object"}};
    machine_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto folder = TRY(ModelFolder::open(folder_));
    const auto text = TRY(read_text(data_, limits::text_bytes));
    const auto tokens = TRY(folder.tokenizer.encode(text, data_));
    if (tokens.size() <= folder.model.context) {
      return fail(Cause::input, "{} is too short: it has {}, and one window takes {}. Use a longer text.", data_,
                  say_count(tokens.size(), "token"), folder.model.context + 1);
    }
    auto engine = TRY(machine_.engine_for(folder));
    TextScorer scorer(engine, folder.model.context);
    for (std::size_t at = 0; at < tokens.size(); at += limits::tokens_per_shard) {
      TRY(scorer.add(std::span(tokens).subspan(at, std::min(limits::tokens_per_shard, tokens.size() - at)), stop));
    }
    const auto& score = scorer.score();
    print_line(
        json_ ? std::format(R"({{"loss":{},"accuracy":{},"tokens":{}}})", score.loss(), score.accuracy(), score.tokens)
              : std::format("loss {:.4f} (perplexity {:.2f}), accuracy {:.1f}%, over {}", score.loss(),
                            std::exp(score.loss()), 100 * score.accuracy(), say_count(score.tokens, "token")));
    return {};
  }

 private:
  std::string folder_;
  std::string data_;
  bool json_ = false;
  MachineOptions machine_;
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<Eval>(); }

}  // namespace potluck
