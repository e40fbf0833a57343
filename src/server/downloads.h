// The routes that only read: the manifest, the ledger and blobs.
#pragma once

#include "hub/hub.h"
#include "net/http_server.h"
#include "server/campaign_folder.h"

namespace potluck {

class Downloads {
 public:
  // `ledger` is a connection of its own, so that reading never waits for the keeper. The folder must outlive it.
  Downloads(const CampaignFolder& folder, LedgerDb ledger) : folder_(folder), ledger_(std::move(ledger)) {}

  // `route` is what follows the API's prefix. Only a sealed call has a `caller`.
  HttpResponse get(std::string_view route, Hub& hub, std::optional<VolunteerKey> caller);

  // Whether anybody may have it from a bucket. If so, it counts as being fetched.
  bool offers(const BlobHash& hash, Hub& hub);
  LedgerDb& ledger() { return ledger_; }

 private:
  Result<HttpResponse> find(std::string_view kind, std::string_view name, Hub& hub, std::optional<VolunteerKey> caller);
  Result<HttpResponse> blob(const BlobHash& hash, Hub& hub, std::optional<VolunteerKey> caller);

  const CampaignFolder& folder_;
  LedgerDb ledger_;
};

HttpResponse envelopes_response(std::span<const Signed> messages);

// Adds an exchange to the hub's count of traffic.
HttpResponse counted(HttpResponse response, Hub& hub, bool one_time = false);

// An exchange that is no part of training still counts against `hub_traffic`.
HttpResponse charged(HttpResponse response, Hub& hub);

}  // namespace potluck
