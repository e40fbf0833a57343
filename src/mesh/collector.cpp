// How a contribution gets to its aggregators.
#include "mesh/collector.h"

#include "base/log.h"
#include "mesh/digest.h"

namespace potluck {
namespace {

// Aggregators that are tried in a failed one's place, before the hub.
constexpr std::size_t most_stand_ins = 2;
constexpr std::size_t most_undelivered = 4;  // of one key

std::uint32_t first_of(const Directory::Placement& placement, std::size_t index) {
  return index == 0 ? 0 : placement[index - 1].end;
}

}  // namespace

Peer Collector::peer_of(const VolunteerKey& key) const { return directory_.find(key, clock_now()).value_or(Peer{key}); }

void Collector::give_up_on(const VolunteerKey& key, const Error& error) {
  if (!std::ranges::contains(directory_.spares(clock_now()), key)) return;
  log_warning(format_text("aggregator {} has failed, and others take its slices: {}", key.brief(), error.message));
  directory_.rest(key, clock_now());
}

Result<ProfilePart> Collector::settle_share(Scattered& scattered, std::size_t index, bool replace,
                                            const std::stop_token& stop) {
  auto& share = scattered.placement[index];
  const auto request = request_for(
      PeerRoute::take, Stretch{scattered.parcel, first_of(scattered.placement, index), share.end, scattered.holder});
  for (std::size_t tries = 0;; ++tries) {
    if (replace || tries > 0) {
      // Every contribution picks the same stand-in for these slices, so that their sum needs no further hop.
      const auto spares = directory_.spares(clock_now());
      share.key = spares.empty() || tries > most_stand_ins ? hub_ : spares[index % spares.size()];
    }
    const auto part = own_.call(peer_of(share.key), request, limits::reply_bytes, stop);
    if (part || part.error().cause == Cause::missing || share.key == hub_ || stop.stop_requested())
      return part.transform(Aggregator::read_part);
    give_up_on(share.key, part.error());
  }
}

// With `failed`, it sees only to the shares of those.
Result<std::vector<ProfilePart>> Collector::settle(Scattered& scattered, const std::set<VolunteerKey>* failed,
                                                   const std::stop_token& stop) {
  std::vector<ProfilePart> parts(scattered.placement.size());
  TRY(each_at_once(parts.size(), [&](std::size_t i) -> Result<> {
    if (failed != nullptr && !failed->contains(scattered.placement[i].key)) return {};
    parts[i] = TRY(settle_share(scattered, i, failed != nullptr, stop));
    return {};
  }));
  return parts;
}

// Slices are checked against the root. A hash that did not match would hide the payload from every audit.
Result<> Collector::check_hash(const Scattered& scattered, const std::stop_token& stop) {
  Digest digest;
  for (std::size_t i = 0; i < scattered.placement.size(); ++i) {
    const auto& [key, end] = scattered.placement[i];
    const Stretch stretch{scattered.parcel, first_of(scattered.placement, i), end, {}, digest.hex()};
    const auto state = TRY(own_.call(peer_of(key), request_for(PeerRoute::digest, stretch), limits::note_bytes, stop));
    digest = TRY(Digest::parse(text_of(state)));
  }
  if (digest.finish() == scattered.parcel.ref.hash) return {};
  return fail(Cause::damaged, "it does not match its hash");
}

Result<> Collector::begin(const Claim& claim, const Parcel& parcel) {
  const std::scoped_lock lock(mutex_);
  const auto& key = std::get<VolunteerKey>(claim);
  std::size_t undelivered = 0;
  for (auto each = scattered_.lower_bound({key, {}, 0});
       each != scattered_.end() && std::get<VolunteerKey>(each->first) == key; ++each) {
    undelivered += each->second.delivered ? 0 : 1;
  }
  if (scattered_.contains(claim) ? scattered_.at(claim).parcel != parcel : undelivered >= most_undelivered)
    return fail(Cause::failed, "this key has scattered other results, and has not delivered them");
  if (!under_way_.insert(claim).second) return fail(Cause::failed, "it is being scattered already");
  scattered_[claim].parcel = parcel;
  return {};
}

Result<> Collector::scatter(const Submission& submission, const std::stop_token& stop) {
  const auto claim = claim_of(submission);
  const auto began = clock_now();
  auto placement = TRY(directory_.place(submission.volunteer(), began));
  Scattered scattered{.parcel = {submission.contribution.payload, submission.unit().round},
                      .holder = peer_of(submission.volunteer()),
                      .placement = std::move(placement)};
  TRY(begin(claim, scattered.parcel));
  auto done = settle(scattered, nullptr, stop).and_then([&](const std::vector<ProfilePart>& parts) -> Result<> {
    Profiler profiler(graph_);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const auto first = first_of(scattered.placement, i);
      if (!profiler.join(std::span(format_.slices()).subspan(first, scattered.placement[i].end - first), parts[i]))
        return fail(Cause::damaged, "an aggregator's profile of it is not valid");
    }
    scattered.profile = profiler.finish();
    return check_hash(scattered, stop);
  });
  const std::scoped_lock lock(mutex_);
  under_way_.erase(claim);
  scattered.took = clock_now() - began;
  if (done) scattered_[claim] = std::move(scattered);
  return done;
}

std::optional<Profile> Collector::profile_of(const Submission& submission) {
  const std::scoped_lock lock(mutex_);
  const auto found = scattered_.find(claim_of(submission));
  if (found == scattered_.end() || found->second.placement.empty() ||
      found->second.parcel.ref != submission.contribution.payload) {
    return std::nullopt;
  }
  found->second.delivered = true;
  return found->second.profile;
}

void Collector::forget_before(RoundIndex round) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(scattered_, [round](const auto& each) { return each.second.parcel.round < round; });
}

}  // namespace potluck
