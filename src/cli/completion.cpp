#include "cli/completion.h"

#include <algorithm>
#include <functional>
#include <iostream>
#include <ranges>

namespace potluck {
namespace {

// Bash splits words at = and :, and replaces only the last piece.
constexpr std::string_view bash_script = R"sh(_potluck() {
  local line=${COMP_LINE:0:COMP_POINT} words=() word offer i
  for ((i = 0; i <= COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    ((i == COMP_CWORD)) && word=${line#"${line%%[![:space:]]*}"}
    if ((i == 0)) || [[ $line == [[:space:]]* ]]; then words+=("$word"); else words[-1]+=$word; fi
    line=${line#*"$word"}
  done
  COMPREPLY=()
  while IFS=$'\t' read -r offer _; do
    COMPREPLY+=("${offer#"${words[-1]%"$2"}"}")
  done < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _potluck potluck
)sh";

// It works both from a folder of $fpath and when it is sourced.
constexpr std::string_view zsh_script = R"sh(#compdef potluck
_potluck() {
  local -a offers=(${(f)"$(${~words[1]} __complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
  if (($#offers)); then
    offers=("${(@)offers//:/\\:}")
    offers=("${(@)offers/$'\t'/:}")
    _describe potluck offers
  else
    compset -P '--[^=]#='
    _files
  fi
}
if [[ $funcstack[1] == _potluck ]]; then _potluck "$@"; else compdef _potluck potluck; fi
)sh";

constexpr std::string_view fish_script = R"sh(function __potluck_ask
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -g __potluck_offers ($program __complete $words[2..] "$word" 2>/dev/null)
    set -q __potluck_offers[1]
end
complete -c potluck -n __potluck_ask -f -a '$__potluck_offers'
)sh";

using TypedWords = std::span<const std::string_view>;

bool is_flag(const Option& option) { return option.name.starts_with('-'); }
bool takes_value(const Option& option) { return !std::holds_alternative<bool*>(option.into); }
bool takes_many(const Option& option) { return std::holds_alternative<std::vector<std::string>*>(option.into); }

const Option* find_flag(const Usage& command, std::string_view name) {
  const auto found = std::ranges::find(command.options, name, &Option::name);
  return found != command.options.end() && is_flag(*found) ? &*found : nullptr;
}

// The option that a word after these would be a value of.
const Option* next_option(const Usage& command, TypedWords words) {
  auto positionals = command.options | std::views::filter(std::not_fn(is_flag));
  auto positional = positionals.begin();
  const Option* flag = nullptr;
  for (const auto word : words) {
    if (word.starts_with("--")) {
      flag = find_flag(command, word);
      if (flag != nullptr && !takes_value(*flag)) flag = nullptr;
    } else if (flag != nullptr) {
      if (!takes_many(*flag)) flag = nullptr;
    } else if (positional != positionals.end() && !takes_many(*positional)) {
      ++positional;
    }
  }
  return flag != nullptr || positional == positionals.end() ? flag : &*positional;
}

class Offers {
 public:
  explicit Offers(std::string_view typed) : typed_(typed) {}

  void add(std::string_view word, std::string_view description) {
    if (word.starts_with(typed_)) lines_ += format_text("{}\t{}\n", word, description);
  }

  void add_choices(const Option* option, std::string_view before = {}) {
    if (option == nullptr) return;
    for (const auto choice : option->choices) add(format_text("{}{}", before, choice), "");
  }

  const std::string& lines() const { return lines_; }

 private:
  std::string_view typed_;
  std::string lines_;
};

class CompletionCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return {{.name = "SHELL", .into = &shell_, .help = "Yours", .required = true, .choices = {"bash", "zsh", "fish"}}};
  }

  Result<> run(const std::stop_token& /*stop*/) override {
    if (shell_ == "bash") std::cout << bash_script;
    if (shell_ == "zsh") std::cout << zsh_script;
    if (shell_ == "fish") std::cout << fish_script;
    return {};
  }

 private:
  std::string shell_;
};

}  // namespace

std::string completions(std::span<const Usage> commands, TypedWords words) {
  if (words.empty()) return {};
  const auto typed = words.back();
  Offers offers(typed);
  if (typed.starts_with('-')) offers.add("--help", "Show what it takes");
  if (words.size() == 1) {
    if (typed.starts_with('-')) offers.add("--version", "Show the version");
    for (const auto& command : commands) offers.add(command.name, command.summary);
    return offers.lines();
  }
  const auto command = std::ranges::find(commands, words.front(), &Usage::name);
  if (command == commands.end()) return {};
  const auto* next = next_option(*command, words.subspan(1, words.size() - 2));
  if (const auto equals = typed.find('='); typed.starts_with("--") && equals != std::string_view::npos) {
    offers.add_choices(find_flag(*command, typed.substr(0, equals)), typed.substr(0, equals + 1));
  } else if (typed.starts_with('-') || next == nullptr) {
    for (const auto& flag : command->options | std::views::filter(is_flag)) offers.add(flag.name, flag.help);
  } else {
    offers.add_choices(next);
  }
  return offers.lines();
}

std::unique_ptr<Command> completion_command() { return std::make_unique<CompletionCommand>(); }

}  // namespace potluck
