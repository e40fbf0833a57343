#include "server/hub_folder.h"

#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "data/shards.h"
#include "ledger/keeper.h"

namespace potluck {
namespace {

// What the owner's file set. Defaults may change between versions, so the manifest alone cannot show a change.
Json settings_of(const CampaignFile& file) {
  auto settings = Json::object();
  for (const auto& [key, setting] : file.settings) settings[key] = setting.value;
  return {{"format", 1}, {"settings", settings}};
}

Result<> start_campaign(const fs::path& path, const CampaignFile& file, const fs::path& owner_key) {
  // It is made aside and then renamed, so that a crash leaves a whole campaign or none.
  const auto scratch = path / ".potluck-starting";
  const auto make = [&]() -> Result<CampaignId> {
    FolderBlobs blobs(scratch / "blobs");
    FolderBlobs held_out(scratch / "restricted");
    auto manifest = TRY(file.to_manifest(TRY(prepare_data(file, blobs, held_out))));
    const auto owner = TRY(SecretKey::load_or_create(owner_key));
    manifest.owner = owner.public_key<OwnerKey>();
    manifest.hub = TRY(SecretKey::load_or_create(path / "hub.key")).public_key<HubKey>();
    const auto campaign = TRY(Campaign::from(manifest));
    TRY(check_memory(Stepper::memory_bytes(campaign)));
    TRY(write_file(scratch / "manifest.json", bytes_of(campaign.manifest_text)));
    TRY(write_file(scratch / "settings.json", bytes_of(print_json(settings_of(file)))));
    auto ledger = TRY(LedgerDb::open(scratch / "ledger.db", Database::Mode::create));
    TRY(start_ledger(campaign, owner, ledger, blobs));
    return campaign.id;
  };
  remove_quietly(scratch);
  const auto started = make().and_then([&](const CampaignId& id) {
    return make_folder(path / "campaigns").and_then([&] {
      return rename_durably(scratch, path / "campaigns" / id.hex());
    });
  });
  remove_quietly(scratch);
  return started;
}

std::optional<std::string> first_difference(const Json& stored, const Json& given) {
  for (const auto* side : {&given, &stored}) {
    for (const auto& item : side->items()) {
      if (stored.value(item.key(), Json()) != given.value(item.key(), Json())) return item.key();
    }
  }
  return std::nullopt;
}

// Writes only those of the campaign's shards that the disk has lost or spoilt.
class ShardMender final : public BlobSink {
 public:
  ShardMender(FolderBlobs blobs, const std::vector<Shard>& shards) : blobs_(std::move(blobs)), shards_(shards) {}

  Result<BlobHash> put(ByteView bytes) override {
    auto hash = hash_of(bytes);
    if (!std::ranges::contains(shards_, hash, &Shard::hash) || blobs_.get(hash, bytes.size())) return hash;
    log_warning(std::format("mending shard {}, which was damaged", hash.brief()));
    return blobs_.put(bytes);
  }

 private:
  FolderBlobs blobs_;
  const std::vector<Shard>& shards_;
};

Result<> check_unchanged(const fs::path& path, const HubFolder& folder, const CampaignFile& file) {
  const auto changed = [&](const std::string& key, std::string_view what) {
    return file.blame(key, std::format("{} has changed since the campaign in {} started, and a campaign cannot change. "
                                       "Undo that, leave the file out to carry on as before, or start anew with "
                                       "another --dir.",
                                       what, path.string()));
  };
  const auto text = TRY(read_file(folder.campaign_path / "settings.json", limits::manifest_bytes));
  const auto stored = TRY(parse_json(text_of(text), "settings.json"));
  if (!stored.contains("settings") || !stored["settings"].is_object()) {
    return fail(Cause::damaged, "settings.json in {} is damaged. Leave out the campaign file.", path.string());
  }
  if (const auto key = first_difference(stored["settings"], settings_of(file)["settings"])) {
    return changed(*key, std::format("`{}`", *key));
  }
  ShardMender train(folder.blobs(), folder.campaign.manifest.data.train);
  ShardMender held_out(folder.held_out(), folder.campaign.manifest.data.holdout);
  const auto data = prepare_data(file, train, held_out);
  if (!data && data.error().cause == Cause::disk) return std::unexpected(data.error());
  if (!data && !std::ranges::any_of(file.data_paths(), path_exists)) {
    log_info("the data files are gone, so the campaign goes on with the hub's own copy");
  } else if (!data || json_of(*data) != json_of(folder.campaign.manifest.data)) {
    return changed("data.train", "the data");
  }
  return {};
}

std::optional<fs::path> find_campaign(const fs::path& path) {
  for (auto& each : list_folder(path / "campaigns")) {
    if (CampaignId::parse(each.filename().string())) return each;
  }
  return std::nullopt;
}

Result<HubFolder> load(const fs::path& path, Descriptor lock, const fs::path& campaign_path) {
  const auto text = TRY(read_file(campaign_path / "manifest.json", limits::manifest_bytes));
  if (hash_of(text).hex() != campaign_path.filename()) {
    return fail(Cause::damaged, "manifest.json in {} has been changed. Restore it from a backup.",
                campaign_path.string());
  }
  return HubFolder{.lock = std::move(lock),
                   .key = TRY(SecretKey::load(path / "hub.key")),
                   .campaign = TRY(Campaign::parse(std::string(text_of(text)))),
                   .campaign_path = campaign_path};
}

}  // namespace

bool HubFolder::holds_campaign(const fs::path& path) { return find_campaign(path).has_value(); }

Result<Descriptor> HubFolder::take_lock(const fs::path& path) {
  auto lock = TRY(try_lock_folder(path));
  if (lock) return lock;
  return fail(Cause::failed, "another hub is already running on {}. Stop it, or choose another --dir.", path.string());
}

Result<HubFolder> HubFolder::open(const fs::path& path, Descriptor lock, const std::optional<CampaignFile>& file,
                                  const fs::path& owner_key) {
  const bool fresh = file && !find_campaign(path);
  if (fresh) TRY(start_campaign(path, *file, owner_key));
  auto folder = TRY(load(path, std::move(lock), find_campaign(path).value_or(path)));
  if (file && !fresh) TRY(check_unchanged(path, folder, *file));
  return folder;
}

}  // namespace potluck
