#include "client/upload.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads.h"
#include "base/wording.h"
#include "data/pack.h"
#include "weights/flat.h"

namespace potluck {
namespace {

// Small enough for a reverse proxy's usual limit, and to lose little when a thin link is cut.
constexpr std::uint64_t bundle_part_bytes = 512 * limits::KiB;
constexpr int upload_tries = 6;
constexpr Duration poll_time{250};

Result<> finish_bundle(PackWriter& writer, const Campaign& campaign, std::optional<BlobHash> weights) {
  const auto manifest = TRY(writer.put(bytes_of(campaign.manifest_text)));
  TRY(writer.finish(print_record(BundleNote{.manifest = manifest, .weights = weights})));
  return {};
}

Result<std::unique_ptr<PackWriter>> start_bundle(const fs::path& path) {
  TRY(make_folder(path.parent_path()));
  return PackWriter::create(path);
}

Result<> send_rest(SiteClient& site, const std::string& route, const OpenFile& file, std::uint64_t& sent,
                   const std::function<void(double)>& progress) {
  const auto view = TRY(site.call("GET", route));
  const auto had = view.contains("/files/bundle"_json_pointer) ? view["files"]["bundle"] : Json();
  sent = had.is_number_unsigned() && had <= file.size ? had.get<std::uint64_t>() : 0;
  if (sent > 0 && sent < file.size)
    log_info(format_text("the hub has {} already, and the upload goes on from there", say_bytes(sent)));
  for (Bytes part; sent < file.size; sent += part.size()) {
    part.resize(std::min(bundle_part_bytes, file.size - sent));
    TRY(file.read_at(sent, part));
    TRY(site.call("PUT", format_text("{}/file?name=bundle&offset={}", route, sent), text_of(part)));
    progress(static_cast<double>(sent + part.size()) / static_cast<double>(file.size));
  }
  return {};
}

}  // namespace

Result<> write_campaign_bundle(const fs::path& path, const Campaign& campaign, BlobSource& data,
                               std::span<const float> weights) {
  const auto writer = TRY(start_bundle(path));
  auto hashes = campaign.manifest.data.public_blobs();
  for (const auto& shard : campaign.manifest.data.holdout) hashes.push_back(shard.hash);
  for (const auto& hash : hashes) {
    const auto bytes = TRY(data.get(hash, std::max(limits::shard_bytes, limits::tokenizer_bytes)));
    TRY(writer->put(bytes));
  }
  return finish_bundle(*writer, campaign, TRY(save_array(*writer, slices_of(campaign.graph), weights)).back());
}

Result<Campaign> write_amendment_bundle(const fs::path& path, const Campaign& campaign,
                                        const std::function<Result<Manifest>(BlobSink&)>& fill) {
  const auto writer = TRY(start_bundle(path));
  const auto manifest = TRY(fill(*writer));
  auto amended =
      TRY(amend(campaign, TRY(Campaign::from(manifest)).manifest_text, {.number = campaign.revision.number + 1}));
  TRY(finish_bundle(*writer, amended, std::nullopt));
  return amended;
}

Result<DraftView> open_draft(SiteClient& site, const BlobHash& fingerprint, std::optional<CampaignId> amends) {
  const auto view =
      TRY(site.call("POST", "drafts", print_json({{"fingerprint", fingerprint.hex()}, {"amends", json_of(amends)}})));
  return record_of<DraftView>(view, "the hub's draft");
}

Result<> upload_bundle(SiteClient& site, const DraftView& draft, const fs::path& bundle,
                       const std::function<void(double)>& progress) {
  const auto file = TRY(open_file(bundle));
  if (file.size > draft.most_bytes) {
    return fail(Cause::input, "the data and weights take {}, and this hub takes at most {}.", say_bytes(file.size),
                say_bytes(draft.most_bytes));
  }
  const auto route = "drafts/" + draft.id;
  std::uint64_t sent = 0;
  for (int tries = 1;; ++tries) {
    const auto before = sent;
    const auto done = send_rest(site, route, file, sent, progress);
    if (done) break;
    if (done.error().cause != Cause::unreachable) return done;
    if (sent > before) tries = 1;
    if (tries == upload_tries)
      return fail(Cause::unreachable, "{}. The same command goes on from here.", done.error().message);
    log_warning(done.error().message + ". Trying again.");
    sleep_for(Duration(250 << tries), site.stop());
  }
  for (auto view = TRY(site.call("POST", route + "/preparation"));; view = TRY(site.call("GET", route))) {
    const auto state = TRY(record_of<DraftView>(view, "the hub's draft"));
    if (state.problem) {
      std::ignore = site.call("DELETE", route);
      return fail(Cause::input, "the hub refuses: {}", printable(*state.problem));
    }
    if (!state.busy) return {};
    sleep_for(poll_time, site.stop());
  }
}

Result<bool> launch_draft(SiteClient& site, const DraftView& draft, const std::vector<Signature>& signatures) {
  const auto answer = TRY(
      site.call("POST", format_text("drafts/{}/launch", draft.id), print_json({{"signatures", json_of(signatures)}})));
  return !answer.contains("approval") || answer["approval"] == "approved";
}

}  // namespace potluck
