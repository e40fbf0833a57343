#include "mesh/directory.h"

#include <algorithm>
#include <ranges>

#include "base/wording.h"

namespace potluck {
namespace {

constexpr std::size_t most_peers = 20'000;
constexpr Duration shortest_hello_time = std::chrono::seconds(2);
constexpr std::size_t hellos_per_second = 100;
constexpr int missed_hellos = 4;
constexpr Duration rest_time = std::chrono::seconds(30);
constexpr Duration plan_time = std::chrono::seconds(5);
// A change in the crowd is planned for at once, but planning takes only so much of the hub's time.
constexpr std::size_t planned_each_millisecond = 2;

// In bytes a second, until a link is measured.
constexpr double guessed_up = 20e6 / 8;
constexpr double guessed_down = 100e6 / 8;
// Of a typical packed sum.
constexpr double sum_bytes_per_value = 5;
// The hub must be spared at least a third of what it would take in.
constexpr double least_traffic_ratio = 1.5;

bool chooses_who_computes(const Manifest& manifest) {
  // Speeds are the peers' own word, by which a stranger could have everyone else sent away.
  return manifest.trust.admission == Admission::invite && manifest.training.rule == Rule::sync &&
         manifest.training.pace == Pace::elastic;
}

}  // namespace

Directory::Directory(const Campaign& campaign) : campaign_(campaign) {
  const auto& manifest = campaign.manifest;
  const auto format = PayloadFormat::upload(campaign.graph, manifest.training);
  averaging_ = {.contribution_bytes = static_cast<double>(format.max_bytes()),
                .result_bytes = sum_bytes_per_value * static_cast<double>(format.values()),
                .slices = static_cast<std::uint32_t>(format.slices().size()),
                .samples = chooses_who_computes(manifest) ? static_cast<double>(manifest.samples_per_round()) : 0};
}

Planned Directory::planned(const VolunteerKey& key, const Listing& listing, Time now) {
  const auto& hello = listing.hello;
  return {.name = key.brief(),
          .speed = hello.backbone ? 0 : std::max(hello.speed, 1e-3),
          .up = hello.up >= 1 ? hello.up : guessed_up,
          .down = hello.down >= 1 ? hello.down : guessed_down,
          .may_aggregate = listing.aggregates(now),
          .receives = false};
}

Result<> Directory::check_worth() const {
  const auto& manifest = campaign_.manifest;
  if (manifest.trust.merge != MergeRule::mean)
    return fail(Cause::missing, "a robust merge needs every contribution at the hub");
  if (std::ranges::none_of(averaging_.peers, &Planned::may_aggregate)) {
    return fail(Cause::missing, "no {} peer that others can reach is here to aggregate",
                manifest.trust.admission == Admission::invite ? "invited" : "trusted");
  }
  const auto senders = std::ranges::count_if(averaging_.peers, [](const Planned& each) { return each.speed > 0; });
  const auto units = manifest.training.pace == Pace::fixed ? manifest.training.units_per_round : senders;
  const auto bytes = static_cast<double>(units) * averaging_.contribution_bytes;
  if (senders == 0) return fail(Cause::missing, "no volunteer with peer links is here");
  if (bytes >= least_traffic_ratio * averaging_.result_bytes) return {};
  return fail(Cause::missing, "a round's contributions take {}, and their sum would take about {}",
              say_bytes(static_cast<std::uint64_t>(bytes)),
              say_bytes(static_cast<std::uint64_t>(averaging_.result_bytes)));
}

void Directory::replan(Time now) {
  if (now < replan_at_) return;
  planned_at_ = now;
  replan_at_ = now + std::max(plan_time, Duration(peers_.size() / planned_each_millisecond));
  std::erase_if(peers_, [now](const auto& each) { return now > each.second.until; });
  averaging_.peers.clear();
  keys_.clear();
  backbones_.clear();
  groups_.clear();
  // Anyone may call itself a backbone, so the trusted ones come first.
  for (const bool trusted : {true, false}) {
    for (const auto& [key, listing] : peers_) {
      if (listing.may_aggregate != trusted || listing.hello.aside) continue;
      averaging_.peers.push_back(planned(key, listing, now));
      keys_.push_back(key);
      groups_[key] = std::nullopt;
      if (listing.hello.backbone && listing.hello.reachable && backbones_.size() < Welcome::most_backbones)
        backbones_.push_back({key, listing.hello.addresses});
    }
  }
  // Whatever the plan, the hub takes in one sum. Its link is not measured, and must not decide who computes.
  averaging_.peers.push_back({.name = "the hub", .up = 1e9, .down = 1e9, .may_aggregate = false});
  plan_ = check_worth().and_then([this] { return make_plan(averaging_); });
  for (std::size_t group = 0; plan_ && group < plan_->groups.size(); ++group) {
    for (const auto sender : plan_->groups[group].senders) groups_[keys_.at(sender)] = group;
  }
}

Welcome Directory::greet(const VolunteerKey& key, const Hello& hello, bool may_aggregate, Time now) {
  const std::scoped_lock lock(mutex_);
  const auto interval = std::max(shortest_hello_time, Duration(1000 * peers_.size() / hellos_per_second));
  Welcome welcome{.seconds = seconds_of(interval)};
  const auto known = peers_.find(key);
  const bool present = known != peers_.end() && now <= known->second.until;
  welcome.taken = present ? known->second.hello.process != hello.process : peers_.size() >= most_peers;
  if (welcome.taken) return welcome;
  auto& listing = peers_[key];
  if (!present || hello.leaves || listing.may_aggregate != may_aggregate || listing.hello.reachable != hello.reachable)
    replan_at_ = std::min(replan_at_, planned_at_ + Duration(peers_.size() / planned_each_millisecond));
  listing.hello = hello;
  listing.may_aggregate = may_aggregate;
  listing.until = hello.leaves ? Time::min() : now + missed_hellos * interval;
  replan(now);
  welcome.backbones = backbones_;
  welcome.averages = plan_.has_value();
  // One that is yet to be timed gets its chance.
  welcome.computes = !plan_ || hello.speed == 0 || !groups_.contains(key) || groups_.at(key);
  return welcome;
}

std::optional<Peer> Directory::find(const VolunteerKey& key, Time now) {
  const std::scoped_lock lock(mutex_);
  const auto found = peers_.find(key);
  if (found == peers_.end() || now > found->second.until) return std::nullopt;
  return Peer{key, found->second.hello.addresses};
}

std::vector<Peer> Directory::aggregators(Time now) {
  const std::scoped_lock lock(mutex_);
  std::vector<Peer> all;
  for (const auto& [key, listing] : peers_) {
    if (listing.may_aggregate && now <= listing.until) all.push_back({key, listing.hello.addresses});
  }
  return all;
}

void Directory::rest(const VolunteerKey& key, Time now) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = peers_.find(key); found != peers_.end()) found->second.rests_until = now + rest_time;
  replan_at_ = now;
}

Result<Directory::Placement> Directory::place(const VolunteerKey& sender, Time now) {
  const std::scoped_lock lock(mutex_);
  replan(now);
  if (!plan_) return std::unexpected(plan_.error());
  const auto any = sender.bytes.front() % plan_->groups.size();
  Placement placement;
  for (const auto& share : plan_->groups[groups_.contains(sender) ? groups_.at(sender).value_or(any) : any].shares) {
    if (share.end > share.first) placement.push_back({keys_.at(share.peer), share.end});
  }
  return placement;
}

std::vector<VolunteerKey> Directory::spares(Time now) {
  const std::scoped_lock lock(mutex_);
  std::multimap<double, VolunteerKey, std::greater<>> by_link;
  for (const auto& [key, listing] : peers_) {
    if (now <= listing.until && listing.aggregates(now)) by_link.emplace(planned(key, listing, now).down, key);
  }
  return {std::from_range, std::views::values(by_link)};
}

Result<Averaging> Directory::averaging(Time now) {
  const std::scoped_lock lock(mutex_);
  replan(now);
  return plan_.transform([this](const Plan&) { return averaging_; });
}

}  // namespace potluck
