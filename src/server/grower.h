// Takes offers for a campaign's tree of experts, and has them judged one at a time, off the server's thread.
#pragma once

#include <future>

#include "base/threads.h"
#include "hub/hub.h"
#include "net/http_server.h"
#include "server/campaign_folder.h"
#include "tree/judge.h"

namespace potluck {

// For the server's thread.
class Grower {
 public:
  static constexpr std::uint64_t body_bytes = OfferPart::most_bytes + limits::KiB;

  // The folder and the hub must outlive it. Without `room` for an engine, it refuses experts with why not.
  Grower(const CampaignFolder& folder, Hub& hub, Result<> room, const EngineOptions& options)
      : folder_(folder), hub_(hub), room_(std::move(room)), options_(options) {}
  Grower(Grower&&) = delete;
  ~Grower() { stop_.request_stop(); }

  // The body of a sealed call to the route `offer`.
  HttpResponse handle(const VolunteerKey& author, ByteView body);
  // Call it before the hub advances. A campaign that is `full` takes no expert.
  void advance(bool full);

 private:
  struct Case {
    OfferPart part;
    std::unique_ptr<GrowingBulk> bytes;  // until it is judged
    Time heard;
    OfferNews news;
  };

  Result<OfferNews> take(const VolunteerKey& author, ByteView body);
  Result<Ruling> judge(const VolunteerKey& author, bool moderates, bool full, const Bulk& bytes,
                       const Chain& chain) const;
  void conclude(bool taken, std::string message);

  const CampaignFolder& folder_;
  Hub& hub_;
  Result<> room_;
  EngineOptions options_;
  std::map<VolunteerKey, Case> cases_;
  std::deque<VolunteerKey> whole_;  // in turn; the first is being judged or recorded
  std::future<Result<Ruling>> judging_;
  std::optional<std::pair<std::uint64_t, std::string>> recording_;  // the swap's number, and what to say then
  std::stop_source stop_;
  std::optional<TaskThread> thread_;
};

}  // namespace potluck
