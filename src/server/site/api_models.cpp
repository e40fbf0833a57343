// What the model does: its answers over time, its releases, and visitors' own questions.
#include "base/csv_cell.h"
#include "base/text.h"
#include "base/wording.h"
#include "image/encode.h"
#include "server/site/archive.h"
#include "server/site/handlers.h"
#include "server/site/site.h"
#include "server/site/views.h"
#include "unit/evaluate.h"

namespace potluck {
namespace {

constexpr std::uint64_t most_frames = 50;
constexpr std::size_t header_bytes = 16 * limits::KiB;

// Reading a tokenizer and a shard takes a while, so this is done once, off the server's thread.
Outcome with_showcase(Call& call, std::move_only_function<Outcome(const Showcase&, const CampaignFolder&)> use) {
  return call.offload(call.site.reading,
                      [folder = call.tenant->shell->folder(), kept = call.tenant->showcase,
                       use = std::move(use)](const std::stop_token&) mutable -> Outcome {
                        auto& showcase = *kept;
                        if (showcase) return use(*showcase, *folder);
                        auto blobs = folder->blobs();
                        const auto& manifest = folder->founding.manifest;
                        const auto tokenizer = TRY(tokenizer_of(manifest, blobs));
                        return use(showcase.emplace(TRY(Showcase::load(manifest, blobs, tokenizer))), *folder);
                      });
}

Result<Json> frames_of(const CampaignFolder& folder) {
  auto chronicle = TRY(Chronicle::open(folder.chronicle_path(), Database::Mode::read));
  auto ledger = TRY(LedgerDb::open(folder.ledger_path(), Database::Mode::read));
  auto frames = Json::array();
  for (const auto points = TRY(chronicle.evaluations(most_frames)); const auto& point : points) {
    const auto text = TRY(ledger.details(point.entry));
    auto evaluation = TRY(parse_record<Evaluation>(text, "an evaluation"));
    evaluation.sample = printable_lines(evaluation.sample);
    for (auto& guess : evaluation.guesses) guess.text = printable_lines(guess.text);
    frames.push_back(json_of(evaluation));
  }
  return frames;
}

// The first line of a table that the model can read.
std::string header_of(const Encoding& encoding) {
  std::string header;
  for (const auto& column : encoding.columns) {
    if (encoding.header && header.size() < header_bytes) header += (header.empty() ? "" : ",") + csv_cell(column.name);
  }
  return header;
}

HttpResponse releases_withheld(const Manifest& manifest) {
  return refusal(
      403, format_text("this campaign's releases are for volunteers with a credit of {}. Sign in with such a key.",
                       say_count(manifest.releases.credit, manifest.counted())));
}

std::optional<std::string_view> without_experts(const Tenant& tenant, const Release& release) {
  if (tenant.shell->awaits_hosts()) return "hosts are saving their experts' last steps. Try again soon.";
  if (!tenant.campaign().graph.model.hosted || release.weights == tenant.hub().chain().head().weights) return {};
  return "the hosted experts have moved on from that release.";
}

}  // namespace

Outcome get_showcase(Call& call) {
  return with_showcase(call, [](const Showcase& showcase, const CampaignFolder& folder) -> Outcome {
    const auto& manifest = folder.campaign.manifest;
    auto examples = Json::array();
    for (const auto& each : showcase.examples) {
      examples.push_back({{"text", printable_lines(each.text)},
                          {"image", !each.levels.empty()},
                          {"truth", printable(each.truth)},
                          {"question", printable_lines(each.question)}});
    }
    const auto frames = TRY(frames_of(folder));
    return json_response({{"prompt", manifest.policy.prompt},
                          {"prompts", manifest.policy.prompts},
                          {"examples", examples},
                          {"header", header_of(manifest.data.encoding)},
                          {"frames", frames}});
  });
}

Outcome get_example(Call& call) {
  return with_showcase(
      call,
      [index = parse_count(call.names.front())](const Showcase& showcase, const CampaignFolder& folder) -> Outcome {
        const auto& image = folder.campaign.manifest.data.encoding.image;
        if (!image || !index || *index >= showcase.examples.size() || showcase.examples[*index].levels.empty())
          return no_such("image");
        auto png = TRY(encode_png(showcase.examples[*index].levels, {image->side, image->channels}));
        return HttpResponse{.content_type = "image/png",
                            .body = std::move(png),
                            .headers = {{"Cache-Control", "private, max-age=86400"}}};
      });
}

Outcome get_releases(Call& call) {
  auto& chronicle = call.tenant->chronicler->reader();
  auto releases = Json::array();
  for (const auto& release : call.tenant->hub().releases()) {
    const auto evaluation = TRY(chronicle.evaluation_at(release.round)).value_or(EvaluationPoint());
    const bool tainted = TRY(chronicle.is_tainted(release));
    // After a heal, the round's figures are those of other weights.
    releases.emplace_back(json_of(release))
        .update({{"loss", tainted ? Json() : json_of(evaluation.loss)},
                 {"accuracy", tainted ? Json() : json_of(evaluation.accuracy)},
                 {"tainted", tainted}});
  }
  return json_response({{"releases", releases}, {"bytes", sizeof(float) * call.tenant->campaign().graph.size()}});
}

Outcome get_archive(Call& call) {
  const auto& tenant = *call.tenant;
  const auto& releases = tenant.hub().releases();
  const auto release = std::ranges::find(releases, parse_count(call.names.front()), &Release::number);
  if (release == releases.end()) return no_such("release, or no longer keeps it");
  if (!call.visitor.has_earned_releases(tenant)) return releases_withheld(tenant.campaign().manifest);
  if (const auto refused = without_experts(tenant, *release)) return refusal(409, *refused);
  if (call.sealed) return refusal(400, "an archive cannot be sealed. Use `potluck export`.");
  if (!call.site.exports.take(call.visitor.address)) return too_many();
  return call.offload(
      call.site.packing,
      [folder = tenant.shell->folder(), wanted = *release,
       oldest = releases.front().number](const std::stop_token&) -> Outcome {
        auto archive = TRY(archive_of(*folder, wanted, oldest));
        return HttpResponse{
            .content_type = "application/x-tar",
            .file = std::move(archive),
            .headers = {{"Cache-Control", "no-store"},
                        {"Content-Disposition",
                         format_text("attachment; filename=\"{}.tar\"", archive_name(folder->campaign.id, wanted))}}};
      });
}

Outcome post_try(Call& call) {
  const auto release = call.tenant->hub().chain().release();
  if (release.number == 0) return refusal(409, "the campaign has no release yet.");
  if (const auto refused = without_experts(*call.tenant, release)) return refusal(409, *refused);
  if (!call.tenant->shell->engine_room())
    return refusal(409, "this hub has no room to run the model. Download the release, and run it yourself.");
  if (!call.site.tries.take(call.visitor.address)) return too_many();
  auto& trials = call.site.trials;
  return call.offload(trials.use_queue(clock_now()),
                      [&trials, release, folder = call.tenant->shell->folder(),
                       input = std::move(call.request.body)](const std::stop_token& stop) -> Outcome {
                        auto guesses = TRY(trials.run(folder, release, input, stop));
                        for (auto& guess : guesses) guess.text = printable_lines(guess.text);
                        return json_response({{"release", release.number}, {"guesses", json_of(guesses)}});
                      });
}

}  // namespace potluck
