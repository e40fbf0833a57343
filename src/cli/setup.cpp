#include "cli/setup.h"

#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"
#include "cli/progress.h"
#include "privacy/accountant.h"
#include "server/page.h"
#include "unit/evaluate.h"
#include "unit/fit_budgets.h"

namespace potluck {

PrepareOptions preparing_options(const std::stop_token& stop) {
  const auto home = find_home();
  const auto cache = home ? home->cache : fs::temp_directory_path() / format_text("potluck-{}", ::getuid());
  return {.cache = cache,
          .stop = stop,
          .progress = [shown = std::make_shared<StageProgress>()](std::string_view stage, double share) {
            shown->show(stage, share);
          }};
}

Result<> check_openness(const CampaignFile& file, const Manifest& manifest) {
  if (manifest.trust.admission != Admission::open || manifest.trust.audit_rate == 0 || manifest.audits()) return {};
  if (manifest.data.is_own()) {
    return file.blame("trust.admission",
                      "nobody can audit a script's work. Set `admission = \"invite\"` or `audit_rate = 0`.");
  }
  return file.blame("training.upload",
                    "this codec keeps a memory between units, so nobody can audit them. Choose another, or under "
                    "[trust] set `admission = \"invite\"` or `audit_rate = 0`.");
}

Result<PageContent> read_page(const PageFiles& page, const fs::path& folder) {
  PageContent content{.story = {.title = page.title, .summary = page.summary}};
  // UTF-16 takes twice the bytes.
  if (!page.story.empty()) content.story.text = TRY(read_text(folder / page.story, 4 * Story::text_bytes));
  if (content.story.text.size() > Story::text_bytes) {
    return fail(Cause::input, "{} is over the limit of {}.", page.story, say_bytes(Story::text_bytes));
  }
  if (page.picture.empty()) return content;
  content.picture = TRY(read_file(folder / page.picture, Story::picture_bytes));
  TRY(picture_type(content.picture));
  return content;
}

Result<PageContent> read_page(const CampaignFile& file) {
  auto content = read_page(file.page, file.folder());
  return content ? std::move(content) : file.blame("page.", content.error().message);
}

Result<Setup> set_up(CampaignFile file, const std::stop_token& stop, const std::string& proxy) {
  std::optional<ModelFolder> base;
  if (!file.from.empty()) {
    base = TRY(open_base(file, stop, proxy));
    file = TRY(file.over(base->graph.model, base->origin));
  }
  TRY(fit_privacy(file));
  auto data = TRY(prepare_data(file, base ? &base->reading : nullptr, preparing_options(stop)));
  auto manifest = TRY(fit_budgets(file, TRY(file.to_manifest(data.spec))));
  if (const auto derived = say_derived(file, manifest); !derived.empty()) log_info("to fit the budgets, " + derived);
  if (const auto fitting = base ? base->check_base_of(build_graph(manifest.model)) : Result<>(); !fitting) {
    return file.blame("model.from", fitting.error().message);
  }
  auto tokenizer = TRY(tokenizer_of(manifest, *data.blobs));
  if (const auto spelt = check_prompt(manifest, tokenizer); !spelt)
    return file.blame("policy.prompt", spelt.error().message);
  return Setup{.base = std::move(base),
               .data = std::move(data),
               .tokenizer = std::move(tokenizer),
               .manifest = std::move(manifest)};
}

}  // namespace potluck
