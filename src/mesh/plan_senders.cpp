#include "mesh/plan_senders.h"

#include <bit>
#include <cmath>

#include "mesh/plan_shares.h"

namespace potluck {
namespace {

constexpr double round_precision = 1e-4;  // a round that is shorter by less than this ratio is not looked for
constexpr double tie = 1e-9;              // rounds within this ratio are equally good
constexpr double least_cost = 1e-12;
constexpr double widest_search = 1e24;  // the ratio of the longest round to the shortest that is tried
constexpr std::size_t relief_passes = 2;

// In a larger crowd one peer more or less matters too little to search for.
constexpr std::size_t most_searched_peers = 200;
// Enough to weigh every set of 16 peers.
constexpr std::size_t most_searched_loads = std::size_t{16} << 16;

using Ranking = std::vector<std::size_t>;

// Whether any fractions keep all within `seconds`.
bool can_finish(std::span<const PeerLoad> loads, double seconds) {
  PeerLoad::Fractions all;
  for (const auto& load : loads) {
    const auto [least, most] = load.within(seconds);
    if (least > most) return false;
    all.least += least;
    all.most += most;
  }
  return all.least <= 1 && all.most >= 1;
}

class Chooser {
 public:
  Chooser(const Averaging& averaging, Scheme scheme, Senders able)
      : averaging_(averaging), peers_(averaging.peers), scheme_(scheme), best_(std::move(able)) {
    for (std::size_t i = 0; i < peers_.size(); ++i) {
      if (best_[i]) by_speed_.push_back(i);
    }
    std::ranges::stable_sort(by_speed_, std::greater(), [&](std::size_t i) { return peers_[i].speed; });
    round_ = round_of(best_);
  }

  Senders choose() {
    const double shortest = averaging_.samples / speed_of(best_);
    if (round_ <= shortest) return best_;
    bisect(shortest);
    if (peers_.size() <= most_searched_peers) {
      Senders chosen(peers_.size());
      search(by_worth(by_speed_, best_, round_), 0, chosen, 0, speed_of(set_of(by_speed_)));
    }
    admit_more();
    return best_;
  }

 private:
  Senders set_of(std::span<const std::size_t> members, Senders with = {}) const {
    with.resize(peers_.size());
    for (const auto i : members) with[i] = true;
    return with;
  }

  double speed_of(const Senders& senders) const {
    double speed = 0;
    for (const auto i : by_speed_) speed += senders[i] ? peers_[i].speed : 0;
    return speed;
  }

  double averaging_seconds(const Senders& senders) const {
    const auto loads = loads_under(averaging_, senders, scheme_);
    if (std::ranges::none_of(loads, [](const PeerLoad& load) { return load.most > 0; })) return HUGE_VAL;
    return longest_seconds(loads, share_fractions(loads, scheme_));
  }

  double round_of(const Senders& senders) const {
    return std::max(averaging_.samples / speed_of(senders), averaging_seconds(senders));
  }

  bool fits(const Senders& senders, double seconds) const {
    return scheme_ == Scheme::adaptive ? can_finish(loads_in_one_group(averaging_, senders), seconds)
                                       : averaging_seconds(senders) <= seconds;
  }

  // Yields whether a round of theirs takes at most `seconds`, and keeps them if so.
  bool offer(const Senders& senders, double seconds) {
    if (speed_of(senders) * seconds < averaging_.samples || !fits(senders, seconds)) return false;
    best_ = senders;
    return true;
  }

  // Those, fastest first, whose own link lets them send within `seconds` among about as many as `others`. With
  // `relieved`, also those that can only if they aggregate, and so upload less.
  Ranking in_time(const Senders& others, double seconds, bool relieved) const {
    const auto audience = audience_of(averaging_, others);
    const auto sharing = std::ranges::count_if(by_speed_, [&](auto i) { return others[i] && peers_[i].may_aggregate; });
    Ranking order;
    for (const auto i : by_speed_) {
      const auto load = load_of(averaging_, peers_[i], true, audience);
      const double equal = load.most / static_cast<double>(std::max<std::ptrdiff_t>(sharing, 1));
      const double best = relieved ? load.lightest() : 0;
      if (load.at(scheme_ == Scheme::all_reduce ? equal : best) <= seconds) order.push_back(i);
    }
    return order;
  }

  // For each peer, how much of the vector the crowd can no longer aggregate within `seconds` if that one sends too.
  std::vector<double> costs(const Senders& others, double seconds) const {
    const auto audience = audience_of(averaging_, others);
    auto larger = audience;
    ++larger.senders;
    const auto room = [&](std::size_t i, bool sends, const Audience& among) {
      return std::max(0.0, load_of(averaging_, peers_[i], sends, among).within(seconds).most);
    };
    double shared = 0;
    for (std::size_t i = 0; i < peers_.size(); ++i) shared += room(i, others[i], audience) - room(i, others[i], larger);
    std::vector<double> each(peers_.size());
    for (const auto i : by_speed_) {
      each[i] = std::max(least_cost, shared + room(i, false, audience) - room(i, true, audience));
    }
    return each;
  }

