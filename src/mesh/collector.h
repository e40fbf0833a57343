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
  // For when it is delivered. Nothing unless that has succeeded.
  std::optional<Profile> profile_of(const Submission& submission);
  // Of units from before this round.
  void forget_before(RoundIndex round);

  // As a SumByPeers.
  Result<std::vector<std::uint32_t>> sum(std::span<const Addend> addends, ExactSumWriter& writer,
                                         const std::stop_token& stop);

  // Puts a scattered contribution together again, from aggregators and else its `maker`. `scratch` is as for a Bulk.
  Result<Bulk> recall(const Parcel& parcel, const VolunteerKey& maker, const fs::path& scratch,
                      const std::stop_token& stop);

 private:
  using Placement = Directory::Placement;

  // One payload for each, as a stranger can have any number of leases for one slot, and would fill aggregators' disks.
  using Claim = std::tuple<VolunteerKey, RoundIndex, std::uint32_t>;
  static Claim claim_of(const Submission& submission) {
    return {submission.volunteer(), submission.unit().round, submission.unit().slot};
  }

  struct Scattered {
    Parcel parcel;
    Peer holder;
    Placement placement;
    Profile profile;
    Duration took{0};
    bool delivered = false;
  };

  // collector.cpp
  Peer peer_of(const VolunteerKey& key) const;
  Result<> begin(const Claim& claim, const Parcel& parcel);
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
  using Whereabouts = std::vector<std::pair<Peer, Stretch>>;
  Whereabouts locate(const Parcel& parcel, const VolunteerKey& maker, const std::stop_token& stop);

  const Graph& graph_;
  const PayloadFormat& format_;
  Directory& directory_;
  Aggregator& own_;
  VolunteerKey hub_;
  std::uint64_t orders_ = ByteReader(unpredictable<ProcessId>().bytes).read<std::uint32_t>();
  std::mutex mutex_;
  std::set<Claim> under_way_;
  std::map<Claim, Scattered> scattered_;
};

}  // namespace potluck
