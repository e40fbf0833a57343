// The hub's side of averaging by peers: it has aggregators take each contribution, and later gathers their sums.
#pragma once

#include <set>

#include "ledger/keeper.h"
#include "mesh/aggregator.h"
#include "mesh/directory.h"

namespace potluck {

// For any thread, but for one sum at a time.
class Collector {
 public:
  // All must outlive it. `own` is the hub's aggregator, which has the key `hub` and is the last resort.
  Collector(const Graph& graph, const PayloadFormat& format, Directory& directory, Aggregator& own, VolunteerKey hub)
      : graph_(graph), format_(format), directory_(directory), own_(own), hub_(hub) {}

  // Returns once aggregators have all of its slices, and have checked them as a hub would.
  Result<> scatter(const Submission& submission, const std::stop_token& stop);
  // Nothing unless that has succeeded.
  std::optional<Profile> profile_of(const Submission& submission);
  // Of units from before this round.
  void forget_before(RoundIndex round);

  // As a SumByPeers.
  Result<std::vector<std::uint32_t>> sum(std::span<const Addend> addends, ExactSumWriter& writer,
                                         const std::stop_token& stop);

  // Puts a scattered contribution together again, from whoever has its slices. `scratch` is as for a Bulk.
  Result<Bulk> recall(const BlobHash& hash, const fs::path& scratch, const std::stop_token& stop);

 private:
  using Placement = Directory::Placement;

  struct Scattered {
    Parcel parcel;
    Peer holder;
    Placement placement;
    Profile profile;
  };

  // collector.cpp
  Peer peer_of(const VolunteerKey& key) const;
  void give_up_on(const VolunteerKey& key, const Error& error);
  Result<std::vector<ProfilePart>> settle(Scattered& scattered, const std::set<VolunteerKey>* failed,
                                          const std::stop_token& stop);
  Result<ProfilePart> settle_share(Scattered& scattered, std::size_t index, bool replace, const std::stop_token& stop);
  Result<> check_hash(const Scattered& scattered, const std::stop_token& stop);

  // collector_sum.cpp
  SumOrder order_for(std::span<const Addend> addends, std::span<const Scattered> all, bool flat);
  Result<> gather(const SumOrder& order, bool flat, ExactSumWriter& writer, std::set<VolunteerKey>& failed,
                  const std::stop_token& stop);

  // collector_recall.cpp
  using Holders = std::vector<std::pair<Peer, Stretch>>;
  Result<Bulk> assemble(const Parcel& parcel, const Holders& holders, const fs::path& scratch,
                        const std::stop_token& stop);

  const Graph& graph_;
  const PayloadFormat& format_;
  Directory& directory_;
  Aggregator& own_;
  VolunteerKey hub_;
  std::uint64_t orders_ = ByteReader(unpredictable<ProcessId>().bytes).read<std::uint32_t>();
  std::mutex mutex_;
  std::set<Signature> under_way_;             // by their leases
  std::map<Signature, Scattered> scattered_;  // likewise
};

}  // namespace potluck
