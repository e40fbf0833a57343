#include "client/export.h"

#include "base/process.h"
#include "ledger/details.h"
#include "ledger/trail.h"

namespace potluck {
namespace {

// A busy campaign can prune a checkpoint between the ledger's download and its own.
constexpr int max_tries = 4;

}  // namespace

Result<Provenance> export_model(Remote& remote, const fs::path& folder) {
  const auto campaign = TRY(remote.campaign());
  TRY(check_memory(2 * sizeof(float) * campaign.graph.size()));
  TRY(claim_model_folder(folder));
  Chain chain(campaign);
  Trail trail(campaign);
  std::optional<Entry> evaluated;
  std::vector<float> weights(campaign.graph.size());
  std::optional<BlobHash> held;
  const auto fetch = [&]() -> Result<> {
    TRY(remote.follow(chain, [&](const Chain&, const Entry& entry) -> Result<> {
      trail.add(entry);
      if (entry.kind == EntryKind::evaluation) evaluated = entry;
      return {};
    }));
    while (const auto move = trail.next_move(held, chain.checkpoint().round)) {
      TRY(make_move(campaign, *move, remote, weights, held));
    }
    return {};
  };
  auto fetched = fetch();
  for (int tries = 1; !fetched && fetched.error().cause == Cause::missing && tries < max_tries; ++tries)
    fetched = fetch();
  TRY(fetched);

  const auto& head = chain.head();
  Provenance provenance{
      .name = campaign.manifest.name, .round = head.round, .tokens = head.tokens, .weights_hash = head.weights};
  if (evaluated) {
    const auto evaluation = TRY(parse_details<Evaluation>(*evaluated, TRY(remote.details(evaluated->index))));
    if (evaluation.round == head.round) provenance.loss = evaluation.loss;
  }
  TRY(write_model_folder(folder, campaign, weights, provenance));
  return provenance;
}

}  // namespace potluck
