#include "server/campaign_folder.h"

#include "base/process.h"
#include "ledger/keeper.h"
#include "protocol/amendments.h"

namespace potluck {
namespace {

Result<> read_history(CampaignFolder& folder) {
  auto ledger = TRY(LedgerDb::open(folder.ledger_path(), Database::Mode::write));
  folder.terms = TRY(ledger.entries_of(EntryKind::term));
  const auto entries = TRY(ledger.entries_of(EntryKind::amendment));
  for (const auto& entry : entries) {
    const auto text = TRY(ledger.details(entry.index));
    folder.amendments.push_back(TRY(parse_details<AmendmentDetails>(entry, text)).order);
  }
  if (entries.empty()) return {};
  auto blobs = folder.blobs();
  folder.campaign =
      TRY(amended_campaign(folder.founding, entries.size(), folder.amendments.back(), folder.terms, blobs));
  return {};
}

}  // namespace

Error CampaignFolder::with_remedy(const fs::path& path, const Error& error) {
  const auto* remedy = error.cause == Cause::disk ? "Free some space on its disk, and start again."
                                                  : "Restore the folder from a backup.";
  return {.message = format_text("cannot take up the campaign in {}: {}. {}", path.string(), error.message, remedy)};
}

Result<CampaignFolder> CampaignFolder::open(const fs::path& path) {
  const auto text = TRY(read_file(path / "manifest.json", limits::manifest_bytes));
  if (hash_of(text).hex() != path.filename()) {
    return fail(Cause::damaged, "manifest.json in {} has been changed. Restore it from a backup.", path.string());
  }
  const auto founding = TRY(Campaign::parse(std::string(text_of(text))));
  const auto hub_key = TRY(SecretKey::load(path / "hub.key"));
  CampaignFolder folder{.path = path, .key = hub_key, .founding = founding, .campaign = founding};
  TRY(read_history(folder).transform_error(std::bind_front(with_remedy, path)));
  return folder;
}

Result<Stepper> CampaignFolder::new_stepper(unsigned threads) const {
  TRY(check_memory(Stepper::least_memory_bytes(campaign)));
  return Stepper::create(campaign, threads, scratch_path()).transform_error(std::bind_front(with_remedy, path));
}

Result<HubKey> CampaignFolder::start_term(std::span<const SecretKey> held_keys,
                                          std::optional<OwnerKey> new_owner) const {
  auto ledger = TRY(LedgerDb::open(ledger_path(), Database::Mode::write));
  auto stored = blobs();
  Keeper keeper(TRY(new_stepper(usable_cores())), key, ledger, stored);
  const auto chain = TRY(keeper.recover()).chain;
  const auto owner = std::ranges::find(held_keys, chain.owner(), &SecretKey::public_key<OwnerKey>);
  if (owner == held_keys.end()) {
    return fail(Cause::input,
                "the owner's key, {}, is not on this machine. Bring it with `potluck key import --owner`.",
                chain.owner().brief());
  }
  if (new_owner) {
    TRY(keeper.start_term(*owner, chain.head().hub, new_owner));
    return chain.head().hub;
  }
  // The new key is on the disk before the ledger names it, so after a crash the same command finishes the job.
  const auto next = TRY(SecretKey::load_or_create(path / "hub.key.next")).public_key<HubKey>();
  if (chain.head().hub != next) TRY(keeper.start_term(*owner, next, std::nullopt));
  TRY(rename_durably(path / "hub.key.next", path / "hub.key"));
  return next;
}

std::uint64_t folder_bytes(const fs::path& path) {
  std::uint64_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator each(path, error), end; !error && each != end; each.increment(error)) {
    // Even an empty file or a folder takes a block.
    constexpr std::uint64_t block_bytes = 4096;
    std::error_code gone;
    const auto size = each->file_size(gone);
    total += gone ? block_bytes : std::max(size, block_bytes);
  }
  return total;
}

}  // namespace potluck
