#include <algorithm>
#include <array>
#include <charconv>
#include <iostream>

#include "base/limits.h"
#include "base/text.h"
#include "cli/command.h"
#include "tokenizer/tokenizer.h"

namespace potluck {
namespace {

constexpr std::size_t part_bytes = 1 * limits::MiB;

class Tokenize final : public Command {
 public:
  std::vector<Option> options() override {
    return {{.name = "DIR",
             .into = &path_,
             .help = "A tokenizer.json, or a folder with one or with GPT-2's vocabulary files",
             .required = true},
            {.name = "--file", .into = &file_, .help = "A text file", .required = true},
            {.name = "--special", .into = &special_, .help = "Add what goes around a text, such as [CLS] and [SEP]"}};
  }

  Result<> run(const std::stop_token& stop) override {
    const auto tokenizer = TRY(Tokenizer::open(path_));
    const auto text = TRY(read_text(file_, limits::text_bytes));
    constexpr Token the_text = -1;
    for (const auto token : special_ ? tokenizer.framed({the_text}) : Tokens{the_text}) {
      if (token == the_text) {
        TRY(print_text(tokenizer, text, stop));
      } else {
        print({token});
      }
    }
    std::cout << '\n';
    return {};
  }

 private:
  Result<> print_text(const Tokenizer& tokenizer, std::string_view text, const std::stop_token& stop) {
    std::uint64_t line = 1;
    for (bool first = true; !text.empty() && std::cout; first = false) {
      if (stop.stop_requested()) return fail(Cause::cancelled, "stopped");
      const auto part = text.size() <= part_bytes ? text : text.substr(0, tokenizer.cut(text.substr(0, part_bytes)));
      print(TRY(first ? tokenizer.encode(part, file_) : tokenizer.encode_rest(part, file_, line)));
      line += std::ranges::count(part, '\n');
      text.remove_prefix(part.size());
    }
    return {};
  }

  void print(const Tokens& tokens) {
    std::string words;
    std::array<char, 16> digits{};
    for (const auto token : tokens) {
      if (std::exchange(printed_, true)) words += ' ';
      words.append(digits.begin(), std::to_chars(digits.begin(), digits.end(), token).ptr);
    }
    std::cout << words;
  }

  std::string path_;
  std::string file_;
  bool special_ = false;
  bool printed_ = false;
};

}  // namespace

std::unique_ptr<Command> tokenize_command() { return std::make_unique<Tokenize>(); }

}  // namespace potluck
