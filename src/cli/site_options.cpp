#include "cli/site_options.h"

#include "base/json.h"
#include "cli/progress.h"

namespace potluck {

Result<Visit> Visit::begin(const OrderOptions& options, const std::stop_token& stop) {
  auto signer = TRY(options.connect(stop));
  auto campaign = TRY(signer.remote.campaign());
  const auto& link = signer.remote.link();
  auto site = TRY(SiteClient::connect(link.hub_url(), link.proxy, signer.key, stop));
  return Visit{std::move(signer), std::move(campaign), std::move(site)};
}

Result<Json> Visit::call(std::string_view method, std::string_view rest, std::string_view body) {
  return site.call(method, format_text("campaigns/{}{}", campaign.id.hex(), rest), body);
}

Result<> put_page(SiteClient& site, const CampaignId& campaign, const PageContent& page) {
  TRY(site.call("PUT", format_text("campaigns/{}/story", campaign.hex()), print_record(page.story)));
  if (!page.picture.empty())
    TRY(site.call("PUT", format_text("campaigns/{}/picture", campaign.hex()), text_of(page.picture)));
  return {};
}

BundleFile::BundleFile(const Home& home) : path(home.cache / "bundles" / unpredictable<BlobHash>().brief()) {
  // Those of commands that were killed.
  for (const auto& each : list_folder(path.parent_path())) {
    std::error_code ignored;
    if (fs::last_write_time(each, ignored) < fs::file_time_type::clock::now() - std::chrono::days(7))
      remove_quietly(each);
  }
}

Result<> BundleFile::upload(SiteClient& site, const DraftView& draft) const {
  StageProgress progress;
  return upload_bundle(site, draft, path, [&](double share) { progress.show("uploading", share); });
}

}  // namespace potluck
