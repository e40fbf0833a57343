#include "cli/hosting_options.h"

#include <cmath>

#include "base/process.h"

namespace potluck {
namespace {

bool is_web_address(const std::string& text) {
  const auto url = Url::parse(text);
  return url && (url->scheme == "http" || url->scheme == "https");
}

bool is_mirror(const std::string& text) {
  return is_web_address(text) && text.size() <= limits::note_bytes && text.find_first_of("?#@") == std::string::npos;
}

std::uint64_t bytes_in(double gigabytes) { return static_cast<std::uint64_t>(1e9 * gigabytes); }

}  // namespace

Result<> check_public_url(const std::string& url) {
  if (url.empty() || is_web_address(url)) return {};
  return fail(Cause::input, "--public-url must start with http:// or https://, such as https://example.org.");
}

void BucketOption::add_to(std::vector<Option>& options) {
  options.push_back({.name = "--bucket",
                     .into = &url,
                     .help = "S3-compatible storage for blobs, as https://HOST/BUCKET; the keys are AWS_ACCESS_KEY_ID "
                             "and AWS_SECRET_ACCESS_KEY",
                     .never_empty = true});
}

Result<std::optional<BucketAccess>> BucketOption::chosen(const std::string& proxy) const {
  if (url.empty()) return std::nullopt;
  return TRY(BucketAccess::parse(url, proxy));
}

void HostingOptions::add_to(std::vector<Option>& options) {
  bucket.add_to(options);
  options.append_range(std::vector<Option>{
      {.name = "--starters",
       .into = &starters,
       .help = "Who may start campaigns here; by default, only the operator",
       .choices = enum_choices<Starters>()},
      {.name = "--operator", .into = &operators, .help = "Operators' keys, beside this machine's owner key"},
      {.name = "--quota-campaigns",
       .into = &quotas.campaigns,
       .help = "The most that others may have here in all",
       .range = {0, 1000}},
      {.name = "--quota-each",
       .into = &quotas.campaigns_each,
       .help = "The most that one key may have",
       .range = {0, 1000}},
      {.name = "--quota-disk", .into = &disk_gigabytes, .help = "For each of those, in GB", .range = {1e-6, 1e6}},
      {.name = "--quota-memory", .into = &memory_gigabytes, .help = "For each of those, in GB", .range = {1e-6, 1e6}},
      {.name = "--webhook",
       .into = &webhooks,
       .help = "Addresses to post alerts to; or POTLUCK_WEBHOOK, which no other user can see"},
      {.name = "--stall",
       .into = &stall_minutes,
       .help = "Alert after so many minutes without a round",
       .range = {0.01, 1e6}},
      {.name = "--low-disk",
       .into = &low_disk_gigabytes,
       .help = "Alert when fewer GB than this are free",
       .range = {0, 1e6}},
      {.name = "--source-url",
       .into = &source_url,
       .help = "The git address from which the site tells people to get Potluck"},
      {.name = "--wheels-url",
       .into = &wheels_url,
       .help = "The page of wheels from which the site's notebooks install Potluck"},
      {.name = "--mirror",
       .into = &mirrors,
       .help = "Addresses of caches in front of this hub, from which volunteers fetch blobs"},
      {.name = "--no-engine", .into = &no_engine, .help = "Leave evaluations and audits to trusted volunteers"}});
}

Result<HostOptions> HostingOptions::chosen(const std::string& proxy) const {
  HostOptions options{
      .source_url = source_url,
      .wheels_url = wheels_url,
      .quotas = {quotas.campaigns, quotas.campaigns_each, bytes_in(disk_gigabytes), bytes_in(memory_gigabytes)},
      .alerts = {webhooks, proxy, Duration(std::llround(60'000 * stall_minutes)), bytes_in(low_disk_gigabytes)}};
  if (!starters.empty()) options.starters = chosen_enum<Starters>(starters);
  if (const auto url = environment("POTLUCK_WEBHOOK")) options.alerts.webhooks.push_back(*url);
  if (!std::ranges::all_of(options.alerts.webhooks, is_web_address))
    return fail(Cause::input, "a webhook must start with http:// or https://.");
  if (!source_url.empty() && !is_web_address(source_url))
    return fail(Cause::input, "--source-url must start with http:// or https://.");
  if (!wheels_url.empty() && !is_web_address(wheels_url))
    return fail(Cause::input, "--wheels-url must start with http:// or https://.");
  auto chosen_bucket = TRY(bucket.chosen(proxy));
  options.shell = {.engine = !no_engine, .mirrors = mirrors, .bucket = std::move(chosen_bucket)};
  for (auto& mirror : options.shell.mirrors) mirror.erase(mirror.find_last_not_of('/') + 1);
  if (mirrors.size() > Sources::most_mirrors || !std::ranges::all_of(mirrors, is_mirror)) {
    return fail(Cause::input, "--mirror takes up to {} addresses such as https://cdn.example.org.",
                Sources::most_mirrors);
  }
  for (const auto& text : operators) {
    const auto key = VolunteerKey::parse(text);
    if (!key) return fail(Cause::input, "--operator takes the 64 digits that `potluck key show --owner` prints.");
    options.operators.insert(*key);
  }
  // A hub that only carries on needs no home folder.
  const auto home = find_home();
  if (!home) return options;
  // Not the keys that it has replaced, which may have been stolen.
  const auto file = home->owner_key();
  if (path_exists(file) || (!starters.empty() && operators.empty())) {
    options.operators.insert(TRY(SecretKey::load_or_create(file)).public_key<VolunteerKey>());
  }
  return options;
}

}  // namespace potluck
