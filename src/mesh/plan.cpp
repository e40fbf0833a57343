#include "mesh/plan.h"

#include <cmath>

#include "mesh/plan_groups.h"
#include "mesh/plan_senders.h"
#include "mesh/plan_shares.h"
#include "mesh/plan_traffic.h"
#include "mesh/plan_tree.h"

namespace potluck {
namespace {

// More groups than are needed must save this ratio of the time.
constexpr double least_grouping_gain = 0.01;
// Where each group must average for itself in place of one fast server, it takes a little over twice as long. A greater
// loss means that some groups have only aggregators that are too weak to count.
constexpr double most_grouping_loss = 2.5;
constexpr double boundary_precision = 1e-3;

// Shares out the vector in one of a plan's groups.
class GroupPlanner {
 public:
  GroupPlanner(const Averaging& averaging, const Senders& senders, const Audience& crowd,
               std::span<const GroupMembers> groups, std::size_t place)
      : averaging_(averaging),
        senders_(senders),
        members_(groups[place]),
        audience_(audience_of(averaging, members_.senders, crowd)),
        duties_(place, groups.size(), averaging.group_size, averaging.slices),
        alone_(groups.size() == 1) {
    const auto whole = duties_.whole();
    for (const auto i : members_.aggregators) {
      loads_.push_back(load_of(averaging, averaging.peers[i], senders[i], audience_, whole));
    }
  }

  Plan::Group plan(Scheme scheme, Grain grain) const {
    const auto fractions = share_fractions(loads_, scheme);
    Counts counts(loads_.size());
    if (grain == Grain::slices) {
      counts = share_slices(loads_, scheme, averaging_.slices);
      if (!alone_ && scheme == Scheme::adaptive) counts = with_better_boundaries(std::move(counts));
    }
    Plan::Group group{.senders = members_.senders};
    std::uint32_t first = 0;
    for (std::size_t i = 0; i < counts.size(); first += counts[i++]) {
      if (fractions[i] == 0 && counts[i] == 0) continue;
      group.shares.push_back(
          {.peer = members_.aggregators[i], .fraction = fractions[i], .first = first, .end = first + counts[i]});
    }
    return group;
  }

 private:
  using Counts = std::vector<std::uint32_t>;  // of slices, for each aggregator

  double seconds_of(std::size_t aggregator, std::uint32_t first, std::uint32_t count) const {
    const auto i = members_.aggregators[aggregator];
    const auto& peer = averaging_.peers[i];
    return link_bytes(averaging_, peer, senders_[i], audience_, duties_.holding(first, first + count)).seconds(peer);
  }

  // Of the busiest aggregator, and of the busiest that has slices.
  std::pair<double, double> longest(const Counts& counts) const {
    std::pair seconds(0.0, 0.0);
    std::uint32_t first = 0;
    for (std::size_t i = 0; i < counts.size(); first += counts[i++]) {
      const double busy = seconds_of(i, first, counts[i]);
      seconds = {std::max(seconds.first, busy), std::max(seconds.second, counts[i] > 0 ? busy : 0)};
    }
    return seconds;
  }

  // Each in turn takes as many slices as it can within `seconds`. Yields nothing if some are left.
  std::optional<Counts> fill(double seconds) const {
    Counts counts(loads_.size());
    std::uint32_t first = 0;
    for (std::size_t i = 0; i < counts.size(); first += counts[i++]) {
      const auto left = averaging_.slices - first;
      const auto fits = [&](std::uint32_t count) { return count <= left && seconds_of(i, first, count) <= seconds; };
      std::uint32_t step = 1;
      for (; fits(counts[i] + step); step *= 2) counts[i] += step;
      while ((step /= 2) > 0) counts[i] += fits(counts[i] + step) ? step : 0;
    }
    return first == averaging_.slices ? std::optional(counts) : std::nullopt;
  }

