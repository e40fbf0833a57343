#include "base/log.h"
#include "cli/describe.h"
#include "cli/output.h"
#include "cli/site_options.h"
#include "client/upload.h"
#include "ledger/keeper.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

class Publish final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{{.name = "FILE", .into = &file_, .help = "The campaign.toml", .required = true},
                                {.name = "--to", .into = &hub_, .help = "The hub's address", .required = true}};
    proxy_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto proxy = TRY(proxy_.chosen());
    const auto file = TRY(read_campaign_file(file_));
    const auto page = TRY(read_page(file));
    const auto home = TRY(find_home());
    const auto owner = TRY(SecretKey::load_or_create(home.owner_key()));
    auto site = TRY(SiteClient::connect(TRY(parse_hub_url(hub_)), proxy, owner, stop));
    const auto setup = TRY(set_up(file, stop, proxy));
    TRY(check_openness(file, setup.manifest));
    auto campaign = TRY(Campaign::from(setup.manifest));
    describe_campaign(campaign);
    const auto weights = TRY(setup.weights(campaign, home.cache / "bundles"));
    const auto weights_hash = hash_array(slices_of(campaign.graph), weights.values());

    const auto draft = TRY(open_draft(site, hash_of(bytes_of(campaign.id.hex() + weights_hash.hex())), std::nullopt));
    campaign.manifest.owner = owner.public_key<OwnerKey>();
    campaign.manifest.hub = draft.hub_key;
    campaign = TRY(Campaign::from(campaign.manifest));
    const BundleFile bundle(home);
    TRY(write_campaign_bundle(bundle.path, campaign, *setup.data.blobs, weights.values()));
    TRY(bundle.upload(site, draft));

    auto first = founding_entry(Chain(campaign), weights_hash);
    first.sign(owner, campaign.id);
    const bool approved = TRY(launch_draft(site, draft, {first.signature}));
    log_info(approved ? "the campaign has started. Volunteers run `potluck join` with this link:"
                      : "the campaign waits for the hub's operator to approve it. Send them this link:");
    print_line(format_text("{}{}{}", site.url(), routes::campaigns, campaign.id.hex()));
    return put_page(site, campaign.id, page).transform_error([](Error error) {
      error.message += " The campaign stands, and `potluck amend` can give it its story.";
      return error;
    });
  }

 private:
  std::string file_;
  std::string hub_;
  ProxyOption proxy_;
};

}  // namespace

std::unique_ptr<Command> publish_command() { return std::make_unique<Publish>(); }

}  // namespace potluck
