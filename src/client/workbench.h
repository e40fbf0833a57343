// Does a volunteer's heavy work: holds its weights, moves them, and runs units on them. For one thread at a time.
#pragma once

#include "client/cache.h"
#include "client/local_data.h"
#include "client/releases.h"
#include "trust/deputy.h"
#include "trust/examiner.h"

namespace potluck {

class Workbench {
 public:
  // Starts from the cache's weights, if it has any. All must outlive it. `local` is null unless it trains on its own
  // files.
  Workbench(const Campaign& campaign, Cache& cache, Remote& remote, EngineProcess& engine, unsigned threads,
            const LocalData* local);

  Result<> move(const Entry& entry, const std::stop_token& stop);
  Result<UnitResult> compute(const Unit& unit, ByteView after, const std::stop_token& stop,
                             std::span<const Mask> masks);

  // On what is held out of the local data. An engine that cannot counts nothing.
  Tally score(const std::stop_token& stop);

  // `sealed` reaches what only a trusted key may fetch.
  Finding examine(const Errand& errand, Remote& sealed, const std::stop_token& stop);

  // Puts the weights in the cache, and clears out the steps and pieces that they hold by now.
  void save();

  void offer_to(ReleaseShelf& shelf) { shelf.offer(held_, weights_, remote_, blobs_); }

  const std::optional<BlobHash>& held() const { return held_; }

 private:
  void prefetch(const Entry& checkpoint, const std::stop_token& stop);

  const Campaign& campaign_;
  Cache& cache_;
  EngineProcess& engine_;
  const LocalData* local_;
  CachedBlobs blobs_;
  std::span<float> weights_;
  UnitRunner runner_;
  Examiner examiner_;
  Remote& remote_;
  Deputy deputy_;
  CodecMemory memory_;
  unsigned threads_;
  std::optional<BlobHash> held_;
  std::optional<BlobHash> saved_;
  FrozenHashes frozen_;
  std::uint64_t unsaved_bytes_ = 0;  // in steps that the cache keeps until the weights are saved
  bool moving_ = false;              // a move has begun and is yet to succeed
  bool told_unscored_ = false;
};

}  // namespace potluck
