// What the commands that use a hub's own API share.
#pragma once

#include "cli/order_options.h"
#include "cli/setup.h"
#include "client/upload.h"

namespace potluck {

// A campaign at its hub, and the key that acts.
struct Visit {
  Signer signer;
  Campaign campaign;
  SiteClient site;

  static Result<Visit> begin(const OrderOptions& options, const std::stop_token& stop);

  // `rest` follows the campaign's own route.
  Result<nlohmann::json> call(std::string_view method, std::string_view rest, std::string_view body = {});
};

// An empty picture leaves the page's as it is.
Result<> put_page(SiteClient& site, const CampaignId& campaign, const PageContent& page);

// Holds a bundle while it is sent.
struct BundleFile {
  explicit BundleFile(const Home& home);
  BundleFile(BundleFile&&) = delete;
  ~BundleFile() { remove_quietly(path); }

  // With progress on standard error.
  Result<> upload(SiteClient& site, const DraftView& draft) const;

  fs::path path;
};

}  // namespace potluck
