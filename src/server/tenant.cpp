#include "server/tenant.h"

#include "base/json.h"
#include "base/wording.h"

namespace potluck {
namespace {

constexpr Duration watch_time = std::chrono::seconds(1);
constexpr double stalled_rounds = 4;  // a campaign whose rounds are long by design has not stalled before so many

Result<Tenancy> read_tenancy(const fs::path& folder) {
  const auto path = folder / "tenancy.json";
  if (!path_exists(path)) return Tenancy();
  const auto text = TRY(read_file(path, limits::message_bytes));
  return parse_record<Tenancy>(text_of(text), path.string());
}

// By their events' names.
std::map<std::string, std::string> find_troubles(Tenant& tenant, const HostOptions& options, Time now) {
  const auto status = tenant.hub().status();
  auto& seen = tenant.seen;
  if (std::exchange(seen.round, status.round) != status.round || status.state != State::running) seen.progress = now;
  std::map<std::string, std::string> troubles;
  const auto usual = std::max(status.round_seconds.value_or(0), tenant.campaign().manifest.training.round_seconds);
  if (const auto idle = seconds_of(now - seen.progress);
      idle > std::max(seconds_of(options.alerts.stall), stalled_rounds * usual)) {
    troubles["stall"] = format_text("No round has ended for {}, with {} here", say_seconds(idle),
                                    say_count(status.volunteers, "volunteer"));
  }
  if (status.diverged) troubles["divergence"] = "Training has diverged, and is paused";
  if (tenant.is_over_quota(options)) troubles["low_disk"] = "It is over its quota of disk, and is paused";
  if (tenant.tenancy.approval == Approval::awaited) troubles["approval"] = "It waits for your approval";
  return troubles;
}

}  // namespace

Result<> Tenancy::save(const fs::path& folder) const {
  return write_file(folder / "tenancy.json", bytes_of(print_record(*this)));
}

Result<std::unique_ptr<Tenant>> Tenant::open(HttpServer& server, const fs::path& path, const ShellOptions& options) {
  auto shell = TRY(CampaignShell::open(server, path, options));
  remove_quietly(shell->folder()->archives_path());
  auto chronicler = TRY(Chronicler::open(shell->folder(), shell->hub().chain().length()));
  const auto tenancy = TRY(read_tenancy(path));
  return std::make_unique<Tenant>(std::move(shell), std::move(chronicler), TRY(Page::open(path)), tenancy,
                                  tenancy.starter ? folder_bytes(path) : 0);
}

bool Tenant::is_listed() const {
  return campaign().manifest.trust.visibility == Visibility::listed && tenancy.approval == Approval::approved;
}

void Tenant::settle(const HostOptions& options) const {
  const auto wanted = campaign().manifest.policy.pledged_hours;
  std::optional<std::string> reason;
  if (tenancy.approval != Approval::approved) {
    reason = "the hub's operator to approve it";
  } else if (is_over_quota(options)) {
    reason = format_text("more room: it is over its quota of {} on this hub", say_bytes(options.quotas.disk_bytes));
  } else if (hub().chain().round() == RoundIndex() && page.pledged() < wanted * (1 - 1e-9)) {
    reason = format_text("pledges: it starts once {:g} GPU-hours are pledged, and {:.4g} are", wanted, page.pledged());
  }
  hub().hold_for(std::move(reason));
  shell->set_full(is_over_quota(options));
  shell->withhold_blobs(tenancy.approval == Approval::approved ? nullptr : &options.operators);
}

std::vector<Alert> Tenant::advance(const HostOptions& options, Time now) {
  settle(options);
  shell->handle_tick();
  std::vector<Alert> alerts;
  for (auto& event : chronicler->advance(hub().chain().length(), now)) {
    constexpr auto reported = std::to_array<std::string_view>({"ban", "divergence", "release", "end"});
    if (std::ranges::contains(reported, event.kind))
      alerts.push_back({.event = std::move(event.kind), .text = std::move(event.text)});
  }
  if (now < seen.at + watch_time) return alerts;
  seen.at = now;
  const auto before = std::exchange(seen.troubles, {});
  for (auto& [event, text] : find_troubles(*this, options, now)) {
    seen.troubles.insert(event);
    if (!before.contains(event)) alerts.push_back({.event = event, .text = std::move(text)});
  }
  return alerts;
}

}  // namespace potluck
