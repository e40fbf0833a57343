#include "cli/join_display.h"

#include <algorithm>

#include "base/footer.h"
#include "base/log.h"
#include "base/threads.h"
#include "base/wording.h"
#include "cli/output.h"
#include "net/meter.h"

namespace potluck {
namespace {

constexpr std::size_t unit_bar_width = 20;

// Somebody who watches wants to see their first credit soon.
constexpr Duration first_credit_time = std::chrono::seconds(2);

std::string say_worker(const WorkerState::View& worker, bool named) {
  if (worker.pause) return "paused: " + *worker.pause;
  if (!worker.campaign) return "idle";
  const auto whose = named ? " for " + *worker.campaign : "";
  if (worker.steps == 0 || !worker.computing) return (worker.computing ? "starting a unit" : "between units") + whose;
  return format_text("[{:<{}}] step {} of {} in this unit{}",
                     std::string(unit_bar_width * worker.step / worker.steps, '='), unit_bar_width, worker.step + 1,
                     worker.steps, whose);
}

std::string footer_row(std::string_view label, std::string_view value) {
  return format_text("  {:<12.12} {}", label, value);
}

}  // namespace

JoinDisplay::JoinDisplay(const GuestSettings& settings, const std::list<WorkerState>& workers,
                         const std::list<Commitment>& commitments, const Lookout& lookout)
    : settings_(settings),
      workers_(workers),
      commitments_(commitments),
      lookout_(lookout),
      live_(can_show_footer()),
      follower_([this](const std::stop_token& stop) { follow_credit(stop); }) {}

JoinDisplay::~JoinDisplay() { show_footer({}); }

void JoinDisplay::follow_credit(const std::stop_token& stop) {
  std::map<const Commitment*, std::pair<std::uint64_t, std::uint64_t>> asked_at;  // a round, and the units by then
  auto wait = live_ ? Duration(0) : settings_.report_time;
  for (sleep_for(wait, stop); !stop.stop_requested(); sleep_for(wait, stop)) {
    wait = live_ ? std::min(2 * wait + first_credit_time, settings_.report_time) : settings_.report_time;
    const bool paused = std::ranges::all_of(workers_, [](const auto& each) { return each.view().pause.has_value(); });
    for (const auto& commitment : commitments_) {
      const auto terms = commitment.terms();
      const std::pair point{commitment.earnings().round.load(), commitment.earnings().units.load()};
      if (paused || !terms || commitment.is_over() ||
          (asked_at.contains(&commitment) && asked_at[&commitment] == point))
        continue;
      const auto credit = fetch_own_credit(terms->link, stop);
      if (!credit) continue;
      asked_at[&commitment] = point;
      const std::scoped_lock lock(mutex_);
      credit_[&commitment] = *credit;
    }
    report_due_ = true;
  }
}

std::string JoinDisplay::say_campaign(const Commitment& commitment) const {
  const auto terms = commitment.terms();
  if (!terms) return "not reached yet";
  const auto& earnings = commitment.earnings();
  auto text = say_count(earnings.round, "round") + " done";
  if (const auto loss = earnings.loss.load()) text += format_text(", loss {:.3f}", *loss);
  const std::scoped_lock lock(mutex_);
  const auto found = credit_.find(&commitment);
  if (found == credit_.end()) return text;
  const auto& [tokens, rank] = found->second;
  text += "; your credit " + say_count(tokens, terms->campaign.manifest.counted());
  return rank ? format_text("{}, rank {}", text, say_count(*rank)) : text;
}

std::string JoinDisplay::say_traffic() const {
  const auto cap = settings_.rules.monthly_bytes;
  return format_text("{} up, {} down; {}{} this month", say_bytes(process_meter().sent()),
                     say_bytes(process_meter().received()), say_bytes(lookout_.month_bytes()),
                     cap ? " of " + say_bytes(*cap) : "");
}

std::string JoinDisplay::say_energy() const {
  const auto watt_hours = lookout_.energy().watt_hours();
  if (watt_hours <= 0) return "none yet";
  std::uint64_t tokens = 0;
  std::string counted;
  for (const auto& commitment : commitments_) {
    const auto terms = commitment.terms();
    if (!terms) continue;
    tokens += commitment.earnings().tokens;
    const auto own = terms->campaign.manifest.counted();
    counted = counted.empty() || counted == own ? own : "item";
  }
  return format_text("{:.{}f} Wh ({}), {} for each Wh", watt_hours, watt_hours < 10 ? 3 : 0,
                     lookout_.energy().is_estimated() ? "estimated" : "measured",
                     say_count(static_cast<std::uint64_t>(static_cast<double>(tokens) / watt_hours), counted));
}

void JoinDisplay::refresh() {
  if (!live_ && !report_due_.exchange(false)) return;
  std::vector<std::pair<std::string, std::string>> rows;
  rows.reserve(workers_.size() + commitments_.size() + 2);
  for (const auto& worker : workers_) {
    const auto view = worker.view();
    rows.emplace_back(view.device, say_worker(view, commitments_.size() > 1));
  }
  for (const auto& commitment : commitments_) {
    if (!commitment.is_over()) rows.emplace_back(commitment.name(), say_campaign(commitment));
  }
  rows.emplace_back("traffic", say_traffic());
  rows.emplace_back("energy", say_energy());
  std::vector<std::string> lines;
  lines.reserve(rows.size());
  for (const auto& [label, value] : rows) {
    if (!live_) log_info(format_text("{}: {}", label, value));
    lines.push_back(footer_row(label, value));
  }
  if (live_) show_footer(std::move(lines));
}

void JoinDisplay::print_totals() const {
  show_footer({});
  print_line("This run took");
  print_row("traffic", say_traffic());
  print_row("energy", say_energy());
}

}  // namespace potluck
