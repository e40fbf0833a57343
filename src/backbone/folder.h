// A backbone's folder, which becomes a hub's when it is promoted. docs/backbones.md shows the layout.
#pragma once

#include "backbone/records.h"
#include "server/hub_folder.h"

namespace potluck {

class BackboneFolder {
 public:
  // Takes its lock. It must be empty, or this campaign's backbone's.
  static Result<BackboneFolder> open(const fs::path& path, const CampaignId& campaign);

  const BackboneNote& note() const { return note_; }
  Result<> save(BackboneNote note);

  // Moves the copy to where a hub finds it, once the note has a promotion. After a crash it finishes the job.
  Result<> become_hub(const std::stop_token& stop) const;

  const HubFolder& hub() const { return hub_; }
  fs::path copy_path() const { return hub_.path() / "copy" / note_.campaign.hex(); }
  fs::path peers_path() const { return hub_.path() / "peers"; }

 private:
  BackboneFolder(HubFolder hub, BackboneNote note) : hub_(std::move(hub)), note_(std::move(note)) {}

  HubFolder hub_;
  BackboneNote note_;
};

}  // namespace potluck
