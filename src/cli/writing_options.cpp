#include "cli/writing_options.h"

#include <iostream>

#include "base/log.h"
#include "base/text.h"
#include "client/remote_tree.h"
#include "experts/split_caller.h"
#include "experts/split_model.h"

namespace potluck {
namespace {

struct WritingThroughHosts {
  std::shared_ptr<SplitCaller> caller;
  Tuning tuning;
  EngineProcess ends;
  SplitModel model{caller->split(), ends, *caller->pipeline, tuning};

  WritingThroughHosts(std::shared_ptr<SplitCaller> opened, Tuning own, EngineProcess loaded)
      : caller(std::move(opened)), tuning(std::move(own)), ends(std::move(loaded)) {}
};

Result<WritingModel> open_split(const WritingOptions& options, const std::stop_token& stop) {
  const auto& [name, machine, proxy] = options.model;
  const auto caller = TRY(options.hosts.open({name, proxy}, stop));
  const auto& folder = options.hosts.adapter;
  auto tuning = folder.empty() ? Tuning() : TRY(Tuning::read(caller->split(), folder));
  auto ends = TRY(caller->load_ends(machine.engine_options(), stop));
  const auto all = std::make_shared<WritingThroughHosts>(caller, std::move(tuning), std::move(ends));
  return WritingModel{
      *caller->tokenizer, all->model.positions(),
      [all](TokenView tokens, const std::stop_token& sooner) { return all->model.next_logits(tokens, sooner); }};
}

Result<WritingModel> open_tree(const WritingOptions& options, const std::stop_token& stop) {
  const auto& [name, machine, proxy] = options.model;
  const std::shared_ptr routed =
      TRY(from_hub(RoutedModel::open(TRY((LinkOptions{name, proxy}.parse())), machine.engine_options(), stop)));
  const auto meet = [routed, shows = options.show_route](std::string_view text) -> Result<> {
    const auto line = TRY(from_hub(routed->meet(text)));
    if (shows) log_info("route: " + say_route(line));
    return {};
  };
  return WritingModel{routed->model().tokenizer(), routed->campaign().graph.model.positions,
                      std::bind_front(&EngineProcess::next_logits, &routed->model().engine()), meet};
}

}  // namespace

void WritingOptions::add_to(std::vector<Option>& options) {
  model.add_to(options);
  options.push_back(
      {.name = "--split", .into = &split, .help = "DIR is a campaign's link, and its hosts run the blocks"});
  hosts.add_to(options);
  options.push_back(
      {.name = "--tree", .into = &tree, .help = "DIR is a campaign's link, and its tree picks an expert"});
  options.push_back({.name = "--show-route", .into = &show_route, .help = "Say which niches the text went through"});
}

Result<WritingModel> WritingOptions::open(std::string_view verb, const std::stop_token& stop) const {
  if (split && tree) return fail(Cause::input, "choose --split or --tree.");
  if (show_route && !tree) return fail(Cause::input, "--show-route is for a tree of experts. Add --tree.");
  if (split) return open_split(*this, stop);
  if (!hosts.adapter.empty() || hosts.eight_bits || hosts.invite.is_given())
    return fail(Cause::input, "--adapter, --8-bit and --invite are for a model on hosts. Add --split.");
  if (tree) return open_tree(*this, stop);
  const auto folder = TRY(model.open({Task::next_token}, verb, stop));
  const auto engine = std::make_shared<EngineProcess>(TRY(model.engine_for(folder)));
  TRY(engine->start(stop));
  return WritingModel{TRY(tokenizer_in(folder)), folder.graph.model.positions,
                      std::bind_front(&EngineProcess::next_logits, engine)};
}

void add_sampling_options(std::vector<Option>& options, Sampling& sampling) {
  options.append_range(std::to_array<Option>(
      {{.name = "--tokens", .into = &sampling.tokens, .help = "The most to write", .range = {1, 100'000}},
       {.name = "--temperature",
        .into = &sampling.temperature,
        .help = "0 takes the likeliest token",
        .range = {0, 100}},
       {.name = "--top-p",
        .into = &sampling.top_p,
        .help = "Draw among the likeliest tokens that have this much chance together",
        .range = {0, 1}},
       {.name = "--seed", .into = &sampling.seed, .help = "Another seed gives another text", .range = seed_range}}));
}

bool show_written(std::string_view text) { return static_cast<bool>(std::cout << printable_lines(text) << std::flush); }

}  // namespace potluck
