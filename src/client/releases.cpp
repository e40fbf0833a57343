#include "client/releases.h"

#include "base/log.h"
#include "client/export.h"
#include "client/hosted_experts.h"
#include "unit/evaluate.h"

namespace potluck {
namespace {

void warn_unless_saved(const Result<>& outcome) {
  if (!outcome && outcome.error().cause != Cause::cancelled)
    log_warning("cannot save a release for now: " + outcome.error().message);
}

void announce(const Release& release, const fs::path& folder) {
  log_info(format_text("saved release {}, of round {}, in {}", release.number, release.round.value, folder.string()));
}

}  // namespace

// The one that meets the goal is the finished model, which has a folder of its own.
bool ReleaseShelf::wants(const Release& release) const {
  return !stem_.empty() && !campaign_.manifest.goal.reached(release.round, release.tokens) &&
         !path_exists(folder_of(release) / "potluck.json");
}

Result<std::optional<RoundIndex>> ReleaseShelf::earning_since(Remote& remote) const {
  const auto own = TRY(remote.credit(key_)).contributors;
  if (own.empty() || own.front().tokens < campaign_.manifest.releases.credit) return std::nullopt;
  return own.front().first_round;
}

Result<bool> ReleaseShelf::may_keep_model(Remote& remote) const {
  return !campaign_.manifest.releases.is_restricted() || TRY(earning_since(remote)).has_value();
}

bool ReleaseShelf::is_denied(Remote& remote) const {
  if (!campaign_.manifest.releases.is_restricted()) return false;
  const auto status = remote.status();
  return status && status->state == State::finished && may_keep_model(remote) == false;
}

Result<> ReleaseShelf::save(const Release& release, std::span<const float> weights, Remote& remote,
                            BlobSource& blobs) const {
  if (!TRY(earning_since(remote))) return {};
  const auto tokenizer = TRY(tokenizer_of(campaign_.manifest, blobs));
  const Provenance provenance{.name = campaign_.manifest.name,
                              .round = release.round,
                              .tokens = release.tokens,
                              .weights_hash = release.weights};
  TRY(write_whole_folder(folder_of(release), {campaign_, weights, tokenizer, provenance}, experts_at(remote)));
  announce(release, folder_of(release));
  return fetch_missed(remote, release.weights);
}

void ReleaseShelf::offer(const std::optional<BlobHash>& held, std::span<const float> weights, Remote& remote,
                         BlobSource& blobs) {
  if (!awaited_ || held != awaited_->weights) return;
  const auto release = *awaited_;
  awaited_.reset();
  if (wants(release)) warn_unless_saved(save(release, weights, remote, blobs));
}

Result<> ReleaseShelf::fetch_missed(Remote& remote, const std::optional<BlobHash>& but) const {
  const auto since = stem_.empty() ? std::nullopt : TRY(earning_since(remote));
  if (!since) return {};
  // The status is not signed, but each release is checked against the ledger.
  for (const auto status = TRY(remote.status()); const auto& release : status.releases) {
    if (release.round < *since || release.weights == but || !wants(release)) continue;
    TRY(export_model(remote, folder_of(release), ExportFormat::safetensors, release.number));
    announce(release, folder_of(release));
  }
  return {};
}

void ReleaseShelf::catch_up(Remote& remote, const std::optional<BlobHash>& but) {
  // The owner may stop the hub the moment that the campaign ends.
  if (const auto fetched = fetch_missed(remote, but); fetched || fetched.error().cause != Cause::unreachable)
    warn_unless_saved(fetched);
}

}  // namespace potluck
