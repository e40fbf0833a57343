#include "mixture/charges.h"

#include <ranges>
#include <set>

namespace potluck {

Charges::Charges(const ExpertLayers& layers, Duration lease, Time opens)
    : lease_(lease),
      opens_(opens),
      order_(std::from_range, std::views::iota(0U, layers.count())),
      owners_(order_.size()) {
  // A host gets a stretch of every layer: it then has few prefixes to announce, and takes no layer with it.
  std::ranges::stable_sort(order_, {}, [&](std::uint32_t expert) {
    const auto& layer = layers.of(expert);
    return static_cast<double>(expert - layer.first) / layer.count;
  });
}

void Charges::expire(Time now) {
  if (std::erase_if(hosts_, [&](const auto& host) { return now - host.second.heard > lease_; }) == 0) return;
  // Then it is likely the hub that was cut off, and all will soon be back.
  if (hosts_.empty()) opens_ = now + lease_;
  for (auto& owner : owners_) {
    if (owner && !hosts_.contains(*owner)) owner.reset();
  }
}

bool Charges::any_held(Time now) {
  expire(now);
  return std::ranges::any_of(owners_, [](const auto& owner) { return owner.has_value(); });
}

// The least that leaves none over.
std::size_t Charges::even_share() const {
  const auto shares = std::views::iota(std::size_t{0}, order_.size());
  const auto leaves_some = [&](std::size_t share) {
    std::size_t held = 0;
    for (const auto& host : std::views::values(hosts_)) held += std::min<std::size_t>(host.capacity, share);
    return held < order_.size();
  };
  return static_cast<std::size_t>(std::ranges::partition_point(shares, leaves_some) - shares.begin());
}

std::vector<std::uint32_t> Charges::ask(const VolunteerKey& host, const ChargeWish& wish, Time now) {
  expire(now);
  auto& tenure = hosts_[host];
  tenure.capacity = wish.capacity;
  tenure.heard = now;
  const auto share = std::min<std::size_t>(wish.capacity, even_share());
  const std::set held(std::from_range, wish.held);
  const std::set told(std::from_range, std::exchange(tenure.told, {}));
  for (const auto expert : order_) {
    auto& owner = owners_[expert];
    if (!owner && held.contains(expert)) owner = host;
    if (owner != host) continue;
    if (tenure.told.size() < share && (held.contains(expert) || told.contains(expert))) {
      tenure.told.push_back(expert);
    } else if (!held.contains(expert)) {
      owner.reset();
    }
  }
  for (const auto expert : order_) {
    if (owners_[expert] || tenure.told.size() == share || now < opens_) continue;
    owners_[expert] = host;
    tenure.told.push_back(expert);
  }
  return tenure.told;
}

}  // namespace potluck
