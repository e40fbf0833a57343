#include "mesh/plan_traffic.h"

#include "mesh/plan_tree.h"

namespace potluck {

Senders senders_of(const Averaging& averaging, const Plan& plan) {
  Senders senders(averaging.peers.size());
  for (const auto& group : plan.groups) {
    for (const auto i : group.senders) senders[i] = true;
  }
  return senders;
}

std::vector<LinkBytes> plan_traffic(const Averaging& averaging, const Plan& plan, Grain grain) {
  const auto& peers = averaging.peers;
  const auto senders = senders_of(averaging, plan);
  const auto crowd = audience_of(averaging, senders);
  std::vector<LinkBytes> traffic;
  traffic.reserve(peers.size());
  for (std::size_t i = 0; i < peers.size(); ++i)
    traffic.push_back(link_bytes(averaging, peers[i], senders[i], crowd, {}));
  for (std::size_t place = 0; place < plan.groups.size(); ++place) {
    const auto& group = plan.groups[place];
    const auto audience = audience_of(averaging, group.senders, crowd);
    const TreeDuties duties(place, plan.groups.size(), averaging.group_size, averaging.slices);
    for (const auto& share : group.shares) {
      const auto holding =
          grain == Grain::slices ? duties.holding(share.first, share.end) : duties.whole().times(share.fraction);
      traffic[share.peer] = link_bytes(averaging, peers[share.peer], senders[share.peer], audience, holding);
    }
  }
  return traffic;
}

double plan_seconds(const Averaging& averaging, const Plan& plan, Grain grain) {
  const auto traffic = plan_traffic(averaging, plan, grain);
  double seconds = 0;
  for (std::size_t i = 0; i < traffic.size(); ++i) seconds = std::max(seconds, traffic[i].seconds(averaging.peers[i]));
  return seconds;
}

}  // namespace potluck
