#include "mesh/plan_json.h"

#include "base/json.h"

namespace potluck {
namespace {

Json times_of(const PlanReview& review) {
  return {{"seconds", review.plan.seconds},
          {"sliced_seconds", review.averaging_seconds},
          {"computing_seconds", review.computing_seconds},
          {"round_seconds", review.round_seconds()}};
}

Json groups_of(const Plan& plan) {
  auto groups = Json::array();
  for (const auto& group : plan.groups) {
    auto shares = Json::array();
    for (const auto& share : group.shares) {
      shares.push_back(
          {{"peer", share.peer}, {"fraction", share.fraction}, {"first", share.first}, {"end", share.end}});
    }
    groups.push_back({{"senders", group.senders}, {"shares", std::move(shares)}});
  }
  return groups;
}

}  // namespace

std::string print_averaging(const Averaging& averaging) { return print_record(averaging); }

Result<Averaging> parse_averaging(std::string_view text) { return parse_record<Averaging>(text, "the hub's plan"); }

std::string print_plan_json(const Averaging& averaging, const PlanReview& review, std::span<const PlanReview> others) {
  auto json = json_of(averaging);
  json.update(times_of(review));
  json["scheme"] = name_of(review.scheme);
  json["kind"] = name_of(review.kind);
  json["hops"] = review.hops;
  json["planning_seconds"] = review.planning_seconds;
  json["groups"] = groups_of(review.plan);
  for (std::size_t i = 0; i < review.peers.size(); ++i) {
    const auto& peer = review.peers[i];
    json["peers"][i].update({{"computes", name_of(peer.computing)},
                             {"sent_bytes", peer.bytes.up},
                             {"taken_bytes", peer.bytes.down},
                             {"busy_seconds", peer.seconds}});
  }
  for (const auto& other : others) json["others"][std::string(name_of(other.scheme))] = times_of(other);
  return print_json(json);
}

}  // namespace potluck
