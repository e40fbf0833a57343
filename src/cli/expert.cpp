#include <ranges>

#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"
#include "cli/order_options.h"
#include "cli/output.h"
#include "client/remote_tree.h"
#include "experts/tuning.h"
#include "tree/niche_text.h"

namespace potluck {
namespace {

Result<> list_niches(const NicheTree& tree, const std::vector<Niche>& line) {
  std::vector<std::pair<Niche, std::size_t>> waiting{{line.back(), 0}};
  while (!waiting.empty()) {
    const auto [niche, depth] = waiting.back();
    waiting.pop_back();
    const auto name = std::string(2 * depth, ' ') + (niche.expert ? printable(niche.name) : "base");
    print_line(niche.expert ? format_text("{:<28} loss {:.3f}, from {:.3f}, by {}", name, niche.loss, niche.before,
                                          niche.author.brief())
                            : format_text("{:<28} {}", name, say_count(niche.below, "expert")));
    if (depth == NichePath::deepest) continue;
    const auto branch = TRY(tree.children_of(niche));
    for (const auto& child : std::views::reverse(branch.niches)) waiting.emplace_back(child, depth + 1);
  }
  return {};
}

Result<> show_routes(const NicheTree& tree, std::span<const std::string> data, const std::stop_token& stop) {
  std::map<std::string, std::uint64_t> counts;
  std::uint64_t total = 0;
  const auto route = [&](const Runs& runs) -> Result<> {
    ++counts[say_route(TRY(tree.route(runs)))];
    ++total;
    return stop.stop_requested() ? fail(Cause::cancelled, "cancelled") : Result<>();
  };
  std::string rest;
  const auto take = [&](std::string_view text) -> Result<> {
    rest += text;
    for (const auto& runs : passages_in(rest)) TRY(route(runs));
    rest.erase(0, rest.size() / passage_bytes * passage_bytes);
    return {};
  };
  TRY(each_text(data, take, stop));
  if (total == 0 && rest.empty()) return fail(Cause::input, "--data has no text.");
  if (total == 0) TRY(route(runs_in(rest)));
  std::vector<std::pair<std::string, std::uint64_t>> sorted(std::from_range, counts);
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& each) { return each.second; });
  for (const auto& [text, count] : sorted)
    print_line(format_text("{:5.1f}%  {}  ({})", 100 * static_cast<double>(count) / static_cast<double>(total), text,
                           say_count(count, "passage")));
  return {};
}

class ExpertCommand final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{{.name = "ACTION",
                                 .into = &action_,
                                 .help = "What to do. Only owners and moderators plant and undo",
                                 .required = true,
                                 .choices = {"plant", "add", "undo", "list", "route"}}};
    options.append_range(order_.with(
        {{.name = "DIR", .into = &folder_, .help = "To add: LoRA adapters, as `--format peft` saves them"},
         {.name = "--niche",
          .into = &niche_,
          .help = "Its place in the tree, such as code/python",
          .never_empty = true},
         {.name = "--data", .into = &data_, .help = "A new niche's text; general text to plant; or text to route"},
         {.name = "--held-out",
          .into = &held_out_,
          .help = "A new niche's text that the expert has not seen; by default, the last tenth of --data"},
         invite_.option()}));
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    TRY(check_options());
    const auto path = TRY(NichePath::parse(niche_));
    auto signer = TRY(from_hub(order_.connect(stop)));
    TRY(invite_.accept(signer.remote, signer.key));
    const auto remote = TRY(from_hub(RemoteTree::open(signer.remote.link(), stop)));
    TreeOffer offer{.kind = OfferKind::plant, .niche = path.text()};
    if (action_ == "plant") {
      if (!remote->chain().ended())
        return fail(Cause::input, "a tree needs a frozen base. Let the campaign finish, or run `potluck end` first.");
      TRY(describe_niche(offer, data_, {}, stop));
    } else {
      const auto tree = TRY(remote->tree());
      if (action_ == "route") return show_routes(tree, data_, stop);
      const auto line = TRY(from_hub(tree.follow(path)));
      const bool sits = line.size() > path.names.size();
      if (action_ != "add" && !sits) return fail(Cause::input, "the tree has no niche `{}`.", offer.niche);
      if (action_ == "list") return from_hub(list_niches(tree, line));
      offer.kind = action_ == "add" ? OfferKind::add : OfferKind::undo;
      if (action_ == "undo") offer.sitting = line.back().expert;
      if (action_ == "add") TRY(fill(offer, remote->campaign(), sits, stop));
    }
    const auto news = TRY(from_hub(remote->send(std::move(offer), signer.key, stop)));
    const auto message = printable(shortened(news.message, limits::note_bytes));
    if (news.taken != true) return fail(Cause::failed, "the hub refuses: {}", message);
    print_line(message);
    return {};
  }

 private:
  Result<> check_options() const {
    const auto is = [&](auto... actions) { return ((action_ == actions) || ...); };
    for (const auto& [name, given, needed, allowed] :
         {std::tuple("DIR", !folder_.empty(), is("add"), is("add")),
          std::tuple("--niche", !trimmed(niche_).empty(), is("add", "undo"), is("add", "undo", "list")),
          std::tuple("--data", !data_.empty(), is("plant", "route") || !held_out_.empty(), is("plant", "route", "add")),
          std::tuple("--held-out", !held_out_.empty(), false, is("add"))}) {
      if (given && !allowed) return fail(Cause::input, "`expert {}` takes no {}.", action_, name);
      if (!given && needed) return fail(Cause::input, "`expert {}` needs {}.", action_, name);
    }
    return {};
  }

  Result<> fill(TreeOffer& offer, const Campaign& campaign, bool sits, const std::stop_token& stop) const {
    const auto tuning = TRY(Tuning::read(TRY(Split::of(campaign.graph)), folder_));
    if (tuning.prompt_tokens > 0)
      return fail(Cause::input, "{} has a prompt, and an expert is LoRA adapters.", folder_);
    offer.expert = TreeExpert::encode(tuning.graph.model.lora, tuning.values);
    if (offer.expert.size() > TreeExpert::most_bytes) {
      return fail(Cause::input, "the expert has {}, over the limit of {}. Lower `lora_rank`.",
                  say_bytes(offer.expert.size()), say_bytes(TreeExpert::most_bytes));
    }
    if (sits && !data_.empty()) log_info("that niche has its key and its held-out text, so yours are not sent");
    if (!sits && data_.empty())
      return fail(Cause::input, "`{}` is a new niche, so give its text with --data.", offer.niche);
    if (!sits) TRY(describe_niche(offer, data_, held_out_, stop));
    log_info(format_text("offering {} to the hub, which then compares it", say_bytes(offer.expert.size())));
    return {};
  }

  std::string action_;
  OrderOptions order_;
  std::string folder_;
  std::string niche_;
  std::vector<std::string> data_;
  std::vector<std::string> held_out_;
  InviteOption invite_;
};

}  // namespace

std::unique_ptr<Command> expert_command() { return std::make_unique<ExpertCommand>(); }

}  // namespace potluck
