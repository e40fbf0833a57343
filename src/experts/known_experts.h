// The hosted experts that a volunteer has found in the DHT, and whose hosts the hub lets host.
#pragma once

#include <condition_variable>
#include <map>
#include <set>
#include <thread>

#include "mixture/expert_calls.h"

namespace potluck {

// For any thread. A search goes by what is known, and what it misses is looked up meanwhile, so no batch waits for the
// DHT while its layer has any expert.
class KnownExperts {
 public:
  static constexpr std::size_t most_hosts = 1024;
  using MayHost = std::function<bool(const VolunteerKey&, const std::stop_token&)>;
  using Hosts = std::vector<std::shared_ptr<const Peer>>;  // of each expert of a layer; null where there is none

  // The graph and the node must outlive it.
  KnownExperts(const Graph& graph, Node& node, MayHost may_host);

  // Fills `chosen` (R, K) from the gate's `scores`. It waits until the layer has an expert, and fails only when
  // stopped.
  Result<> choose(const ExpertLayer& layer, std::span<const float> scores, std::span<std::int32_t> chosen,
                  const std::stop_token& stop);
  Hosts hosts_of(const ExpertLayer& layer) const;

  // After three failures in a row, a host is passed over until it next gives its roll.
  void note_call(const VolunteerKey& host, bool answered);

 private:
  struct Listing {
    std::shared_ptr<const Peer> peer;
    std::vector<std::uint32_t> experts;
    std::uint32_t failures = 0;
  };

  void survey(const std::stop_token& stop);
  void ask(const Peer& peer, const std::stop_token& stop);

  const Graph& graph_;
  Node& node_;
  MayHost may_host_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<VolunteerKey, Listing> listings_;
  std::set<std::string> missed_;  // prefixes, for the next survey
  std::uint64_t surveys_ = 0;
  Time told_at_ = clock_now();
  std::jthread thread_;
};

}  // namespace potluck
