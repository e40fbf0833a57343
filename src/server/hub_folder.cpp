#include "server/hub_folder.h"

#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "base/wording.h"
#include "ledger/keeper.h"
#include "reader/paths.h"
#include "unit/evaluate.h"

namespace potluck {
namespace {

// What the owner's file set. Defaults may change between versions, so the manifest alone cannot show a change.
Json settings_of(const CampaignFile& file) {
  auto settings = Json::object();
  for (const auto& [key, setting] : file.settings) {
    if (!key.starts_with("page.")) settings[key] = setting.value;
  }
  return {{"format", 1}, {"settings", settings}};
}

// So that a model far too large is refused before its weights are written.
Result<> check_disk(const Campaign& campaign, const fs::path& folder) {
  const auto needed = Stepper::array_bytes(campaign) + sizeof(float) * campaign.graph.size();
  std::error_code unknown;
  const auto free = fs::space(folder, unknown).available;
  if (unknown || needed <= std::max(free, Bulk::small_bytes)) return {};
  return fail(Cause::failed,
              "this model needs {} of disk to start, and {} has {}. `potluck check` tells what it needs in all.",
              say_bytes(needed), folder.parent_path().string(), say_bytes(free));
}

Result<CampaignId> make_campaign(const fs::path& scratch, const Founding& founding) {
  auto manifest = founding.manifest;
  const auto owner = TRY(SecretKey::load_or_create(founding.owner_key));
  manifest.owner = owner.public_key<OwnerKey>();
  manifest.hub = TRY(SecretKey::load_or_create(scratch / "hub.key")).public_key<HubKey>();
  const auto campaign = TRY(Campaign::from(manifest));
  TRY(check_memory(Stepper::least_memory_bytes(campaign)));
  TRY(check_disk(campaign, scratch));
  TRY(copy_data(manifest.data, founding.data, scratch, founding.stop));
  TRY(write_file(scratch / "manifest.json", bytes_of(campaign.manifest_text)));
  TRY(write_file(scratch / "settings.json", bytes_of(print_json(settings_of(founding.file)))));
  auto ledger = TRY(LedgerDb::open(scratch / "ledger.db", Database::Mode::create));
  FolderBlobs blobs(scratch / "blobs");
  const auto weights = TRY(founding.weights(campaign, scratch));
  TRY(start_ledger(campaign, weights.values(), owner, ledger, blobs));
  TRY(founding.furnish(scratch));
  return campaign.id;
}

std::optional<std::string> first_difference(const Json& stored, const Json& given) {
  for (const auto* side : {&given, &stored}) {
    for (const auto& item : side->items()) {
      if (stored.value(item.key(), Json()) != given.value(item.key(), Json())) return item.key();
    }
  }
  return std::nullopt;
}

// The campaign itself stands for its base model, which may have gone or moved on since.
Result<Prepared> prepare_again(const CampaignFolder& folder, const CampaignFile& file, const PrepareOptions& options) {
  const auto& manifest = folder.founding.manifest;
  if (!manifest.base) return prepare_data(file, nullptr, options);
  auto blobs = folder.blobs();
  auto tokenizer = TRY(tokenizer_of(manifest, blobs));
  const Reading reading{.encoding = manifest.data.encoding, .tokenizer = std::move(tokenizer)};
  return prepare_data(TRY(file.over(manifest.model, *manifest.base)), &reading, options);
}

}  // namespace

// One sync serves them all.
Result<std::uint64_t> copy_data(const DataSpec& data, BlobSource& from, const fs::path& to,
                                const std::stop_token& stop) {
  std::uint64_t copied = 0;
  const auto copy = [&](const char* part, const BlobHash& hash) -> Result<> {
    if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
    constexpr auto largest = std::max(limits::shard_bytes, limits::tokenizer_bytes);
    FolderBlobs blobs(to / part);
    if (blobs.get(hash, largest)) return {};
    ++copied;
    TRY(make_folder(blobs.path_of(hash).parent_path()));
    return write_file(blobs.path_of(hash), TRY(from.get(hash, largest)), {.durable = false});
  };
  for (const auto& hash : data.public_blobs()) TRY(copy("blobs", hash));
  for (const auto& shard : data.holdout) TRY(copy("restricted", shard.hash));
  if (copied > 0) TRY(sync_disk(to));
  return copied;
}

std::vector<fs::path> HubFolder::campaigns_in(const fs::path& path) {
  auto found = list_folder(path / "campaigns");
  std::erase_if(found, [](const fs::path& each) { return !CampaignId::parse(each.filename().string()); });
  return found;
}

Result<HubFolder> HubFolder::open(const fs::path& path) {
  if (path_exists(backup_note(path))) {
    return fail(Cause::input, "{0} is a backup. Make a hub's folder of it with `potluck restore {0} --dir DIR`.",
                path.string());
  }
  auto lock = TRY(try_lock_folder(path));
  if (lock) return HubFolder(path, std::move(lock));
  return fail(Cause::failed, "another hub is already running on {}. Stop it, or choose another --dir.", path.string());
}

std::optional<fs::path> HubFolder::started_by(const CampaignFile& file) const {
  for (auto& each : campaigns()) {
    if (!path_exists(each / "settings.json")) continue;
    const auto text = read_file(each / "manifest.json", limits::manifest_bytes).value_or(Bytes());
    const auto manifest = parse_record<Manifest>(text_of(text), "manifest");
    // One that is damaged may be this one, and must not be replaced without a word.
    if (!manifest || manifest->name == file.name) return each;
  }
  return std::nullopt;
}

Result<fs::path> HubFolder::take_in(const fs::path& made, const CampaignId& id) const {
  auto place = path_ / "campaigns" / id.hex();
  TRY(make_folder(place.parent_path()));
  TRY(rename_durably(made, place));
  return place;
}

Result<fs::path> HubFolder::start(const Founding& founding) const {
  const auto scratch = path_ / ".potluck-starting";
  remove_quietly(scratch);
  auto started = make_campaign(scratch, founding).and_then([&](const CampaignId& id) { return take_in(scratch, id); });
  remove_quietly(scratch);
  return started;
}

Result<> check_unchanged(const CampaignFolder& folder, const CampaignFile& file, const PrepareOptions& options) {
  const auto path = folder.path.parent_path().parent_path().string();
  const auto changed = [&](const std::string& name, std::string_view what) {
    return file.blame(
        name,
        format_text(
            "{} has changed since the campaign in {} started. Undo that, or leave the file out to carry on as before. "
            "`potluck amend` changes a campaign, and another `name` starts a new one.",
            what, path));
  };
  const auto text = TRY(read_file(folder.path / "settings.json", limits::manifest_bytes));
  const auto stored = TRY(parse_json(text_of(text), "settings.json"));
  if (!stored.contains("settings") || !stored["settings"].is_object()) {
    return fail(Cause::damaged, "settings.json in {} is damaged. Leave out the campaign file.", path);
  }
  if (const auto name = first_difference(stored["settings"], settings_of(file)["settings"])) {
    return changed(*name, format_text("`{}`", *name));
  }
  const auto there = [&](const std::string& name) {
    return expand_paths(file.folder(), std::span(&name, 1)).has_value();
  };
  if (folder.founding.manifest.data.is_own()) return {};
  if (std::ranges::none_of(file.data.train, there)) {
    log_info("the data files are gone, so the campaign goes on with the hub's own copy");
    return {};
  }
  const auto data = prepare_again(folder, file, options);
  if (!data && data.error().cause != Cause::input) return std::unexpected(data.error());
  if (!data || json_of(data->spec) != json_of(folder.founding.manifest.data)) return changed("data.train", "the data");
  if (const auto mended = TRY(copy_data(data->spec, *data->blobs, folder.path, options.stop)); mended > 0) {
    log_warning(format_text("mending shards: {} had been damaged", mended));
  }
  return {};
}

}  // namespace potluck
