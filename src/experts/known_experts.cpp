#include "experts/known_experts.h"

#include <ranges>

#include "base/log.h"
#include "base/threads.h"
#include "engine/beam.h"

namespace potluck {
namespace {

constexpr Duration shortest_survey = std::chrono::seconds(1);
constexpr Duration survey_for_each_host{100};
constexpr Duration roll_time = std::chrono::seconds(10);
constexpr Duration word_time = std::chrono::seconds(10);
constexpr std::uint32_t failures_in_row = 3;
constexpr std::size_t lookups_in_survey = 64;
constexpr unsigned inquiries_at_once = 32;

// For each count of sides, whether each prefix has an expert.
std::vector<std::vector<bool>> prefixes_of(std::span<const std::uint32_t> grid, const KnownExperts::Hosts& hosts) {
  std::vector<std::vector<bool>> found(grid.size() + 1);
  for (const auto& host : hosts) found.back().push_back(host != nullptr);
  for (auto sides = grid.size(); sides > 0; --sides) {
    for (const auto& under : std::views::chunk(found[sides], grid[sides - 1]))
      found[sides - 1].push_back(std::ranges::contains(under, true));
  }
  return found;
}

}  // namespace

KnownExperts::KnownExperts(const Graph& graph, Node& node, MayHost may_host)
    : graph_(graph), node_(node), may_host_(std::move(may_host)), thread_([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) survey(stop);
      }) {}

KnownExperts::Hosts KnownExperts::hosts_of(const ExpertLayer& layer) const {
  Hosts hosts(layer.count);
  const std::scoped_lock lock(mutex_);
  for (const auto& listing : std::views::values(listings_)) {
    for (const auto expert : listing.experts) {
      if (listing.failures < failures_in_row && layer.holds(expert)) hosts[expert - layer.first] = listing.peer;
    }
  }
  return hosts;
}

Result<> KnownExperts::choose(const ExpertLayer& layer, std::span<const float> scores, std::span<std::int32_t> chosen,
                              const std::stop_token& stop) {
  const auto& spec = graph_.layers[layer.index].spec;
  const auto width = scores.size() / (chosen.size() / spec.top);
  while (!stop.stop_requested()) {
    const auto known = prefixes_of(spec.grid, hosts_of(layer));
    std::set<std::pair<std::size_t, std::uint32_t>> missed;
    const auto exists = [&](std::size_t sides, std::uint32_t prefix) {
      if (known[sides][prefix]) return true;
      // Single experts are not announced: those under their prefix give their rolls.
      missed.insert(sides < spec.grid.size() ? std::pair(sides, prefix)
                                             : std::pair(sides - 1, prefix / spec.grid.back()));
      return false;
    };
    for (std::size_t row = 0; row < chosen.size() / spec.top; ++row)
      choose_experts(spec.grid, scores.subspan(row * width, width), chosen.subspan(row * spec.top, spec.top), exists);
    std::unique_lock lock(mutex_);
    for (const auto& [sides, prefix] : missed) missed_.insert(prefix_name(layer, sides, prefix));
    if (known.front().front()) return {};
    if (clock_now() > told_at_ + word_time) {
      log_info(format_text("waiting for a host of the experts of `{}`", spec.name));
      told_at_ = clock_now() + 5 * word_time;
    }
    changed_.notify_all();
    changed_.wait(lock, stop, [&, seen = surveys_] { return surveys_ != seen; });
  }
  return fail(Cause::cancelled, "cancelled");
}

void KnownExperts::note_call(const VolunteerKey& host, bool answered) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = listings_.find(host); found != listings_.end())
    found->second.failures = answered ? 0 : found->second.failures + 1;
}

void KnownExperts::ask(const Peer& peer, const std::stop_token& stop) {
  Result<Roll> roll = fail(Cause::failed, "it may not host");
  if (may_host_(peer.key, stop)) {
    roll = node_.call(peer, request_of(PeerRoute::roll, {}), expert_text_bytes, roll_time, stop)
               .and_then(parse_note<Roll>);
  }
  const std::scoped_lock lock(mutex_);
  if (!roll) {
    listings_.erase(peer.key);
  } else if (listings_.size() < most_hosts || listings_.contains(peer.key)) {
    auto& listing = listings_[peer.key];
    // One that still fails is soon passed over again.
    listing = {std::make_shared<Peer>(peer), std::move(roll->experts), std::min(listing.failures, failures_in_row - 1)};
  }
}

void KnownExperts::survey(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return !missed_.empty() || !listings_.empty(); })) return;
  std::vector names(std::from_range, std::exchange(missed_, {}));
  std::map<VolunteerKey, Peer> peers;
  for (const auto& [key, listing] : listings_) peers[key] = *listing.peer;
  // In turns, where a large grid misses many.
  if (!names.empty())
    std::ranges::rotate(names,
                        names.begin() + static_cast<std::ptrdiff_t>(surveys_ * lookups_in_survey % names.size()));
  lock.unlock();
  std::vector<std::vector<Peer>> found(std::min(names.size(), lookups_in_survey));
  parallel_for(found.size(), inquiries_at_once,
               [&](std::size_t i) { found[i] = node_.find(names[i], stop).value_or(std::vector<Peer>()); });
  for (const auto& peer : std::views::join(found)) peers.try_emplace(peer.key, peer);
  const std::vector all(std::from_range, std::views::values(peers));
  parallel_for(all.size(), inquiries_at_once, [&](std::size_t i) { ask(all[i], stop); });
  lock.lock();
  ++surveys_;
  lock.unlock();
  changed_.notify_all();
  sleep_for(std::max(shortest_survey, survey_for_each_host * std::ssize(all)), stop);
}

}  // namespace potluck
