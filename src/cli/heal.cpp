#include "trust/heal.h"

#include "base/log.h"
#include "base/text.h"
#include "base/threads.h"
#include "cli/order_options.h"
#include "cli/output.h"

namespace potluck {
namespace {

constexpr Duration report_poll_time{500};

Result<> read_rounds(std::string_view text, HealWish& wish) {
  const auto dots = text.find("..");
  wish.first_round = parse_count(text.substr(0, dots));
  wish.last_round = dots == std::string_view::npos ? wish.first_round : parse_count(text.substr(dots + 2));
  if (wish.first_round >= 1 && wish.last_round >= wish.first_round && wish.last_round <= limits::rounds) return {};
  return fail(Cause::input, "--rounds must be one round or a range, such as 6..11, counted from 1, not `{}`.",
              shortened(text, 100));
}

void print_comparison(const HealReport& report) {
  const auto say = [](std::optional<double> loss) { return loss ? format_text("{:.4f}", *loss) : "-"; };
  if (!report.candidates.empty()) print_line(format_text("  {:<14}{:>14}{:>14}", "", "held-out loss", "probes' loss"));
  for (const auto& [share, loss, probe_loss] : report.candidates) {
    auto label = share ? format_text("remove {:.0f}%", 100 * *share) : "roll back";
    if (share == 0) label = "as it is";
    const bool chosen = report.chosen && report.chosen->share == share;
    print_line(format_text("  {:<14}{:>14}{:>14}{}", label, say(loss), say(probe_loss), chosen ? "  chosen" : ""));
  }
  print_line(describe(report));
  if (report.chosen && report.chosen->share > 0 && report.chosen->share < 1 && !report.candidates.empty()) {
    print_line("To remove all of it, whatever that does to the loss, add --share 1.");
  }
  if (report.out_of_reach > 0 && report.first_round > 0) {
    print_line(format_text("Rounds up to {} are pruned, and any such work in them stays.", report.out_of_reach));
  }
}

Result<HealReport> await_report(Remote& remote, const BlobHash& id, const std::stop_token& stop) {
  for (bool told = false;; sleep_for(report_poll_time, stop)) {
    const auto heals = TRY(remote.status()).trust.heals;
    const auto report = std::ranges::find(heals, id, &HealReport::id);
    if (report == heals.end()) return fail(Cause::failed, "the hub restarted before it was done. Run this again.");
    if (report->done) return *report;
    if (!std::exchange(told, true)) log_info("the hub is at work on it, and goes on if you press Ctrl-C");
  }
}

class HealCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return order_.with(
        {{.name = "--volunteer", .into = &volunteer_, .help = "Take out this key's work", .never_empty = true},
         {.name = "--rounds",
          .into = &rounds_,
          .help = "Take out the work in these rounds, such as 6..11",
          .never_empty = true},
         {.name = "--shard",
          .into = &shard_,
          .help = "Take out the work on the shard with this hash",
          .never_empty = true},
         {.name = "--probe", .into = &probes_, .help = "A text that a healthy model finds likely; may be repeated"},
         {.name = "--share",
          .into = &share_,
          .help = "Remove this much of it, without a comparison",
          .range = {0.01, 1}},
         {.name = "--dry-run", .into = &dry_run_, .help = "Show the comparison, and change nothing"},
         {.name = "--undo", .into = &undo_, .help = "Put back what the latest heal took out"}});
  }

  Result<> run(const std::stop_token& stop) override { return from_hub(heal(stop)); }

 private:
  Result<HealWish> read_wish() const {
    const bool names = !volunteer_.empty() || !rounds_.empty() || !shard_.empty();
    if (undo_ && (names || dry_run_ || share_ > 0)) return fail(Cause::input, "--undo goes by itself.");
    if (!undo_ && !names) return fail(Cause::input, "say what to take out, with --volunteer, --rounds or --shard.");
    HealWish wish{.shard = BlobHash::parse(shard_), .dry_run = dry_run_};
    if (!shard_.empty() && !wish.shard) {
      return fail(Cause::input, "--shard takes 64 hexadecimal digits, as the manifest lists them under `data.train`.");
    }
    if (!rounds_.empty()) TRY(read_rounds(rounds_, wish));
    if (share_ > 0) wish.share = share_;
    for (const auto& probe : probes_) {
      wish.probes.push_back(well_formed(probe));
      if (wish.probes.size() <= TrustPolicy::most_probes && wish.probes.back().size() <= TrustPolicy::probe_bytes)
        continue;
      return fail(Cause::input, "the limit is {} probes of {} bytes each.", TrustPolicy::most_probes,
                  TrustPolicy::probe_bytes);
    }
    return wish;
  }

  Result<> heal(const std::stop_token& stop) const {
    auto wish = TRY(read_wish());
    auto signer = TRY(order_.connect(stop));
    if (!volunteer_.empty()) wish.volunteer = TRY(signer.find_key(volunteer_));
    const auto id =
        TRY(signer.send(undo_ ? Order{.action = Action::undo} : Order{.action = Action::heal, .heal = wish}));
    const auto report = TRY(await_report(signer.remote, id, stop));
    if (report.problem) return fail(Cause::failed, "{}.", describe(report));
    print_comparison(report);
    return {};
  }

  OrderOptions order_;
  std::string volunteer_;
  std::string rounds_;
  std::string shard_;
  std::vector<std::string> probes_;
  double share_ = 0;
  bool dry_run_ = false;
  bool undo_ = false;
};

}  // namespace

std::unique_ptr<Command> heal_command() { return std::make_unique<HealCommand>(); }

}  // namespace potluck
