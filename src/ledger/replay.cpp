#include "ledger/replay.h"

#include <algorithm>

namespace potluck {

Result<> restore_checkpoint(Stepper& stepper, BlobSource& blobs, const Entry& entry, std::string_view details) {
  const auto checkpoint = TRY(parse_details<CheckpointDetails>(entry, details));
  TRY(load_array(blobs, entry.weights, stepper.slices(), stepper.weights()));
  if (checkpoint.state) return load_array(blobs, *checkpoint.state, slices_of(stepper.state().size()), stepper.state());
  std::ranges::fill(stepper.state(), 0.0F);
  return {};
}

Result<> check_round(const Campaign& campaign, const Chain& before, const Entry& entry, const RoundDetails& details) {
  const auto& recipe = campaign.manifest.training;
  const auto wrong = [&](std::string_view what) { return fail(Cause::failed, "round {} {}", entry.round.value, what); };
  if (details.merged.size() != recipe.units_per_round) return wrong("has the wrong number of contributions");
  if (entry.tokens != before.head().tokens + campaign.manifest.tokens_per_round()) return wrong("miscounts its tokens");
  for (std::uint32_t slot = 0; const auto& [message, scale] : details.merged) {
    if (!message.holds(Purpose::contribution, campaign.id)) return wrong("has a contribution that is badly signed");
    const auto lease = TRY(parse_message<Contribution>(message.text)).lease;
    if (lease.unit != unit_for(recipe, before.base(), before.round(), slot++) ||
        !lease.holds(entry.hub, before.scope(), {message.signer.bytes})) {
      return wrong("has a contribution for a unit that was never leased");
    }
  }
  return {};
}

Result<Step> replay_round(Stepper& stepper, BlobSource& blobs, const Entry& entry, const RoundDetails& details) {
  const auto wrong = [&](std::string_view what) { return fail(Cause::failed, "round {} {}", entry.round.value, what); };
  if (std::ranges::none_of(details.merged, [](const auto& merged) { return merged.scale > 1e-9; })) {
    return wrong("gives no contribution any weight");
  }
  Merge merge(stepper.uploads());
  for (const auto& [message, scale] : details.merged) {
    const auto ref = TRY(parse_message<Contribution>(message.text)).payload;
    const auto payload = TRY(blobs.get(ref.hash, stepper.uploads().max_bytes()));
    if (!stepper.uploads().check(ref, payload)) return wrong("has a contribution that is not valid");
    merge.add(payload, static_cast<float>(scale));
  }
  auto step = TRY(stepper.step({entry.round.value - 1}, merge));
  if (step.payload.ref != entry.step || step.weights != entry.weights) {
    return wrong("has a step that its contributions do not give");
  }
  return step;
}

}  // namespace potluck
