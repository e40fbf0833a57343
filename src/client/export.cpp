#include "client/export.h"

#include <ranges>

#include "base/log.h"
#include "client/hosted_experts.h"

#include "ledger/details.h"
#include "ledger/trail.h"
#include "unit/evaluate.h"

namespace potluck {
namespace {

// A busy campaign can prune a checkpoint between the ledger's download and its own.
constexpr int export_tries = 4;

// Each point takes a request.
constexpr std::size_t max_curve_points = 50;

// The ledger's evaluations, evenly thinned as they come, with the first and the last.
class Evaluations {
 public:
  void add(const Entry& entry) {
    if (entry.kind != EntryKind::evaluation) return;
    if (seen_ > 0 && (seen_ - 1) % stride_ != 0) kept_.pop_back();  // kept only for being the last
    if (kept_.size() == max_curve_points) {
      for (std::size_t i = 0; i < max_curve_points / 2; ++i) kept_[i] = kept_[2 * i];
      kept_.resize(max_curve_points / 2);
      stride_ *= 2;
    }
    kept_.push_back(entry);
    ++seen_;
  }

  const std::vector<Entry>& kept() const { return kept_; }

 private:
  std::vector<Entry> kept_;
  std::uint64_t seen_ = 0;
  std::uint64_t stride_ = 1;
};

// The last comes first, as it matters most.
Result<> read_history(Remote& remote, const Evaluations& evaluations, Provenance& provenance) {
  provenance.curve.clear();
  for (const auto& entry : std::views::reverse(evaluations.kept())) {
    const auto evaluation = TRY(parse_details<Evaluation>(entry, TRY(remote.details(entry.index))));
    if (!evaluation.loss || evaluation.round > provenance.round) continue;
    if (evaluation.round == provenance.round) provenance.loss = evaluation.loss;
    provenance.curve.insert(provenance.curve.begin(),
                            {.round = evaluation.round, .loss = *evaluation.loss, .accuracy = evaluation.accuracy});
  }
  auto status = TRY(remote.status());
  provenance.contributors.clear();
  for (auto& one : status.contributors) {
    provenance.contributors.push_back({.name = std::move(one.name), .key = one.key, .units = one.units});
  }
  return {};
}

Result<> go_on_without(Result<> history) {
  if (history || history.error().cause == Cause::cancelled) return history;
  log_warning(format_text("the model card lacks some of the campaign's history: {}", history.error().message));
  return {};
}

Result<> fetch_release(Remote& remote, const Campaign& campaign, const Chain& chain, const std::optional<Entry>& entry,
                       std::span<float> weights) {
  const auto last = chain.release().number;
  const auto first = last - std::min<std::uint64_t>(last, campaign.manifest.releases.keep) + 1;
  if (entry && campaign.graph.model.hosted && entry->weights != chain.head().weights)
    return fail(Cause::input, "the hosted experts have moved on from release {}.", entry->number());
  if (entry && entry->number() >= first) return load_array(remote, entry->weights, slices_of(campaign.graph), weights);
  if (last == 0) return fail(Cause::input, "the campaign has no release yet.");
  return fail(Cause::input, "the hub has only releases {} to {}.", first, last);
}

}  // namespace

Result<> add_history(Remote& remote, const Campaign& campaign, Provenance& provenance) {
  Chain chain(campaign);
  Evaluations evaluations;
  const auto followed = remote.follow(chain, [&](const Chain&, const Entry& entry) -> Result<> {
    evaluations.add(entry);
    return {};
  });
  return go_on_without(followed ? read_history(remote, evaluations, provenance) : followed);
}

Result<Provenance> export_model(Remote& remote, const fs::path& folder, ExportFormat format,
                                std::optional<std::uint64_t> release) {
  const auto campaign = TRY(remote.campaign());

  const auto tokenizer = TRY(tokenizer_of(campaign.manifest, remote));
  TRY(check_export(campaign, tokenizer, format));
  TRY(claim_model_folder(folder));
  Chain chain(campaign);
  Trail trail(campaign);
  Evaluations evaluations;
  const auto bulk = TRY(Bulk::zeros(sizeof(float) * campaign.graph.size(), folder));
  const auto weights = bulk.values();
  remote.use_scratch(folder);
  std::optional<BlobHash> held;
  std::optional<Entry> released;
  const auto fetch = [&]() -> Result<> {
    TRY(remote.follow(chain, [&](const Chain&, const Entry& entry) -> Result<> {
      trail.add(entry);
      evaluations.add(entry);
      if (entry.kind == EntryKind::release && entry.number() == release) released = entry;
      return {};
    }));
    if (release) return fetch_release(remote, campaign, chain, released, weights);
    while (const auto move = trail.next_move(held, chain.checkpoint().round)) {
      TRY(make_move(campaign, *move, remote, weights, held));
    }
    return {};
  };
  auto fetched = fetch();
  for (int tries = 1; !fetched && fetched.error().cause == Cause::missing && tries < export_tries; ++tries)
    fetched = fetch();
  TRY(fetched);

  const auto head = released.value_or(chain.head());
  Provenance provenance{
      .name = campaign.manifest.name, .round = head.round, .tokens = head.tokens, .weights_hash = head.weights};
  TRY(go_on_without(read_history(remote, evaluations, provenance)));
  TRY(write_whole_folder(folder,
                         {.campaign = campaign, .weights = weights, .tokenizer = tokenizer, .provenance = provenance},
                         experts_at(remote), format));
  return provenance;
}

}  // namespace potluck
