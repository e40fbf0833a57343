#include <iostream>

#include "base/text.h"
#include "cli/plan_file.h"
#include "cli/plan_report.h"
#include "cli/shared_options.h"
#include "client/remote.h"
#include "mesh/plan_json.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

constexpr std::uint64_t resnet50_parameters = 25'557'032;
constexpr std::uint64_t slice_bytes = limits::MiB;
constexpr std::uint64_t most_slices = 1'000'000;
constexpr std::uint64_t most_reply_bytes = 1000 * Averaging::most_peers;

Result<Averaging> fetch_averaging(const Link& link, const std::stop_token& stop) {
  const auto reply = TRY(Remote(link, stop).get_plain(routes::plan, most_reply_bytes));
  if (reply.status == 200) return parse_averaging(text_of(reply.body));
  if (reply.status == 401) return fail(Cause::failed, "the campaign is private, so its hub shows no plan.");
  const auto reason = printable(shortened(trimmed(text_of(reply.body)), limits::note_bytes));
  if (reply.status == 404 && reply.header("content-type").starts_with("text/plain") && !reason.empty()) {
    return fail(Cause::failed, "the hub at {} has no plan. {}", link.host, reason);
  }
  return fail(Cause::unreachable, "{} has no plan at that link: it answers with HTTP status {}.", link.host,
              reply.status);
}

class PlanCommand final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "SOURCE",
         .into = &source_.link,
         .help = "A campaign's link, or a CSV file with the columns name, speed, up and down (in Mbit/s)",
         .required = true},
        {.name = "--parameters",
         .into = &parameters_,
         .help = "The vector's length, at 4 bytes each. By default the campaign's, or for a file ResNet-50's",
         .range = {1, 1e14}},
        {.name = "--contribution-bytes",
         .into = &contribution_bytes_,
         .help = "What each sender uploads, if not that",
         .range = {1, 1e15}},
        {.name = "--result-bytes",
         .into = &result_bytes_,
         .help = "The size of the mean, or of a sum, if not that",
         .range = {1, 1e15}},
        {.name = "--slices",
         .into = &slices_,
         .help = "How many the vector has, if not one for each MiB",
         .range = {1, most_slices}},
        {.name = "--samples",
         .into = &samples_,
         .help = "In a round, to choose who computes. With 0, the default for a file, all who can do",
         .range = {0, 1e18}},
        {.name = "--group-size",
         .into = &group_size_,
         .help = "The most senders in a group. By default the campaign's, or for a file 32",
         .range = {2, Averaging::most_peers}},
        {.name = "--scheme",
         .into = &scheme_,
         .help = "How to share the vector out",
         .choices = enum_choices<Scheme>()},
        {.name = "--all", .into = &everyone_, .help = "List every peer of a large crowd"},
        {.name = "--json", .into = &json_, .help = "Print one JSON object"}};
    source_.proxy.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto averaging = with_options(TRY(read_source(stop)));
    const auto chosen = chosen_enum<Scheme>(scheme_);
    const auto review = TRY(review_plan(averaging, chosen));
    std::vector<PlanReview> others;
    for (const auto scheme : {Scheme::adaptive, Scheme::all_reduce, Scheme::parameter_server}) {
      if (scheme != chosen) others.push_back(TRY(review_plan(averaging, scheme)));
    }
    if (json_) {
      std::cout << print_plan_json(averaging, review, others) << '\n';
    } else {
      print_plan(averaging, review, others, everyone_);
    }
    return {};
  }

 private:
  static void set_length(Averaging& averaging, std::uint64_t parameters) {
    const auto bytes = parameters * sizeof(float);
    averaging.contribution_bytes = averaging.result_bytes = static_cast<double>(bytes);
    averaging.slices = static_cast<std::uint32_t>(std::min((bytes + slice_bytes - 1) / slice_bytes, most_slices));
  }

  Result<Averaging> read_source(const std::stop_token& stop) const {
    const auto& text = source_.link;
    std::error_code unseen;
    if ((text.contains("://") || text.contains(routes::campaigns)) && !fs::exists(text, unseen)) {
      return fetch_averaging(TRY(source_.parse()), stop);
    }
    Averaging averaging{.peers = TRY(read_peers(text))};
    set_length(averaging, resnet50_parameters);
    return averaging;
  }

  Averaging with_options(Averaging averaging) const {
    if (parameters_ > 0) set_length(averaging, parameters_);
    if (contribution_bytes_ > 0) averaging.contribution_bytes = static_cast<double>(contribution_bytes_);
    if (result_bytes_ > 0) averaging.result_bytes = static_cast<double>(result_bytes_);
    if (slices_ > 0) averaging.slices = static_cast<std::uint32_t>(slices_);
    if (samples_ >= 0) averaging.samples = samples_;
    if (group_size_ > 0) averaging.group_size = static_cast<std::uint32_t>(group_size_);
    return averaging;
  }

  LinkOptions source_;
  // Each of these is out of its range until it is given.
  std::uint64_t parameters_ = 0;
  std::uint64_t contribution_bytes_ = 0;
  std::uint64_t result_bytes_ = 0;
  std::uint64_t slices_ = 0;
  std::uint64_t group_size_ = 0;
  double samples_ = -1;

  std::string scheme_ = "adaptive";
  bool everyone_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> plan_command() { return std::make_unique<PlanCommand>(); }

}  // namespace potluck