  // By speed for their cost, in which each fraction that one must aggregate to be in time counts `weight` times.
  Ranking by_worth(Ranking order, const Senders& others, double seconds, double weight = 0) const {
    const auto audience = audience_of(averaging_, others);
    auto cost = costs(others, seconds);
    for (const auto i : order) {
      if (weight > 0) cost[i] += weight * load_of(averaging_, peers_[i], true, audience).within(seconds).least;
      cost[i] /= peers_[i].speed;
    }
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return cost[i]; });
    return order;
  }

  // The first of them that compute a round's samples within `seconds`, or all.
  Senders enough_of(std::span<const std::size_t> order, double seconds) const {
    std::size_t count = 0;
    for (double speed = 0; count < order.size() && speed * seconds < averaging_.samples; ++count) {
      speed += peers_[order[count]].speed;
    }
    return set_of(order.first(count));
  }

  bool reach_greedily(double seconds) {
    const auto guess = enough_of(in_time(best_, seconds, false), seconds);
    const auto plain = in_time(guess, seconds, false);
    if (reach_among(plain, seconds, {0})) return true;
    // Only there do more senders lighten each one's load.
    if (scheme_ == Scheme::all_reduce) return offer(set_of(plain), seconds);
    // Who can be relieved depends on how many send, and that on who can.
    auto wider = plain;
    for (std::size_t pass = 0; pass < relief_passes; ++pass) {
      auto next = in_time(enough_of(wider, seconds), seconds, true);
      if (next == wider) break;
      wider = std::move(next);
      if (reach_among(wider, seconds, {0, 0.3, 3})) return true;
    }
    return false;
  }

  bool reach_among(const Ranking& order, double seconds, std::initializer_list<double> weights) {
    const auto fastest = enough_of(order, seconds);
    if (speed_of(fastest) * seconds < averaging_.samples) return false;
    return offer(fastest, seconds) || std::ranges::any_of(weights, [&](double weight) {
             return offer(enough_of(by_worth(order, fastest, seconds, weight), seconds), seconds);
           });
  }

  void bisect(double too_short) {
    too_short = std::max(too_short, round_ / widest_search);
    while (round_ > too_short * (1 + round_precision)) {
      const double seconds = std::sqrt(round_ * too_short);
      (reach_greedily(seconds) ? round_ : too_short) = seconds;
    }
    round_ = round_of(best_);
  }

  // Branch and bound. One more sender never shortens the best averaging, so a set that is too slow ends its branch.
  // NOLINTNEXTLINE(misc-no-recursion): no deeper than most_searched_peers
  void search(const Ranking& order, std::size_t next, Senders& chosen, double speed, double speed_left) {
    for (; next < order.size() && searched_loads_ < most_searched_loads; ++next) {
      const double seconds = round_ * (1 - round_precision);
      if ((speed + speed_left) * seconds < averaging_.samples) return;
      const auto i = order[next];
      speed_left -= peers_[i].speed;
      searched_loads_ += peers_.size();
      chosen[i] = true;
      if (can_finish(loads_in_one_group(averaging_, chosen), seconds)) {
        if (offer(chosen, seconds)) round_ = round_of(best_);
        search(order, next + 1, chosen, speed + peers_[i].speed, speed_left);
      }
      chosen[i] = false;
    }
  }

  void admit_more() {
    const double seconds = round_ * (1 + tie);
    for (const bool relieved : {false, true}) {
      auto waiting = in_time(best_, seconds, relieved);
      std::erase_if(waiting, [&](std::size_t i) { return best_[i]; });
      const auto cost = costs(best_, seconds);
      std::ranges::stable_sort(waiting, {}, [&](std::size_t i) { return cost[i]; });
      // As many of the cheapest as fit, in runs that halve.
      std::span<const std::size_t> rest = waiting;
      for (auto run = std::bit_floor(rest.size()); run > 0; run /= 2) {
        if (run <= rest.size() && offer(set_of(rest.first(run), best_), seconds)) rest = rest.subspan(run);
      }
    }
    if (peers_.size() > most_searched_peers) return;
    for (const auto i : by_speed_) {
      if (!best_[i]) offer(set_of({&i, 1}, best_), seconds);
    }
  }

  const Averaging& averaging_;
  const std::vector<Planned>& peers_;
  Scheme scheme_;
  Ranking by_speed_;  // all who can compute
  Senders best_;
  double round_ = 0;  // theirs, in seconds
  std::size_t searched_loads_ = 0;
};

}  // namespace

std::vector<PeerLoad> loads_under(const Averaging& averaging, const Senders& senders, Scheme scheme) {
  auto loads = loads_in_one_group(averaging, senders);
  // Where none who can compute may aggregate, the nearest thing to all-reduce is equal shares for those who may.
  const auto does_both = [](const Planned& peer) { return peer.speed > 0 && peer.may_aggregate; };
  if (scheme == Scheme::all_reduce && std::ranges::any_of(averaging.peers, does_both)) {
    for (std::size_t i = 0; i < loads.size(); ++i) {
      if (!senders[i]) loads[i].most = 0;
    }
  }
  return loads;
}

Senders choose_senders(const Averaging& averaging, Scheme scheme) {
  Senders able;
  for (const auto& peer : averaging.peers) able.push_back(peer.speed > 0);
  return averaging.samples > 0 ? Chooser(averaging, scheme, std::move(able)).choose() : able;
}

}  // namespace potluck
