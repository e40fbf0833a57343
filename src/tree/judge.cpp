#include "tree/judge.h"

#include <ranges>
#include <set>

#include "base/text.h"
#include "base/wording.h"

namespace potluck {
namespace {

// Of held-out passages: a new niche's that must reach it, and any other's that it may take.
constexpr double least_reach = 0.5;
constexpr double most_taken = 0.1;

NicheKey key_of(const TreeOffer& offer) {
  RunCounts counts{};
  std::ranges::copy(offer.counts, counts.begin());
  return NicheKey::of(counts, passages_in(offer.held_out));
}

class Judgement {
 public:
  Judgement(const Grove& grove, const TreeOffer& offer, const VolunteerKey& author, const BlobHash& root,
            NichePath path)
      : grove_(grove),
        offer_(offer),
        tree_(grove.blobs, root),
        path_(std::move(path)),
        details_{path_.text(), author} {}

  Result<Ruling> run() {
    line_ = TRY(tree_.follow(path_));
    const bool sits = line_.size() > path_.names.size();
    if (offer_.kind == OfferKind::undo)
      return sits ? undo(line_.back()) : fail(Cause::input, "the tree has no niche `{}`.", details_.niche);
    if (offer_.expert.empty()) return fail(Cause::input, "the offer has no expert.");
    details_.expert = hash_of(offer_.expert);
    if (std::ranges::any_of(grove_.swaps,
                            [&](const SwapDetails& swap) { return swap.undoes && swap.replaced == details_.expert; }))
      return fail(Cause::input, "that expert has been undone, and is not taken again.");
    return sits ? replace(line_.back()) : found(line_.back());
  }

 private:
  Result<std::string> held_out_of(const Niche& niche) const {
    return std::string(
        text_of(TRY(grove_.held_out.get(niche.held_out.value_or(BlobHash()), TreeOffer::held_out_bytes))));
  }

  Result<> compete(Niche& niche, std::string_view text, double to_beat, std::string_view rival) {
    const auto scored = grove_.loss_of(offer_.expert, text);
    if (!scored && scored.error().cause == Cause::not_finite) return fail(Cause::input, "its loss is not finite.");
    niche.loss = TRY(auto(scored));
    niche.expert = details_.expert;
    niche.author = details_.author;
    details_.loss = niche.loss;
    details_.beaten = to_beat;
    comparison_ =
        format_text("its loss on the held-out text is {:.4f}, and that of {} is {:.4f}", niche.loss, rival, to_beat);
    if (niche.loss < (1 - Grove::least_gain) * to_beat) return {};
    return fail(Cause::input, "it is not better by {:g}%: {}.", 100 * Grove::least_gain, comparison_);
  }

  Result<Ruling> replace(Niche niche) {
    details_.replaced = niche.expert;
    TRY(compete(niche, TRY(held_out_of(niche)), niche.loss, "the sitting expert"));
    return rule(niche, format_text("It is now the expert for `{}`: {}.", details_.niche, comparison_));
  }

  Result<Ruling> found(const Niche& parent) {
    if (line_.size() < path_.names.size())
      return fail(Cause::input, "the tree has no niche `{}` for it to be part of. Add that first.",
                  path_.parent().text());
    if (offer_.counts.empty() || offer_.held_out.size() < TreeOffer::least_held_out_bytes) {
      return fail(Cause::input, "a new niche needs its text, of which at least {} is held out.",
                  say_bytes(TreeOffer::least_held_out_bytes));
    }
    if (line_.front().below >= Grove::most_niches)
      return fail(Cause::input, "the tree has its limit of {}.", say_count(Grove::most_niches, "niche"));
    Niche niche{.name = path_.names.back(), .held_out = hash_of(bytes_of(offer_.held_out)), .key = key_of(offer_)};
    details_.held_out = niche.held_out;
    TRY(check_routes(parent, niche));
    const auto rival = parent.expert ? TRY(grove_.blobs.get(*parent.expert, TreeExpert::most_bytes)) : Bytes();
    niche.before = TRY(grove_.loss_of(rival, offer_.held_out));
    if (parent.expert) TRY(check_against_parent(parent, niche, rival));
    TRY(compete(niche, offer_.held_out, niche.before, parent.expert ? "its parent's expert" : "the base"));
    return rule(niche, format_text("It is the expert for the new niche `{}`: {}.", details_.niche, comparison_));
  }

  // Its founder chose its own held-out text, but not the parent's.
  Result<> check_against_parent(const Niche& parent, const Niche& niche, ByteView rival) const {
    const auto text = TRY(held_out_of(parent));
    std::string taken;
    for (std::string_view rest = text; !rest.empty();) {
      const auto passage = shortened(rest, passage_bytes);
      rest.remove_prefix(std::max<std::size_t>(passage.size(), 1));
      if (const auto runs = runs_in(passage); niche.key.claims(runs, niche.key.cost(runs), parent.key))
        taken += passage;
    }
    if (static_cast<double>(taken.size()) <= most_taken * static_cast<double>(text.size())) return {};
    if (TRY(grove_.loss_of(offer_.expert, taken)) < TRY(grove_.loss_of(rival, taken))) return {};
    return fail(Cause::input, "it would take some of its parent's text, and is not better on that.");
  }

