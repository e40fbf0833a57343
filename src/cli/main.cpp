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
    {"demo", "Train a small model with a hub and two volunteers on this machine", demo_command, "--data my-text.txt"},
    {"init", "Write a campaign.toml for your data", init_command, "mine --template tiny --data my-text.txt"},
    {"check", "Validate a campaign, and print its size, memory, traffic and time", check_command,
     "mine/campaign.toml --volunteers 20"},
    {"train", "Run a campaign in one process, with no network", train_command, "mine/campaign.toml --out model"},
    {"sweep", "Find how little traffic a campaign can train on, over a grid of recipes", sweep_command,
     "mine/campaign.toml --steps 10,50 --out sweep"},
    {"hub", "Serve campaigns and their site, and print their join links", hub_command,
     "mine/campaign.toml --dir mine/hub"},
    {"backup", "Copy a hub's folder, even while the hub runs", backup_command, "--dir mine/hub --out backup"},
    {"restore", "Make a hub's folder from a backup, so that volunteers carry on", restore_command,
     "backup --dir mine/hub"},
    {"backbone", "Relay for a campaign's peers, keep a copy of it, and stand by to be its hub", backbone_command,
     "LINK --dir copy"},
    {"promote", "Make a backbone the hub of a campaign whose hub is lost", promote_command, "BACKBONE_LINK"},
    {"plan", "Print and explain who computes and who aggregates", plan_command, "LINK"},
    {"join", "Help to train a campaign until it ends or you stop", join_command, "LINK --name Ada --threads 4"},
    {"serve", "Host some blocks or experts of a model that is too large for one machine", serve_command,
     "LINK --memory 8"},
    {"tune", "Train your own adapters or prompt for a model that is split among hosts", tune_command,
     "LINK --data my-text.txt --out mine"},
    {"expert", "Plant a tree of experts on a finished model, offer it an expert, or undo a swap", expert_command,
     "add LINK mine --niche chess --data games.txt"},
    {"service", "Write or remove a systemd user unit that keeps volunteering", service_command,
     "install LINK --hours 22-7"},
    {"doctor", "Check this machine's engine, driver, disk and proxy, and a hub", doctor_command, "LINK"},
    {"conform", "Check an engine of your own against reference units", conform_command, "./my-engine"},
    {"status", "Show how a campaign stands", status_command, "LINK --json"},
    {"export", "Save a campaign's newest model as a Hugging Face folder", export_command, "LINK --out model"},
    {"eval", "Measure a model's loss and accuracy on some data", eval_command, "model --data test.txt"},
    {"generate", "Have a model continue a text", generate_command, "model --prompt 'Once upon'"},
    {"chat", "Talk with a model", chat_command, "model --system 'Answer briefly.'"},
    {"predict", "Have a model label rows or images", predict_command, "model --data photos/"},
    {"tokenize", "Print a text's token ids", tokenize_command, "model --file my-text.txt"},
    {"verify", "Check a campaign's ledger, and rebuild the weights from it", verify_command, "LINK --credit"},
    {"ban", "Shut a key out of a campaign, and take its bad work out of the model", ban_command,
     "LINK KEY --reason 'Sent noise'"},
    {"unban", "Let a banned key take part again", unban_command, "LINK KEY"},
    {"trust", "Let a key audit others' work, or make it a moderator's", trust_command, "LINK KEY --moderator"},
    {"invite", "Make or revoke an invitation to a campaign", invite_command, "LINK --uses 5 --days 7"},
    {"vouch", "Give your word for another volunteer's key", vouch_command, "LINK KEY --days 90"},
    {"bind", "Bind your key to your OpenPGP key, so that its certifications count", bind_command,
     "LINK ada@example.org"},
    {"heal", "Take bad work out of a model, and keep the honest work that followed", heal_command,
     "LINK --volunteer KEY --dry-run"},
    {"key", "Show, export or import your key, or replace a hub's or an owner's", key_command, "export my.key"},
    {"publish", "Prepare a campaign here, upload it, and start it on somebody's hub", publish_command,
     "mine/campaign.toml --to https://example.org"},
    {"login", "Print a one-time link that signs a browser in to a hub", login_command, "https://example.org"},
    {"inspect", "Check a campaign's manifest and data, and try one unit", inspect_command, "LINK --all"},
    {"pledge", "Promise a campaign some GPU-hours", pledge_command, "LINK --hours 20"},
    {"endorse", "Sign your word that a campaign is what it claims to be", endorse_command,
     "LINK --comment 'I read the data.'"},
    {"withdraw", "Erase your name from a campaign", withdraw_command, "LINK"},
    {"pause", "Have a campaign lease no more work for now", pause_command, "LINK"},
    {"resume", "Let a paused campaign go on", resume_command, "LINK"},
    {"extend", "Raise a campaign's goal, even after its end", extend_command, "LINK --tokens 50000000"},
    {"end", "End a campaign now, with a final release", end_command, "LINK"},
    {"amend", "Change a campaign's story, learning rate, batch or traffic, or add data", amend_command,
     "LINK --learning-rate 0.001"},
    {"operate", "Approve, suspend or remove a campaign on your hub", operate_command, "LINK approve"},
    {"completion", "Print the script that completes commands in your shell", completion_command, "bash"},
    {"prepare", "", prepare_command},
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
