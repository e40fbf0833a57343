// A hub's folder: its key, its lock, and its campaign's manifest, ledger and blobs. docs/formats.md shows the layout.
#pragma once

#include "ledger/ledger_db.h"
#include "spec/campaign_file.h"
#include "store/blob_store.h"

namespace potluck {

struct HubFolder {
  Descriptor lock;
  SecretKey key;
  Campaign campaign;
  fs::path campaign_path;

  static bool holds_campaign(const fs::path& path);
  static Result<Descriptor> take_lock(const fs::path& path);

  // Starts the file's campaign in an empty folder. In one that has a campaign, the file must be what started it.
  // The owner's key is read, or made, only to start one.
  static Result<HubFolder> open(const fs::path& path, Descriptor lock, const std::optional<CampaignFile>& file,
                                const fs::path& owner_key);

  fs::path ledger_path() const { return campaign_path / "ledger.db"; }
  FolderBlobs blobs() const { return FolderBlobs(campaign_path / "blobs"); }
  FolderBlobs held_out() const { return FolderBlobs(campaign_path / "restricted"); }
};

}  // namespace potluck
