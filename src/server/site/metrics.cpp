// What monitors read: figures for Prometheus, and a health check.
#include <ranges>

#include "base/text.h"
#include "server/site/site.h"
#include "server/site/views.h"

namespace potluck {
namespace {

struct Gauged {
  const Tenant& tenant;
  Status status;
};

struct Metric {
  std::string_view name;
  std::string_view help;
  std::optional<double> (*read)(const Gauged&);
};

std::optional<double> number(std::uint64_t count) { return static_cast<double>(count); }

constexpr auto campaign_metrics = std::to_array<Metric>({
    {"running", "1 while the campaign runs.",
     [](const Gauged& of) { return number(of.status.state == State::running ? 1 : 0); }},
    {"rounds_total", "Rounds done.", [](const Gauged& of) { return number(of.status.round.value); }},
    {"tokens_total", "Tokens, conversations, images or rows trained on.",
     [](const Gauged& of) { return number(of.status.tokens); }},
    {"progress_ratio", "The share of the goal that is done.",
     [](const Gauged& of) { return std::optional(progress_of(of.tenant, of.status)); }},
    {"volunteers", "Machines here now.", [](const Gauged& of) { return number(of.status.volunteers); }},
    {"gpus", "GPUs among them.", [](const Gauged& of) { return number(of.status.gpus); }},
    {"loss", "The latest held-out loss.", [](const Gauged& of) { return of.status.loss; }},
    {"accuracy_ratio", "The latest held-out accuracy.", [](const Gauged& of) { return of.status.accuracy; }},
    {"round_seconds", "How long rounds have lately taken.", [](const Gauged& of) { return of.status.round_seconds; }},
    {"received_bytes_total", "From volunteers.", [](const Gauged& of) { return number(of.status.traffic.up); }},
    {"sent_bytes_total", "To volunteers.",
     [](const Gauged& of) { return number(of.status.traffic.down + of.status.traffic.one_time); }},
    {"audits_passed_total", "Audits that agreed.", [](const Gauged& of) { return number(of.status.trust.passed); }},
    {"audits_failed_total", "Audits that did not.", [](const Gauged& of) { return number(of.status.trust.failed); }},
    {"audits_queued", "Audits that wait.", [](const Gauged& of) { return number(of.status.trust.queued); }},
    {"banned_keys", "Keys that are banned.", [](const Gauged& of) { return number(of.status.trust.banned); }},
    {"releases_total", "Releases made.",
     [](const Gauged& of) { return number(of.tenant.hub().chain().release().number); }},
});

std::string heading(std::string_view name, std::string_view help) {
  return format_text("# HELP potluck_{0} {1}\n# TYPE potluck_{0} {2}\n", name, help,
                     name.ends_with("_total") ? "counter" : "gauge");
}

std::string label_value(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) safe += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return safe;
}

}  // namespace

// Anyone may read them, so a campaign that is not listed counts only in the hub's own figures.
HttpResponse metrics_of(const Host& host, const Site& site) {
  std::string text;
  const auto add = [&](std::string_view name, std::string_view help, std::uint64_t value) {
    text += format_text("{}potluck_{} {}\n", heading(name, help), name, value);
  };
  add("campaigns", "Campaigns that are open.", host.tenants().size());
  add("broken_campaigns", "Campaigns that could not be opened.", host.count_broken());
  add("disk_free_bytes", "Room on the hub's disk.", host.free_disk_bytes());
  add("event_streams", "Visitors who watch live.", site.streams.size());
  std::vector<Gauged> campaigns;
  for (const auto& tenant : std::views::values(host.tenants())) {
    if (tenant->is_listed()) campaigns.push_back({*tenant, tenant->hub().status()});
  }
  for (const auto& [name, help, read] : campaign_metrics) {
    text += heading(name, help);
    for (const auto& each : campaigns) {
      if (const auto value = read(each)) {
        text += format_text("potluck_{}{{campaign=\"{}\",name=\"{}\"}} {}\n", name, each.status.campaign.hex(),
                            label_value(each.status.name), *value);
      }
    }
  }
  return HttpResponse::typed("text/plain; version=0.0.4; charset=utf-8", text);
}

HttpResponse health_of(const Host& host) {
  if (host.is_low_on_disk()) return HttpResponse::text(503, "The hub is low on disk.");
  if (host.count_broken() > 0)
    return HttpResponse::text(503, "A campaign could not be opened. The hub's log says why.");
  return HttpResponse::text(200, "ok");
}

}  // namespace potluck