  // Or a new name would unseat an expert without beating it.
  Result<> check_routes(const Niche& parent, const Niche& niche) const {
    auto branch = TRY(tree_.children_of(parent));
    if (branch.niches.size() == Branch::most_niches) {
      return fail(Cause::input, "`{}` has its limit of {} children. Make it part of one of those.", say_route(line_),
                  Branch::most_niches);
    }
    const auto* fresh = &branch.niches.emplace_back(niche);
    const auto takes = [&](const Runs& runs) { return branch.choose(runs, parent.key) == fresh; };
    const auto share = [](auto count, const auto& all) {
      return static_cast<double>(count) / static_cast<double>(all.size());
    };
    std::vector<std::pair<std::string, Niche>> others;
    for (const auto& sibling : std::span(branch.niches).first(branch.niches.size() - 1))
      others.emplace_back(sibling.name, sibling);
    while (!others.empty()) {
      const auto [name, other] = std::move(others.back());
      others.pop_back();
      const auto theirs = passages_in(TRY(held_out_of(other)));
      if (const auto taken = share(std::ranges::count_if(theirs, takes), theirs); taken > most_taken) {
        return fail(Cause::input,
                    "it would take {:.0f}% of the text of `{}`. Offer it for that niche, or as part of it.",
                    100 * taken, name);
      }
      for (const auto below = TRY(tree_.children_of(other)); const auto& child : below.niches)
        others.emplace_back(name + "/" + child.name, child);
    }
    const auto own = passages_in(offer_.held_out);
    std::size_t reaching = 0;
    std::string elsewhere;
    for (const auto& runs : own) {
      const auto line = TRY(tree_.route(runs));
      const bool reaches = line.size() >= line_.size() &&
                           NichePath::of(std::span(line).first(line_.size())).names == path_.parent().names &&
                           takes(runs);
      reaching += reaches ? 1 : 0;
      if (!reaches) elsewhere = say_route(line);
    }
    if (share(reaching, own) >= least_reach) return {};
    return fail(Cause::input,
                "only {:.0f}% of its held-out text would reach it, as that is too like other text. Some goes to {}.",
                100 * share(reaching, own), elsewhere);
  }

  Result<Ruling> undo(Niche niche) {
    if (niche.expert != offer_.sitting)
      return fail(Cause::input, "`{}` has had another swap meanwhile.", details_.niche);
    std::vector<std::size_t> standing;
    for (std::size_t i = 0; i < grove_.swaps.size(); ++i) {
      const auto& swap = grove_.swaps[i];
      if (swap.niche.empty()) standing.clear();
      if (swap.niche != details_.niche) continue;
      swap.undoes ? standing.pop_back() : standing.push_back(i);
    }
    INVARIANT(!standing.empty(), "no swap made the niche {}", details_.niche);
    details_.undoes = standing.back() + 1;
    details_.replaced = niche.expert;
    if (standing.size() == 1) {
      if (niche.below > 0) return fail(Cause::input, "`{}` has niches below it. Undo those first.", details_.niche);
      return rule(std::nullopt, format_text("The niche `{}` is gone.", details_.niche));
    }
    const auto& earlier = grove_.swaps[standing[standing.size() - 2]];
    details_.expert = niche.expert = earlier.expert;
    details_.loss = niche.loss = earlier.loss.value_or(0);
    niche.author = earlier.author;
    return rule(niche, format_text("`{}` has its earlier expert again.", details_.niche));
  }

  Result<Ruling> rule(const std::optional<Niche>& niche, std::string message) const {
    const auto blobs = TRY(tree_.with(path_, niche));
    Ruling ruling{{details_, offer_.weights, hash_of(blobs.back()), {std::from_range, blobs}}, std::move(message)};
    if (!details_.undoes) ruling.job.blobs.emplace_back(offer_.expert);
    return ruling;
  }

  const Grove& grove_;
  const TreeOffer& offer_;
  NicheTree tree_;
  NichePath path_;
  SwapDetails details_;
  std::vector<Niche> line_;
  std::string comparison_;
};

Result<Ruling> plant(const Grove& grove, const TreeOffer& offer, const VolunteerKey& author) {
  // A hub that was a backbone has the ledger, and none of the tree.
  if (grove.root && Branch::load(grove.blobs, grove.root))
    return fail(Cause::input, "the campaign has a tree already.");
  if (offer.counts.empty()) return fail(Cause::input, "a tree needs some general text for its root.");
  const auto root = Branch{.niches = {{.author = author, .key = key_of(offer)}}}.encode();
  return Ruling{{{.author = author}, offer.weights, hash_of(root), {root}},
                "The tree is planted. Anyone whom the campaign admits can offer an expert with `potluck expert add`."};
}

}  // namespace

Result<Ruling> judge_offer(const Grove& grove, const TreeOffer& offer, const VolunteerKey& author) {
  if (offer.kind == OfferKind::plant) return plant(grove, offer, author);
  if (!grove.root) return fail(Cause::input, "the campaign has no tree.");
  auto path = TRY(NichePath::parse(offer.niche));
  if (path.names.empty()) return fail(Cause::input, "the offer names no niche.");
  return Judgement(grove, offer, author, *grove.root, std::move(path)).run();
}

}  // namespace potluck
