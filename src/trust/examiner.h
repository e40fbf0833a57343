// Runs a hub's errands, at the hub or at a trusted volunteer. For one thread at a time.
#pragma once

#include "protocol/messages.h"
#include "unit/unit_runner.h"

namespace potluck {

// ‖a − b‖² / (‖a‖² + ‖b‖²): 0 for equal values, about 1 for unrelated ones or against zeros, and 2 for opposite ones.
// Unlike a cosine, it sees a change of size.
double distance_between(std::span<const float> a, std::span<const float> b);

// For an errand that could not be finished.
Finding failed_finding(const Errand& errand, const Error& error);

class Examiner {
 public:
  // The campaign must outlive it. It takes no memory until its first errand.
  Examiner(const Campaign& campaign, const EngineOptions& options, Dispatcher dispatcher = {})
      : campaign_(campaign), options_(options), dispatcher_(std::move(dispatcher)) {}

  // `restricted` has drafts and held-out data.
  Finding run(const Errand& errand, BlobSource& blobs, BlobSource& restricted, const std::stop_token& stop);

  // Frees its engines until the next errand.
  void rest() {
    engine_.reset();
    twin_.reset();
    held_.reset();
  }

 private:
  // Started, and with the weights that the path leads to.
  Result<EngineProcess*> engine_at(std::span<const Entry> path, BlobSource& blobs, const std::stop_token& stop);
  Result<> audit(const Errand& errand, const Contribution& claimed, BlobSource& blobs, Finding& finding,
                 const std::stop_token& stop);
  Result<UnitResult> redo_otherwise(const Unit& unit, std::span<const float> weights, ByteView after, BlobSource& blobs,
                                    Precision first, const std::stop_token& stop);
  Result<> evaluate(const Errand& errand, BlobSource& blobs, BlobSource& restricted, Finding& finding,
                    const std::stop_token& stop);
  Result<> score(const Errand& errand, BlobSource& blobs, BlobSource& restricted, Finding& finding,
                 const std::stop_token& stop);

  const Campaign& campaign_;
  EngineOptions options_;
  Dispatcher dispatcher_;
  std::optional<EngineProcess> engine_;
  std::optional<EngineProcess> twin_;  // in the other precision
  std::optional<BlobHash> held_;
};

}  // namespace potluck
