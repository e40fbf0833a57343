#include "server/backup.h"

#include <set>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "protocol/sealed.h"
#include "server/offload.h"

namespace potluck {
namespace {

// Each try copies only what is new, so they soon get ahead of the hub's pruning.
constexpr int most_tries = 20;

struct BackupNote {
  std::uint32_t format = 1;

  void fields(auto& field) { field("format", format, Range{1, 1}); }
};

Result<> copy_small_file(const fs::path& from, const fs::path& to) {
  if (!path_exists(from)) return {};
  const auto bytes = TRY(read_file(from, 4 * limits::manifest_bytes));
  return write_file(to, bytes, {.secret = true});
}

// Beside `to`, where it is yet to be renamed.
Result<fs::path> snapshot(const fs::path& from, const fs::path& to) {
  fs::path fresh = to.string() + ".tmp";
  for (const char* ending : {"", "-wal", "-shm"}) remove_quietly(fresh.string() + ending);
  auto database = TRY(Database::open(from, Database::Mode::read));
  TRY(database.copy_to(fresh));
  return fresh;
}

Result<> put_in_place(const fs::path& fresh, const fs::path& to) {
  for (const auto& path : {fresh, to}) {
    for (const char* ending : {"-wal", "-shm"}) remove_quietly(path.string() + ending);
  }
  return rename_durably(fresh, to);
}

// Copies one campaign's folder.
class Copier {
 public:
  Copier(fs::path from, fs::path to, FolderBlobs::Recall recall, std::stop_token stop)
      : from_(std::move(from)), to_(std::move(to)), recall_(std::move(recall)), stop_(std::move(stop)) {}

  Result<Copied> run() {
    TRY(make_folder(to_));
    for (const char* name : {"manifest.json", "settings.json", "tenancy.json", "allowance.json"})
      TRY(copy_small_file(from_ / name, to_ / name));
    const auto text = TRY(read_file(from_ / "manifest.json", limits::manifest_bytes));
    const auto campaign = TRY(Campaign::parse(std::string(text_of(text))));
    copied_ = {.id = campaign.id, .name = campaign.manifest.name};
    // A promoted backbone may never have had them.
    if (!list_folder(from_ / "restricted").empty()) {
      for (const auto& shard : campaign.manifest.data.holdout) TRY(copy_blob("restricted", shard.hash));
    } else if (!campaign.manifest.data.holdout.empty()) {
      log_warning(format_text("{} has no held-out data, so neither has its copy", from_.string()));
    }
    TRY(copy_keyring());
    TRY(copy_experts());
    // Before the ledger, so that the chronicle is not ahead of it.
    for (const char* name : {"page.db", "chronicle.db"}) {
      if (path_exists(from_ / name)) TRY(put_in_place(TRY(snapshot(from_ / name, to_ / name)), to_ / name));
    }
    auto done = copy_ledger();
    for (int tries = 1; !done && done.error().cause == Cause::missing && tries < most_tries; ++tries)
      done = copy_ledger();
    TRY(std::move(done));
    TRY(copy_small_file(from_ / "hub.key", to_ / "hub.key"));
    return copied_;
  }

 private:
  Result<> copy_keyring() const {
    for (const auto& path : list_folder(from_ / "keyring")) {
      std::error_code ignored;
      if (!fs::is_regular_file(path, ignored) || path.extension() == ".lock") continue;
      TRY(make_folder(to_ / "keyring"));
      fs::permissions(to_ / "keyring", fs::perms::owner_all, ignored);
      TRY(copy_small_file(path, to_ / "keyring" / path.filename()));
    }
    return {};
  }

  // The hub replaces each whole, so any moment's is sound.
  Result<> copy_experts() {
    for (const auto& path : list_folder(from_ / "experts")) {
      if (!parse_count(path.filename().string())) continue;
      const auto saved = TRY(Bulk::of_file(path));
      TRY(make_folder(to_ / "experts"));
      TRY(write_file(to_ / "experts" / path.filename(), saved.bytes(), {.durable = false}));
      copied_.new_bytes += saved.size();
    }
    return {};
  }

  Result<> copy_blob(const char* part, const BlobHash& hash) {
    if (stop_.stop_requested()) return fail(Cause::cancelled, "cancelled");
    FolderBlobs to(to_ / part);
    if (checked_.contains(to.path_of(hash)) || to.open(hash, UINT64_MAX)) {
      checked_.insert(to.path_of(hash));
      return {};
    }
    auto blob = FolderBlobs(from_ / part).open(hash, UINT64_MAX);
    if (!blob && recall_) blob = recall_(hash);
    if (!blob) {
      return fail(
          blob.error().cause, "cannot copy blob {} of {}: {}{}", hash.brief(), from_.string(), blob.error().message,
          blob.error().cause == Cause::missing && !recall_ ? " If the hub has a --bucket, name that here too." : "");
    }
    TRY(make_folder(to.path_of(hash).parent_path()));
    TRY(write_file(to.path_of(hash), blob->bytes(), {.durable = false}));
    checked_.insert(to.path_of(hash));
    copied_.new_bytes += blob->size();
    return {};
  }

