// What a hub runs on a visitor's files, in a process of its own, so that no file can bring the hub down.
#include <sys/resource.h>

#include "base/json.h"
#include "cli/command.h"
#include "cli/init_file.h"
#include "cli/setup.h"
#include "client/upload.h"
#include "data/more_data.h"
#include "mixture/saved_expert.h"
#include "store/blob_store.h"
#include "unit/evaluate.h"
#include "weights/flat.h"

namespace potluck {
namespace {

struct SourceCampaign {
  Campaign campaign;
  FolderBlobs blobs;
};

Result<SourceCampaign> open_source(const fs::path& folder, const Commission& commission) {
  const auto text = TRY(read_file(folder / "base.json", limits::manifest_bytes));
  return SourceCampaign{TRY(Campaign::parse(std::string(text_of(text)))), FolderBlobs(commission.blobs.value_or(""))};
}

Result<> prepare_amendment(const fs::path& folder, const Commission& commission, const AmendmentWish& wish,
                           const std::stop_token& stop) {
  auto source = TRY(open_source(folder, commission));
  const auto fill = [&](BlobSink& sink) -> Result<Manifest> {
    auto manifest = source.campaign.manifest;
    const DataFiles keys{.train = {folder / "files"}, .column = commission.proposal.column.value_or("")};
    if (path_exists(folder / "files"))
      manifest.data = TRY(add_data(manifest, source.blobs, keys, sink, preparing_options(stop)));
    return amended_by(std::move(manifest), wish);
  };
  return write_amendment_bundle(folder / "bundle", source.campaign, fill).transform([](const Campaign&) {});
}

// Leaves the release in the folder `base`.
Result<BaseSpec> take_release(const fs::path& folder, const Commission& commission, const Release& release) {
  auto [campaign, blobs] = TRY(open_source(folder, commission));
  const auto bulk = TRY(Bulk::zeros(sizeof(float) * campaign.graph.size(), folder));
  const auto weights = bulk.values();
  TRY(load_array(blobs, release.weights, slices_of(campaign.graph), weights));
  const auto tokenizer = TRY(tokenizer_of(campaign.manifest, blobs));
  const auto experts = experts_in(fs::path(commission.blobs.value_or("")).parent_path() / "experts",
                                  commission.proposal.parent.value_or(CampaignId()));
  TRY(write_whole_folder(folder / "base", {campaign, weights, tokenizer, {.name = campaign.manifest.name}}, experts));
  return BaseSpec{.name = campaign.manifest.name,
                  .parent = Parent{.campaign = commission.proposal.parent.value_or(CampaignId()),
                                   .round = release.round,
                                   .weights = release.weights}};
}

Result<InitChoices> choices_of(const fs::path& folder, const Proposal& proposal) {
  if (proposal.parent ? proposal.template_name.has_value()
                      : !std::ranges::contains(site_templates, proposal.template_name.value_or(""))) {
    return fail(Cause::input, "choose one of the hub's templates, or else a release to start from.");
  }
  if (!path_exists(folder / "files")) return fail(Cause::input, "there is no data. Upload some files.");
  InitChoices choices{.folder = folder,
                      .name = proposal.name.value_or("campaign"),
                      .licence = proposal.licence.value_or(""),
                      .template_name = proposal.template_name.value_or(""),
                      .data = {folder / "files"},
                      .from = proposal.parent ? folder / "base" : "",
                      .column = proposal.column.value_or(""),
                      .label = proposal.label.value_or(""),
                      .regress = proposal.regress.value_or(false)};
  auto& settings = choices.settings;
  // With the characters of its first text alone, the model could take no other text later.
  if (proposal.template_name == "tiny" || proposal.template_name == "lstm")
    settings.emplace_back("data.tokenizer=bytes");
  if (proposal.epochs) settings.push_back(format_text("goal.epochs={}", *proposal.epochs));
  if (proposal.pledged_hours) settings.push_back(format_text("policy.pledged_hours={}", *proposal.pledged_hours));
  if (proposal.access) settings.push_back(format_text("releases.access={}", name_of(*proposal.access)));
  if (proposal.unlisted == true) settings.emplace_back("trust.visibility=unlisted");
  return choices;
}

Result<> prepare_campaign(const fs::path& folder, const Commission& commission, const std::stop_token& stop) {
  const auto choices = TRY(choices_of(folder, commission.proposal));
  std::optional<BaseSpec> base;
  if (commission.release) base = TRY(take_release(folder, commission, *commission.release));
  const auto path = TRY(write_campaign_file(choices, stop));
  const auto setup = TRY(set_up(TRY(read_campaign_file(path)), stop));
  auto manifest = setup.manifest;
  manifest.base = base;
  manifest.owner = commission.owner;
  manifest.hub = commission.hub;
  const auto campaign = TRY(Campaign::from(manifest));
  const auto weights = TRY(setup.weights(campaign, folder));
  return write_campaign_bundle(folder / "bundle", campaign, *setup.data.blobs, weights.values());
}

class Prepare final : public Command {
 public:
  std::vector<Option> options() override {
    return {{.name = "DIR", .into = &folder_, .help = "The draft's folder", .required = true}};
  }

  Result<> run(const std::stop_token& stop) override {
    const fs::path folder(folder_);
    const auto text = TRY(read_file(folder / "commission.json", limits::MiB));
    const auto commission = TRY(parse_record<Commission>(text_of(text), "commission.json"));
    const rlimit memory{commission.memory_bytes, commission.memory_bytes};
    ::setrlimit(RLIMIT_DATA, &memory);
    // Behind the campaigns' own work, but not so far that a busy hub would never get to it.
    ::setpriority(PRIO_PROCESS, 0, 5);
    const auto& wish = commission.proposal.amendment;
    return wish ? prepare_amendment(folder, commission, *wish, stop) : prepare_campaign(folder, commission, stop);
  }

 private:
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> prepare_command() { return std::make_unique<Prepare>(); }

}  // namespace potluck
