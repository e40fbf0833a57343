#include "client/workbench.h"

#include "base/log.h"
#include "client/peer_links.h"
#include "ledger/trail.h"
#include "unit/evaluate.h"
#include "weights/array_index.h"

namespace potluck {
namespace {

class DepositsAtHub final : public BlobSink {
 public:
  explicit DepositsAtHub(Remote& sealed) : sealed_(sealed) {}

  Result<BlobHash> put(ByteView bytes) override { return sealed_.deposit(bytes); }

 private:
  Remote& sealed_;
};

}  // namespace

Workbench::Workbench(const Campaign& campaign, Cache& cache, Remote& remote, EngineProcess& engine, unsigned threads,
                     const LocalData* local)
    : campaign_(campaign),
      cache_(cache),
      engine_(engine),
      local_(local),
      blobs_(cache, remote),
      weights_(engine.weights()),
      runner_(local == nullptr ? campaign : local->campaign, engine, threads),
      examiner_(campaign, engine.options(), engine.dispatcher()),
      remote_(remote),
      deputy_(campaign, threads, cache.folder()),
      threads_(threads),
      held_(cache.load_weights(slices_of(campaign.graph), weights_)),
      saved_(held_) {
  cache.keep_as_data(campaign.manifest.data.public_blobs());
  remote.use_scratch(cache.folder());
}

Result<UnitResult> Workbench::compute(const Unit& unit, ByteView after, const std::stop_token& stop,
                                      std::span<const Mask> masks) {
  if (local_ == nullptr) return runner_.run(unit, after, blobs_, memory_, stop, masks);
  // Its place among the members varies, and must not decide its samples.
  const auto own = unit_for(campaign_.manifest.training, unit.base, unit.round, 0);
  auto result = TRY(runner_.run(own, {}, *local_->blobs, memory_, stop, masks));
  if (local_->spending) TRY(local_->spending->spend());
  return result;
}

Tally Workbench::score(const std::stop_token& stop) {
  if (local_ == nullptr) return {};
  const auto score = score_held_out(engine_, local_->campaign.manifest, *local_->blobs, stop);
  if (!score) {
    if (score.error().cause != Cause::cancelled && !std::exchange(told_unscored_, true)) {
      log_warning("this member's held-out data is left out of evaluations: " + score.error().message);
    }
    return {};
  }
  const auto loss = score->total_loss < Tally::most_loss ? score->total_loss : Tally::most_loss;
  return {static_cast<std::uint64_t>(std::max(loss, 0.0) / Tally::loss_unit), score->correct, score->tokens};
}

Finding Workbench::examine(const Errand& errand, Remote& sealed, const std::stop_token& stop) {
  if (!errand.step) return examiner_.run(errand, blobs_, sealed, stop);
  DepositsAtHub deposits(sealed);
  const auto made =
      deputy_.step(errand.path, *errand.step, remote_, std::bind_front(&Remote::details, &remote_), deposits);
  return made ? Finding{.number = errand.number, .step = *made} : failed_finding(errand, made.error());
}

// A move takes one piece after another, and peers can bring many at once.
void Workbench::prefetch(const Entry& checkpoint, const std::stop_token& stop) {
  const auto peers = remote_.link().detours->peers();
  if (!peers) return;
  const auto slices = slices_of(campaign_.graph);
  const auto pieces = pieces_of_array(blobs_, checkpoint.weights, slices).value_or(std::vector<BlobHash>());
  std::vector<BlobHash> lacking;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (hash_of(bytes_of(slices[i].of(weights_))) != pieces[i]) lacking.push_back(pieces[i]);
  }
  peers->prefetch(lacking, sizeof(float) * slice_values, stop);
}

Result<> Workbench::move(const Entry& entry, const std::stop_token& stop) {
  moving_ = true;
  if (entry.has_checkpoint()) prefetch(entry, stop);
  TRY(make_move(campaign_, entry, blobs_, weights_, held_, threads_, &frozen_));
  moving_ = false;
  // Saving no more than is downloaded spares the disk, and a crash still loses nothing.
  unsaved_bytes_ += entry.step.bytes;
  if (entry.has_checkpoint() || unsaved_bytes_ >= weights_.size_bytes()) save();
  return {};
}

void Workbench::save() {
  if (!held_ || held_ == saved_) return;
  cache_.save_weights(weights_);
  saved_ = held_;
  unsaved_bytes_ = 0;
  if (!moving_) cache_.clear_blobs();
}

}  // namespace potluck