  // The loads take all slices to cost the same, but for a few of them this group also adds up other groups' sums.
  Counts with_better_boundaries(Counts counts) const {
    auto best = longest(counts);
    double high = best.second;
    double low = high / 2;
    for (bool bounded = false; high > low * (1 + boundary_precision);) {
      const double seconds = bounded ? std::sqrt(low * high) : low;
      const auto filled = fill(seconds);
      if (!filled) {
        bounded = true;
        low = seconds;
        continue;
      }
      high = seconds;
      if (!bounded) low /= 2;
      if (const auto reached = longest(*filled); reached < best) {
        best = reached;
        counts = *filled;
      }
    }
    return counts;
  }

  const Averaging& averaging_;
  const Senders& senders_;
  const GroupMembers& members_;
  Audience audience_;
  TreeDuties duties_;
  bool alone_;
  std::vector<PeerLoad> loads_;
};

// With Grain::fractions, the shares have no slices yet.
Plan plan_groups(const Averaging& averaging, const Senders& senders, std::span<const GroupMembers> groups,
                 Scheme scheme, Grain grain) {
  const auto crowd = audience_of(averaging, senders);
  Plan plan;
  for (std::size_t place = 0; place < groups.size(); ++place) {
    plan.groups.push_back(GroupPlanner(averaging, senders, crowd, groups, place).plan(scheme, grain));
  }
  plan.seconds = plan_seconds(averaging, plan, Grain::fractions);
  return plan;
}

std::vector<GroupMembers> choose_groups(const Averaging& averaging, const Senders& senders, Scheme scheme) {
  const auto loads = loads_under(averaging, senders, scheme);
  const auto all = one_group(senders, loads);
  const auto needed = (all.senders.size() + averaging.group_size - 1) / averaging.group_size;
  if (needed == 1 || scheme == Scheme::parameter_server) return {all};

  std::vector<GroupMembers> best;
  double least_seconds = HUGE_VAL;
  const auto consider = [&](std::size_t count, std::size_t most_senders) {
    auto groups = split_crowd(senders, loads, scheme, count, most_senders);
    const double seconds = plan_groups(averaging, senders, groups, scheme, Grain::fractions).seconds;
    if (seconds > least_seconds * (1 - least_grouping_gain)) return;
    least_seconds = seconds;
    best = std::move(groups);
  };
  const double ungrouped = longest_seconds(loads, share_fractions(loads, scheme));
  // A few more groups leave room to size each by its capacity, and give more of the strong aggregators one each.
  std::size_t tried = 0;
  for (const auto wanted : {needed, needed + 1, needed + needed / 4, needed + needed / 2, 2 * needed}) {
    const auto count = std::min(wanted, all.aggregators.size());
    if (count < needed || count <= tried || least_seconds * (1 - least_grouping_gain) <= ungrouped) continue;
    consider(count, averaging.group_size);
    tried = count;
  }
  if (best.empty() || least_seconds > most_grouping_loss * ungrouped) {
    if (const auto strong = count_strong(loads, scheme); strong < needed) consider(strong, all.senders.size());
  }
  return best;
}

}  // namespace

Result<Plan> make_plan(const Averaging& averaging, Scheme scheme) {
  if (std::ranges::none_of(averaging.peers, [](const Planned& peer) { return peer.speed > 0; })) {
    return fail(Cause::input, "There is nothing to average, as no peer has a speed above 0.");
  }
  if (std::ranges::none_of(averaging.peers, &Planned::may_aggregate)) {
    return fail(Cause::input, "No peer may aggregate. At least one must be reachable and trusted.");
  }
  INVARIANT(averaging.slices >= 1 && averaging.group_size >= 2 && averaging.contribution_bytes > 0 &&
                averaging.result_bytes > 0,
            "{} slices, groups of {}, {} and {} bytes", averaging.slices, averaging.group_size,
            averaging.contribution_bytes, averaging.result_bytes);
  for (const auto& peer : averaging.peers) {
    INVARIANT(peer.up > 0 && peer.down > 0 && std::isfinite(peer.speed + peer.up + peer.down),
              "speed {}, up {}, down {}", peer.speed, peer.up, peer.down);
  }
  const auto senders = choose_senders(averaging, scheme);
  return plan_groups(averaging, senders, choose_groups(averaging, senders, scheme), scheme, Grain::slices);
}

}  // namespace potluck
