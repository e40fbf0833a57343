// amend and extend: the same order, with other flags.
#include "base/json.h"
#include "cli/output.h"
#include "cli/site_options.h"
#include "client/upload.h"
#include "data/more_data.h"

namespace potluck {
namespace {

template <class T>
std::optional<T> if_given(auto value) {
  return value > 0 ? std::optional(static_cast<T>(value)) : std::nullopt;
}

class Amend final : public Command {
 public:
  explicit Amend(bool extends) : extends_(extends) {}

  std::vector<Option> options() override {
    if (extends_) {
      return order_.with(
          {{.name = "--rounds", .into = &rounds_, .help = "The new goal, in all", .range = {1, limits::rounds}},
           {.name = "--tokens",
            .into = &tokens_,
            .help = "The same in tokens, conversations, images or rows",
            .range = {1, 1e15}},
           {.name = "--loss",
            .into = &loss_,
            .help = "The held-out loss at which to stop sooner",
            .range = {1e-9, 100}},
           {.name = "--accuracy", .into = &accuracy_, .help = "The same for accuracy", .range = {1e-9, 1}}});
    }
    return order_.with(
        {{.name = "--learning-rate", .into = &learning_rate_, .help = "The schedule's peak", .range = {1e-9, 100}},
         {.name = "--batch", .into = &batch_, .help = "Samples in a step", .range = {1, 65'536}},
         {.name = "--traffic", .into = &traffic_, .help = "The preset for codecs", .choices = enum_choices<Traffic>()},
         {.name = "--data", .into = &data_.train, .help = "More files, folders or globs to train on"},
         {.name = "--column", .into = &data_.column, .help = "Their column that holds the text"},
         {.name = "--title", .into = &page_.title, .help = "The page's heading", .never_empty = true},
         {.name = "--summary", .into = &page_.summary, .help = "A sentence beneath it", .never_empty = true},
         {.name = "--story", .into = &page_.story, .help = "A Markdown file", .never_empty = true},
         {.name = "--picture", .into = &page_.picture, .help = "A PNG or JPEG file", .never_empty = true}});
  }

  Result<> run(const std::stop_token& stop) override { return from_hub(amend_all(stop)); }

 private:
  AmendmentWish wish() const {
    return {.learning_rate = if_given<double>(learning_rate_),
            .batch = if_given<std::uint32_t>(batch_),
            .traffic = traffic_.empty() ? std::nullopt : std::optional(chosen_enum<Traffic>(traffic_)),
            .rounds = if_given<std::uint64_t>(rounds_),
            .tokens = if_given<std::uint64_t>(tokens_),
            .loss = if_given<double>(loss_),
            .accuracy = if_given<double>(accuracy_)};
  }

  Result<> amend_all(const std::stop_token& stop) const {
    const bool training = !data_.train.empty() || json_of(wish()) != json_of(AmendmentWish());
    const bool page = json_of(page_) != json_of(PageFiles());
    if (!training && !page) return fail(Cause::input, "say what to change. Add --help to see what can.");
    auto content = TRY(read_page(page_, {}));
    if (!page_.story.empty() && content.story.text.empty()) {
      return fail(Cause::input, "{} is empty. To erase the story, give a file with a blank line.", page_.story);
    }
    auto visit = TRY(Visit::begin(order_, stop));
    if (training) TRY(amend_training(visit, stop));
    if (!page) return {};
    const auto view = TRY(visit.call("GET", ""));
    const auto before = TRY(record_of<Story>(view.contains("story") ? view["story"] : Json(), "the page's story"));
    if (page_.title.empty()) content.story.title = before.title;
    if (page_.summary.empty()) content.story.summary = before.summary;
    if (page_.story.empty()) content.story.text = before.text;
    TRY(put_page(visit.site, visit.campaign.id, content));
    print_line("The page is changed.");
    return {};
  }

  Result<> amend_training(Visit& visit, const std::stop_token& stop) const {
    const auto& campaign = visit.campaign;
    const BundleFile bundle(TRY(find_home()));
    const auto amended = TRY(write_amendment_bundle(bundle.path, campaign, [&](BlobSink& sink) -> Result<Manifest> {
      auto manifest = campaign.manifest;
      if (!data_.train.empty())
        manifest.data = TRY(add_data(manifest, visit.signer.remote, data_, sink, preparing_options(stop)));
      return amended_by(std::move(manifest), wish());
    }));
    const auto hash = hash_of(bytes_of(amended.manifest_text));
    const auto draft = TRY(open_draft(visit.site, hash, campaign.id));
    TRY(bundle.upload(visit.site, draft));
    TRY(launch_draft(visit.site, draft, {}));
    TRY(visit.signer.send({.action = Action::amend, .manifest = hash, .revision = amended.revision.number}));
    print_line(format_text(
        "Once this round and its audits are over, the campaign changes {}.\nNo heal can reach the rounds before that.",
        say_changes(campaign.manifest, amended.manifest)));
    if (visit.signer.remote.status().value_or(Status()).diverged)
      print_line("It has diverged, so that waits until you run `potluck heal`.");
    return {};
  }

  bool extends_;
  OrderOptions order_;
  double learning_rate_ = 0;
  std::uint64_t batch_ = 0;
  std::string traffic_;
  DataFiles data_;
  PageFiles page_;
  std::uint64_t rounds_ = 0;
  std::uint64_t tokens_ = 0;
  double loss_ = 0;
  double accuracy_ = 0;
};

}  // namespace

std::unique_ptr<Command> amend_command() { return std::make_unique<Amend>(false); }
std::unique_ptr<Command> extend_command() { return std::make_unique<Amend>(true); }

}  // namespace potluck
