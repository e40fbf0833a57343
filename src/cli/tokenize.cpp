#include <iostream>

#include "base/text.h"
#include "cli/command.h"
#include "weights/model_folder.h"

namespace potluck {
namespace {

class Tokenize final : public Command {
 public:
  std::vector<Option> options() override {
    return {{.name = "DIR", .into = &folder_, .help = "A folder with a tokenizer.json", .required = true},
            {.name = "--file", .into = &file_, .help = "A text file", .required = true}};
  }

  Result<> run(const std::stop_token& /*stop*/) override {
    const auto tokenizer = TRY(read_tokenizer(folder_));
    const auto text = TRY(read_text(file_, limits::text_bytes));
    const auto tokens = TRY(tokenizer.encode(text, file_));
    for (const char* gap = ""; const auto token : tokens) std::cout << std::exchange(gap, " ") << token;
    std::cout << '\n';
    return {};
  }

 private:
  std::string folder_;
  std::string file_;
};

}  // namespace

std::unique_ptr<Command> tokenize_command() { return std::make_unique<Tokenize>(); }

}  // namespace potluck
