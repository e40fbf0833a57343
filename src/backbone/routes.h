// What a backbone answers over HTTP. docs/backbones.md lists the routes.
#pragma once

#include "backbone/folder.h"
#include "backbone/follower.h"
#include "net/http_server.h"

namespace potluck {

// For the server's thread.
class BackboneRoutes final : public HttpHandler {
 public:
  struct Parts {
    HttpServer& server;
    BackboneFolder& folder;
    Copy& copy;
    const Follower& follower;
    std::string base_url;
    std::stop_source promoted;  // it requests this stop once the owner's term is in the folder's note
  };

  // `ledger` and `chronicle` are connections of its own, so that reading never waits for the follower.
  BackboneRoutes(Parts parts, LedgerDb ledger, Chronicle chronicle);

  std::uint64_t max_body_bytes(std::string_view /*path*/) const override { return sizeof(Entry); }
  void handle(Exchange exchange, HttpRequest request) override;
  void handle_hangup(Exchange /*exchange*/) override {}
  void handle_tick() override;

  std::string link() const { return parts_.base_url + campaign_path_; }

 private:
  Result<HttpResponse> answer(const HttpRequest& request);
  HttpResponse page(const HttpRequest& request, const Annals& annals) const;
  Result<HttpResponse> get(std::string_view kind, std::string_view name, const Annals& annals);
  Result<HttpResponse> get_derived(std::string_view kind, std::string_view name, const Annals& annals);
  Result<HttpResponse> blob(const BlobHash& hash, const Annals& annals);
  Result<Status> status(const Annals& annals);
  Result<const std::vector<Contributor>*> credit(const Annals& annals);

  // routes_promotion.cpp
  HttpResponse answer_promotion(const HttpRequest& request, const Annals& annals);
  Result<std::vector<Entry>> drafts(const Annals& annals);
  Result<HttpResponse> offer(const Annals& annals);
  Result<> accept(const Entry& term, const Annals& annals);

  Parts parts_;
  LedgerDb ledger_;
  Chronicle chronicle_;
  std::string prefix_;
  std::string campaign_path_;
  EntryHash credited_;  // the head for which `credit_` holds
  std::vector<Contributor> credit_;
};

}  // namespace potluck
