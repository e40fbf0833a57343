#include "ledger/replay.h"

#include <algorithm>
#include <set>

#include "privacy/masks.h"
#include "update/exact_sum.h"
#include "update/profile.h"

namespace potluck {
namespace {

// Of a round's payloads that come from elsewhere than a disk. The rest are set aside.
constexpr std::uint64_t held_bytes = 64 * limits::MiB;

// Puts a round's contributions into its merge.
class Merger {
 public:
  Merger(const Stepper& stepper, BlobSource& blobs, RoundIndex round, const RoundDetails& details, Payloads payloads)
      : stepper_(stepper), blobs_(blobs), round_(round), details_(details), payloads_(payloads) {}

  Result<Merge> run(const std::map<std::uint32_t, double>& removed) {
    if (details_.unmasking) {
      merge_.finish_with(
          [masks = *details_.unmasking](std::size_t index, std::span<Fixed> sum) { add_masks(masks, index, sum); });
    }
    const std::set summed(std::from_range, details_.by_peers.value_or(PeerSum()).slots);
    for (const auto& merged : details_.merged) {
      if (merged.scale == 0) continue;
      const auto contribution = TRY(parse_message<Contribution>(merged.contribution.text));
      const auto slot = contribution.lease.unit.slot;
      const auto kept = static_cast<float>(removed.contains(slot) ? 1 - removed.at(slot) : 1);
      TRY(add(merged, contribution, summed.contains(slot), kept));
    }
    if (details_.by_peers) TRY(add_peer_sum(details_.by_peers->blob));
    return std::move(merge_);
  }

 private:
  Result<> add(const MergedContribution& merged, const Contribution& contribution, bool summed, float kept) {
    const auto& [unit, ref] = std::tie(contribution.lease.unit, contribution.payload);
    const auto scale = static_cast<float>(merged.scale);
    if (summed) summed_weight_ += scale;
    if (summed && kept == 1) {
      merge_.add_weight(scale, unit.stale_in(round_));
      return {};
    }
    const auto& format = stepper_.uploads();
    auto payload = TRY(blobs_.open(ref.hash, most_bytes_));
    if (payloads_ == Payloads::unchecked && !format.check(unit.round, ref, payload.bytes())) {
      return fail(Cause::failed, "round {} has a contribution that is not valid", round_.value + 1);
    }
    Profile profile;
    if (merged.clip || kept != 1)
      profile = TRY(check_and_profile(stepper_.campaign().graph, format, unit.round, ref, payload.bytes()));
    held_ += payload.is_mapped() ? 0 : payload.size();
    if (!payload.is_mapped() && held_ > held_bytes) payload = TRY(Bulk::set_aside(payload.bytes(), stepper_.scratch()));
    // Sums are exact, so this leaves the very bits that a merge of the contributions themselves would.
    if (summed) merge_.subtract(unit.round, payload, scale, factors_of(profile, merged.clip, details_.usual));
    merge_.add(unit.round, std::move(payload), scale, unit.stale_in(round_),
               factors_of(profile, merged.clip, details_.usual, kept));
    return {};
  }

  Result<> add_peer_sum(const BlobHash& blob) {
    if (details_.unmasking || stepper_.campaign().manifest.trust.merge != MergeRule::mean) {
      return fail(Cause::failed, "round {} has a sum by peers, which its campaign cannot use", round_.value + 1);
    }
    const auto& slices = stepper_.uploads().slices();
    auto bulk = TRY(blobs_.open(blob, ExactSum::most_bytes(slices)));
    merge_.finish_with(
        std::bind_front(&ExactSum::add_to, TRY(ExactSum::open(std::move(bulk), slices, summed_weight_))));
    return {};
  }

