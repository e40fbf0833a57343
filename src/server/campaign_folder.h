// A campaign's folder at its hub: its key, manifest, ledger and blobs. docs/formats.md shows the layout.
#pragma once

#include "ledger/ledger_db.h"
#include "store/blob_store.h"
#include "update/stepper.h"

namespace potluck {

struct CampaignFolder {
  fs::path path;
  SecretKey key;
  Campaign founding;
  Campaign campaign;               // as amended
  std::vector<Signed> amendments;  // the owner's orders
  std::vector<Entry> terms;
  FolderBlobs::Recall recall;  // where blobs are in a bucket too

  static Result<CampaignFolder> open(const fs::path& path);

  // With the hub stopped. The owner signs a term with a `new_owner`, or else with a new hub key, which it yields.
  Result<HubKey> start_term(std::span<const SecretKey> held_keys, std::optional<OwnerKey> new_owner) const;

  // With zeros. Fails if this machine lacks the memory or the disk.
  Result<Stepper> new_stepper(unsigned threads) const;
  // An error in the folder's files, with what to do about it.
  static Error with_remedy(const fs::path& path, const Error& error);

  fs::path ledger_path() const { return path / "ledger.db"; }
  fs::path allowance_path() const { return path / "allowance.json"; }
  fs::path keyring_path() const { return path / "keyring"; }
  fs::path chronicle_path() const { return path / "chronicle.db"; }
  fs::path archives_path() const { return path / "archives"; }
  fs::path experts_path() const { return path / "experts"; }
  fs::path scratch_path() const { return path / "scratch"; }
  FolderBlobs blobs() const { return FolderBlobs(path / "blobs", recall); }
  FolderBlobs held_out() const { return FolderBlobs(path / "restricted"); }
};

// Of all that is in it.
std::uint64_t folder_bytes(const fs::path& path);

}  // namespace potluck
