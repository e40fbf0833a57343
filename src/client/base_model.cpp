#include "client/base_model.h"

#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "client/export.h"
#include "client/hugging_face_cache.h"
#include "weights/flat.h"

namespace potluck {
namespace {

Result<ModelFolder> open_published(const ModelName& name, const std::string& proxy, const std::stop_token& stop) {
  auto cached = TRY(cache_model(name, TRY(find_home()), proxy, stop));
  auto model = TRY(ModelFolder::open(cached.folder));
  cached.origin.licence = std::move(model.origin.licence);
  model.origin = std::move(cached.origin);
  return model;
}

// The status is not signed, but all that it can do is to leave in use a copy that was checked against the ledger.
Result<Provenance> update_export(Remote& remote, const fs::path& folder, std::optional<std::uint64_t> release) {
  const auto text = read_text(folder / "potluck.json", limits::model_file_json_bytes).value_or("");
  auto earlier = parse_record<Provenance>(text, "potluck.json");
  if (earlier && release) return earlier;
  if (earlier) {
    const auto status = remote.status();
    // Hosted experts move between rounds too.
    const bool hosted = status && remote.campaign().value_or(Campaign()).graph.model.hosted;
    if (status && status->weights_hash == earlier->weights_hash && !hosted) return earlier;
    if (!status && status.error().cause == Cause::cancelled) return std::unexpected(status.error());
    if (!status) {
      log_warning(format_text("using the cache's copy of the campaign's round {}: {}", earlier->round.value,
                              status.error().message));
      return earlier;
    }
  }
  auto exported = TRY(export_model(remote, folder, ExportFormat::safetensors, release));
  remove_quietly(folder / "previous");
  return exported;
}

Result<ModelFolder> open_campaign(const Link& link, const std::stop_token& stop) {
  const auto folder = TRY(find_home()).cache / "models" / "campaigns" /
                      (link.campaign.hex() + (link.release ? format_text("-{}", *link.release) : ""));
  // The model keeps its files open, so another process may replace them once the lock is gone.
  const auto lock = TRY(await_folder(folder, stop));
  Remote remote(link, stop);
  const auto provenance = TRY(update_export(remote, folder / "model", link.release));
  auto model = TRY(ModelFolder::open(folder / "model"));
  model.origin.name = provenance.name;
  model.origin.parent = {
      .campaign = link.campaign, .round = provenance.round, .weights = provenance.weights_hash, .link = link.url};
  return model;
}

// A slip in a folder's name is not to be sent to Hugging Face, so a name that could be one is taken for one.
Result<ModelFolder> open_named(const std::string& text, const fs::path& here, bool needs_owner,
                               const std::string& proxy, const std::stop_token& stop) {
  if (path_exists(here / text)) return ModelFolder::open(here / text);
  if (const auto name = ModelName::parse_address(text)) return open_published(*name, proxy, stop);
  const auto shown = printable(shortened(text, 300));
  const auto link = Link::parse(text, proxy);
  if (!link && text.contains("://") && !text.contains("/c/")) {
    return fail(Cause::input, "`{}` is neither a model's page on huggingface.co nor a campaign's link.", shown);
  }
  const bool in_folder = text.starts_with('/') || (text.contains('/') && path_exists(here / *fs::path(text).begin()));
  if (!in_folder && (link || text.contains("://"))) return open_campaign(TRY(link), stop);
  const auto name = ModelName::parse(text);
  if (name && !in_folder && (!needs_owner || name->name.contains('/'))) return open_published(*name, proxy, stop);
  const auto path = printable(shortened((here / text).string(), 1000));
  if (!name) return fail(Cause::input, "{} does not exist. Check the path.", path);
  return fail(Cause::input,
              "{} does not exist. Check the path, or for a published model write https://huggingface.co/{}.", path,
              name->name);
}

}  // namespace

Result<ModelFolder> open_base(const CampaignFile& file, const std::stop_token& stop, const std::string& proxy) {
  const auto path = file.folder() / file.from;
  auto model = file.model.family == Family::own && path_exists(path)
                   ? ModelFolder::open_as_own(path)
                   : open_named(file.from, file.folder(), false, proxy, stop);
  if (model || model.error().cause == Cause::cancelled) return model;
  auto blamed = file.blame("model.from", model.error().message);
  // Neither is the file's fault.
  if (const auto cause = model.error().cause; cause == Cause::unreachable || cause == Cause::disk) {
    blamed.error().cause = cause;
  }
  return blamed;
}

Result<ModelFolder> open_model(const std::string& name, const std::stop_token& stop, const std::string& proxy) {
  return open_named(name, {}, true, proxy, stop);
}

Result<Bulk> starting_weights(const Campaign& campaign, const ModelFolder* base, const fs::path& scratch) {
  const auto& graph = campaign.graph;
  if (base != nullptr) TRY(base->check_base_of(graph));
  if (scratch.empty()) TRY(check_memory(sizeof(float) * graph.size()));
  auto bulk = TRY(Bulk::zeros(sizeof(float) * graph.size(), scratch));
  const auto weights = bulk.values();
  draw_initial_weights(graph, campaign.manifest.training.seed, weights, [&](const Parameter& parameter) {
    return base == nullptr || parameter.part != TensorPart::body;
  });
  if (base != nullptr) TRY(base->read_base_of(graph, weights));
  return bulk;
}

}  // namespace potluck