  const Stepper& stepper_;
  BlobSource& blobs_;
  RoundIndex round_;
  const RoundDetails& details_;
  Payloads payloads_;
  Merge merge_ = stepper_.new_merge();
  std::uint64_t most_bytes_ = stepper_.uploads().max_bytes();
  std::uint64_t held_ = 0;
  double summed_weight_ = 0;
};

}  // namespace

std::vector<float> factors_of(const Profile& profile, std::optional<double> clip, const Usual& usual, float kept) {
  if (!clip && kept == 1) return {};
  auto factors = clip_factors(profile, clip ? usual.norms : std::span<const double>(), clip.value_or(0));
  // It keeps its weight in the mean, or the others' push against it would grow as it shrank.
  for (auto& factor : factors) factor *= clip == 0 ? 0 : kept;
  return factors;
}

Result<> restore_checkpoint(Stepper& stepper, BlobSource& blobs, const Entry& entry, std::string_view details) {
  const auto checkpoint = TRY(parse_details<CheckpointDetails>(entry, details));
  TRY(load_array(blobs, entry.weights, stepper.slices(), stepper.weights()));
  if (checkpoint.state) return load_array(blobs, *checkpoint.state, stepper.state_slices(), stepper.state());
  each_stretch(stepper.state(), [](std::span<float> stretch, std::size_t) {
    // Pages that are only read need not go to the disk.
    const auto bytes = bytes_of(stretch);
    if (bytes.front() != 0 || !std::ranges::equal(bytes.first(bytes.size() - 1), bytes.subspan(1)))
      std::ranges::fill(stretch, 0.0F);
  });
  return {};
}

Result<> RoundChecker::check(const Chain& before, const Entry& entry, const RoundDetails& details) {
  const auto& manifest = campaign_.manifest;
  const auto wrong = [&](std::string_view what) { return fail(Cause::failed, "round {} {}", entry.round.value, what); };
  const bool local = manifest.data.is_local();
  if (manifest.training.pace == Pace::fixed &&
      details.merged.size() < (local ? manifest.privacy.threshold : manifest.training.units_per_round)) {
    return wrong("has the wrong number of contributions");
  }
  if (std::exchange(last_round_, entry.round) != before.round()) merged_ = {};
  merged_.open_round(before.round());
  std::uint64_t samples = 0;
  for (const auto& merged : details.merged) {
    const auto& message = merged.contribution;
    if (!message.holds(Purpose::contribution, campaign_.id)) return wrong("has a contribution that is badly signed");
    const auto lease = TRY(parse_message<Contribution>(message.text)).lease;
    const auto& unit = lease.unit;
    if (!allows(campaign_, unit) || !before.fits_base(unit) || unit.first_round() > before.round() ||
        unit.last_round() < before.round() || !lease.holds(entry.hub, before.scope(), {message.signer.bytes})) {
      return wrong("has a contribution for a unit that was never leased");
    }
    if (merged_.contains(unit)) return wrong("counts a unit twice");
    merged_.add(unit);
    samples += unit.samples();
  }
  if (entry.tokens != before.head().tokens + samples * manifest.tokens_per_sample())
    return wrong("miscounts its tokens");
  if (manifest.training.rule == Rule::sync && !local && samples < manifest.samples_per_round() &&
      details.merged.size() < limits::units_per_round) {
    return wrong("closed short of its samples");
  }

  return {};
}

Result<Merge> merge_round(const Stepper& stepper, BlobSource& blobs, RoundIndex round, const RoundDetails& details,
                          Payloads payloads, const std::map<std::uint32_t, double>& removed) {
  const auto wrong = [&](std::string_view what) { return fail(Cause::failed, "round {} {}", round.value + 1, what); };
  if (std::ranges::none_of(details.merged, [](const auto& merged) { return merged.scale > 1e-11; })) {
    return wrong("gives no contribution any weight");
  }
  if (std::ranges::any_of(details.usual.norms, [](double norm) { return norm < 0; }))
    return wrong("has a norm below 0");
  return Merger(stepper, blobs, round, details, payloads).run(removed);
}

Result<> apply_remedy(Stepper& stepper, BlobSource& blobs, std::span<const Entry> entries, const ReadDetails& read,
                      const Remedy& remedy, Payloads payloads) {
  if (entries.empty() || entries.front().index != remedy.from || !entries.front().has_checkpoint()) {
    return fail(Cause::failed, "a heal starts from ledger entry {}, which is no checkpoint", remedy.from.value);
  }
  std::set<RoundIndex> skipped;
  std::map<RoundIndex, std::map<std::uint32_t, double>> removed;
  for (const auto& [round, slot, share] : remedy.removals) {
    // Nothing can be taken out of a secure sum, so its whole round goes.
    if (slot && !stepper.campaign().manifest.has_secure_sum()) {
      removed[round][*slot] = share;
    } else if (!slot || share > 0) {
      skipped.insert(round);
    }
  }
  TRY(restore_checkpoint(stepper, blobs, entries.front(), TRY(read(remedy.from))));
  for (const auto& entry : entries) {
    const RoundIndex round{entry.round.value - 1};
    if (entry.kind != EntryKind::round || skipped.contains(round)) continue;
    const auto details = TRY(parse_details<RoundDetails>(entry, TRY(read(entry.index))));
    const auto merge = TRY(merge_round(stepper, blobs, round, details, payloads, removed[round]));
    TRY(stepper.step(round, merge));
  }
  return {};
}

Result<> replay_heal(Stepper& stepper, BlobSource& blobs, std::span<const Entry> entries, const ReadDetails& read,
                     const HealDetails& heal, Payloads payloads) {
  TRY(apply_remedy(stepper, blobs, entries, read, heal.remedy, payloads));
  if (hash_array(stepper.slices(), stepper.weights()) == entries.back().weights &&
      hash_array(stepper.state_slices(), stepper.state()) == heal.state) {
    return {};
  }
  return fail(Cause::failed, "the heal after round {} has weights that its contributions do not give",
              entries.back().round.value);
}

Result<Step> replay_round(Stepper& stepper, BlobSource& blobs, const Entry& entry, const RoundDetails& details,
                          Payloads payloads) {
  const RoundIndex round{entry.round.value - 1};
  const auto merge = TRY(merge_round(stepper, blobs, round, details, payloads));
  auto step = TRY(stepper.step(round, merge));
  if (step.payload.ref != entry.step || step.weights != entry.weights) {
    return fail(Cause::failed, "round {} has a step that its contributions do not give", entry.round.value);
  }
  return step;
}

}  // namespace potluck