  Result<std::set<BlobHash>> read_ledger(const fs::path& path) {
    auto ledger = TRY(LedgerDb::open(path, Database::Mode::read));
    EntryIndex latest;
    for (const auto kind : {EntryKind::term, EntryKind::round, EntryKind::amendment, EntryKind::end}) {
      const auto entries = TRY(ledger.entries_of(kind));
      if (entries.empty() || entries.back().index < latest) continue;
      latest = entries.back().index;
      copied_.round = entries.back().round;
      copied_.ended = kind == EntryKind::end;
    }
    for (const auto swaps = TRY(ledger.entries_of(EntryKind::swap)); const auto& entry : swaps) {
      const auto text = TRY(parse_details<SwapDetails>(entry, TRY(ledger.details(entry.index)))).held_out;
      if (text && path_exists(FolderBlobs(from_ / "restricted").path_of(*text))) TRY(copy_blob("restricted", *text));
    }
    return std::set(std::from_range, TRY(ledger.lasting_blobs()));
  }

  // The blobs go first, so that whichever ledger is there has all of its own.
  Result<> copy_ledger() {
    const auto fresh = TRY(snapshot(from_ / "ledger.db", to_ / "ledger.db"));
    const auto listed = TRY(read_ledger(fresh));
    Result<> outcome;
    for (const auto& hash : listed) {
      auto copied = copy_blob("blobs", hash);
      if (!copied && copied.error().cause != Cause::missing) return copied;
      if (!copied) outcome = std::move(copied);
    }
    TRY(std::move(outcome));
    TRY(sync_disk(to_));
    TRY(put_in_place(fresh, to_ / "ledger.db"));
    FolderBlobs(to_ / "blobs").keep_only([&](const BlobHash& hash) { return listed.contains(hash); });
    return {};
  }

  fs::path from_;
  fs::path to_;
  FolderBlobs::Recall recall_;
  std::stop_token stop_;
  std::set<fs::path> checked_;
  Copied copied_;
};

Result<bool> start_term(const fs::path& path, std::span<const SecretKey> held_keys) {
  const auto folder = TRY(CampaignFolder::open(path));
  const auto owner = TRY(holders_of(folder.campaign.id, folder.founding.manifest.owner, folder.terms)).owner;
  if (!std::ranges::contains(held_keys, owner, &SecretKey::public_key<OwnerKey>)) return false;
  TRY(folder.start_term(held_keys, std::nullopt));
  return true;
}

}  // namespace

Result<std::vector<Copied>> back_up(const fs::path& hub, const fs::path& to, const std::optional<BucketAccess>& bucket,
                                    const std::stop_token& stop) {
  const auto campaigns = HubFolder::campaigns_in(hub);
  if (campaigns.empty()) return fail(Cause::input, "{} holds no campaign. Name the hub's --dir.", hub.string());
  std::error_code ignored;
  if (fs::equivalent(hub, to, ignored) || (!path_exists(HubFolder::backup_note(to)) && !list_folder(to).empty())) {
    return fail(Cause::input, "{} is neither empty nor an earlier backup of a hub. Name another folder.", to.string());
  }
  TRY(make_folder(to));
  fs::permissions(to, fs::perms::owner_all, ignored);  // it has keys and held-out data
  TRY(write_file(HubFolder::backup_note(to), bytes_of(print_record(BackupNote())), {.replace = false}));
  const auto lock = TRY(try_lock_folder(to));
  if (!lock) return fail(Cause::failed, "another backup is being written to {}.", to.string());
  TRY(copy_small_file(hub / "site.key", to / "site.key"));
  std::vector<Copied> all;
  for (const auto& path : campaigns) {
    const auto id = CampaignId::parse(path.filename().string()).value_or(CampaignId());
    auto recall = bucket ? recall_from(*bucket, id, to) : FolderBlobs::Recall();
    all.push_back(TRY(Copier(path, to / "campaigns" / id.hex(), std::move(recall), stop).run()));
  }
  return all;
}

Result<std::vector<Copied>> restore(const fs::path& backup, const fs::path& to, std::span<const SecretKey> held_keys,
                                    const std::stop_token& stop) {
  const auto note = read_file(HubFolder::backup_note(backup), limits::message_bytes);
  if (!note) return fail(Cause::input, "{} is not a folder that `potluck backup` wrote.", backup.string());
  if (!parse_record<BackupNote>(text_of(*note), "it")) {
    return fail(Cause::input, "{} is damaged, or is from a newer Potluck.", HubFolder::backup_note(backup).string());
  }
  const auto hub = TRY(HubFolder::open(to));
  const auto campaigns = HubFolder::campaigns_in(backup);
  for (const auto& path : campaigns) {
    if (!path_exists(path / "hub.key"))
      return fail(Cause::input, "the backup of {} was never finished. Make it again.", path.string());
    if (path_exists(to / "campaigns" / path.filename())) {
      return fail(Cause::input, "{} already has campaign {}. Restore into an empty folder.", to.string(),
                  path.filename().string());
    }
  }
  const auto scratch = to / ".potluck-restoring";
  remove_quietly(scratch);
  std::vector<Copied> all;
  for (const auto& path : campaigns) {
    auto& copied = all.emplace_back(TRY(Copier(path, scratch / path.filename(), {}, stop).run()));
    copied.new_term = !copied.ended && TRY(start_term(scratch / path.filename(), held_keys));
  }
  if (!path_exists(to / "site.key")) TRY(copy_small_file(backup / "site.key", to / "site.key"));
  for (const auto& copied : all) TRY(hub.take_in(scratch / copied.id.hex(), copied.id));
  remove_quietly(scratch);
  return all;
}

}  // namespace potluck
