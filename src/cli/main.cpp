// potluck: reads the command line, runs one command, and turns its outcome into an exit code.
#include <poll.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <iostream>

#include "base/text.h"
#include "base/version.h"
#include "base/wording.h"
#include "cli/command.h"
#include "cli/completion.h"
#include "cli/signals.h"

namespace potluck {
namespace {

struct Listing {
  std::string_view name;
  std::string_view summary;  // empty for one that only Potluck itself runs
  std::unique_ptr<Command> (*make)();
  std::string_view example;  // what follows the name
};

constexpr auto listings = std::to_array<Listing>({
#define POTLUCK_COMMAND(name, summary, example) {#name, summary, name##_command, example},
#include "cli/commands.inc"
#undef POTLUCK_COMMAND
});

// CLI11 would read "-1" as a huge count, "010" as 8, and let NaN through a range.
template <class Number>
CLI::Option* add_number(CLI::App& app, const Option& option, Number* into) {
  const auto read = [into, option](const std::string& text) {
    Number number{};
    const auto [end, code] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (code != std::errc() || *end != '\0' || !option.range.holds(static_cast<double>(number))) {
      throw CLI::ValidationError(format_text(
          "{} must be a {}number from {} to {}, not `{}`.", option.name, std::integral<Number> ? "whole " : "",
          static_cast<Number>(option.range.low), static_cast<Number>(option.range.high), text));
    }
    *into = number;
  };
  auto* added = app.add_option_function<std::string>(option.name, read, option.help)->type_name("N");
  return option.range.holds(static_cast<double>(*into)) ? added->default_str(format_text("{}", *into)) : added;
}

void add_option(CLI::App& app, const Option& option) {
  const auto add = [&]<class T>(T* into) -> CLI::Option* {
    if constexpr (std::same_as<T, bool>) {
      return app.add_flag(option.name, *into, option.help);
    } else if constexpr (std::is_arithmetic_v<T>) {
      return add_number(app, option, into);
    } else if constexpr (std::same_as<T, std::string>) {
      return app.add_option(option.name, *into, option.help)->default_str(*into);
    } else {
      return app.add_option(option.name, *into, option.help);
    }
  };
  auto* added = std::visit(add, option.into)->required(option.required);
  if (option.never_empty) added->check([](const std::string& value) { return value.empty() ? "it is empty" : ""; });
  if (option.choices.empty()) return;
  added->transform(
      CLI::IsMember(std::vector<std::string>(option.choices.begin(), option.choices.end()), CLI::ignore_case));
}

int report(const Error& error) {
  if (error.cause == Cause::cancelled) return 130;
  std::cerr << "potluck: " << printable_lines(error.message) << '\n';
  return error.cause == Cause::input || error.cause == Cause::missing ? 2 : 1;
}

Result<> check_command_name(std::string_view word) {
  std::array<std::string_view, listings.size()> names;
  std::ranges::transform(listings, names.begin(), &Listing::name);
  if (word.starts_with('-') || std::ranges::contains(names, word)) return {};
  return fail(Cause::input, "there is no command `{}`. The nearest is `{}`; `potluck --help` lists them all.",
              shortened(word, 64), nearest(shortened(word, 64), names));
}

int complete(const std::vector<std::string_view>& words) {
  std::vector<std::unique_ptr<Command>> commands;
  std::vector<Usage> usages;
  for (const auto& listing : listings) {
    if (listing.summary.empty()) continue;
    usages.push_back({listing.name, listing.summary, commands.emplace_back(listing.make())->options()});
  }
  std::cout << completions(usages, words);
  return 0;
}

int run(std::span<char*> words) {
  if (words.size() > 1 && words[1] == completion_request) return complete({words.begin() + 2, words.end()});
  CLI::App app("Potluck trains one neural network on many computers.", "potluck");
  app.set_version_flag("--version", format_text("potluck {}", product_version));
  app.require_subcommand(1);
  app.footer("`potluck COMMAND --help` shows a command's options, and an example.");
  app.get_formatter()->enable_footer_formatting(false);
  std::map<const CLI::App*, std::unique_ptr<Command>> commands;
  for (const auto& listing : listings) {
    auto* part = app.add_subcommand(std::string(listing.name), std::string(listing.summary));
    if (listing.summary.empty()) part->group("");
    part->footer(listing.example.empty() ? ""
                                         : format_text("EXAMPLE:\n  potluck {} {}", listing.name, listing.example));
    for (const auto& option : (commands[part] = listing.make())->options()) add_option(*part, option);
  }
  if (words.size() < 2) {
    std::cerr << app.help();
    return 2;
  }
  if (const auto known = check_command_name(words[1]); !known) return report(known.error());
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    return report({Cause::input, format_text("{}\nAdd --help to see what the command takes.", error.what())});
  }
  const auto outcome = commands.at(app.get_subcommands().front())->run(watch_signals());
  if (!outcome) return report(outcome.error());
  // A reader such as `head` may close its pipe early, which is no failure.
  pollfd output{.fd = STDOUT_FILENO};
  if (std::cout.flush() || ::poll(&output, 1, 0) > 0) return 0;
  return report({.message = "cannot write to standard output"});
}

}  // namespace
}  // namespace potluck

int main(int count, char** words) {
  try {
    return potluck::run(std::span(words, static_cast<std::size_t>(count)));
  } catch (const std::bad_alloc&) {
    return potluck::report({.message = "this machine ran out of memory. `potluck check` tells what a campaign needs."});
  } catch (const std::exception& error) {
    return potluck::report({.message = error.what()});
  }
}
