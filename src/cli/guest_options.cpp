#include "cli/guest_options.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/process.h"
#include "base/text.h"
#include "base/wording.h"
#include "cli/config_file.h"
#include "cli/shared_options.h"
#include "spec/quantity.h"

namespace potluck {
namespace {

constexpr std::size_t max_devices = 16;
constexpr std::size_t max_links = 16;
constexpr Range weight_range{0.001, 1000};

// A hub gives up on a slower connection.
constexpr double least_bits_a_second = 32'000;

std::vector<std::string> parts_of(std::string_view list) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(list, ',')) {
    for (char& c : parts.emplace_back(trimmed(std::string_view(part)))) {
      c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    }
  }
  return parts;
}

std::optional<std::vector<WantedDevice>> parse_devices(std::string_view list) {
  constexpr auto names = names_of(Device());
  constexpr std::string_view numbered = "cuda:";
  const auto parts = parts_of(list);
  std::vector<WantedDevice> devices;
  for (const auto& part : parts) {
    const auto gpu = part.starts_with(numbered) ? parse_count(part.substr(numbered.size())) : std::nullopt;
    const auto kind = static_cast<std::size_t>(std::ranges::find(names, gpu ? "cuda" : part) - names.begin());
    const WantedDevice device{.kind = static_cast<Device>(kind), .gpu = static_cast<std::uint32_t>(gpu.value_or(0))};
    if (kind == names.size() || gpu.value_or(0) != device.gpu || std::ranges::contains(devices, device) ||
        (device.kind == Device::automatic && parts.size() > 1) || parts.size() > max_devices) {
      return std::nullopt;
    }
    devices.push_back(device);
  }
  return devices;
}

Result<fs::path> usual_config_file() {
  if (const auto home = environment("POTLUCK_HOME")) return fs::path(*home) / "volunteer.toml";
  return TRY(user_config_folder()) / "potluck" / "volunteer.toml";
}

double or_else(double value, double usual) { return value < 0 ? usual : value; }

Duration duration_of(double seconds) { return Duration(static_cast<std::int64_t>(1000 * seconds)); }

}  // namespace

std::vector<Option> GuestOptions::limits() {
  const auto word = [](const char* name, std::string& into, const char* help) {
    return Option{.name = name, .into = &into, .help = help, .never_empty = true};
  };
  const auto number = [](const char* name, auto& into, Range range, const char* help) {
    return Option{.name = name, .into = &into, .help = help, .range = range};
  };
  return {
      {.name = "--name", .into = &name_, .help = "The name under which everyone sees your work"},
      {.name = "--team", .into = &team_, .help = "A team to add your credit to"},
      word("--device", device_, "auto, cpu, cuda or mps; or a list such as cuda:0,cuda:1, for a worker on each"),
      number("--threads", threads_, {1, 1024}, "Processor threads to use; by default, half"),
      number("--memory", memory_, {0.01, 1e6}, "The most memory to use, in GB; by default, what is free"),
      number("--gpu-share", gpu_share_, {1, 100}, "The percentage of the time that a GPU may compute; by default 100"),
      number("--cache", cache_, {0, 1e6}, "The most to keep of data and of older campaigns, in GB; by default 10"),
      word("--upload", upload_, "The most to send, such as 2Mbit/s or 250kB/s"),
      word("--download", download_, "The most to receive, such as 20Mbit/s"),
      word("--monthly-data", monthly_data_, "The most to send and receive in a calendar month, such as 50GB"),
      word("--hours", hours_, "When to work, in local time, such as 22:00-7:00"),
      {.name = "--priority", .into = &priority_, .help = "By default, low", .choices = {"low", "normal"}},
      word("--pause-on", pause_on_, "Any of battery,heat,busy, or none; by default all three"),
      word("--peer-links", peer_links_, "off; or on, where a hub offers them, and then perhaps map-ports,local"),
      number("--peer-port", peer_port_, {1, 65'535}, "A TCP and UDP port for peer links; by default, any"),
      number("--max-temperature", max_temperature_, {30, 120}, "A device is hot above so many °C; by default 90"),
      number("--busy-above", busy_above_, {1, 99}, "A device is busy if others take this percentage; by default 25"),
      number("--resume-after", resume_after_, {0, 86'400}, "Seconds of calm that end a pause; by default 30"),
      number("--glance-every", glance_every_, {1, 3600}, "Seconds between looks for a game on WSL2; by default 30"),
      number("--turn", turn_, {0.1, 86'400}, "Seconds on one of several campaigns at a time; by default 600"),
      number("--report-every", report_every_, {1, 86'400}, "Seconds between reports of credit; by default 60")};
}

void GuestOptions::add_to(std::vector<Option>& options) {
  options.append_range(limits());
  options.push_back({.name = "--config",
                     .into = &config_,
                     .help = "A TOML file of these limits; by default, ~/.config/potluck/volunteer.toml",
                     .never_empty = true});
}

std::vector<std::string> GuestOptions::words() const {
  std::vector<std::string> words;
  auto copy = *this;
  for (const auto& option : copy.limits()) {
    const auto word = [&](const auto* value) { return format_text("{}={}", option.name, *value); };
    if (is_given(option)) words.push_back(std::visit(word, option.into));
  }
  if (const auto file = config_.empty() ? environment("POTLUCK_CONFIG") : config_) {
    words.push_back("--config=" + fs::absolute(*file).string());
  }
  return words;
}

std::unexpected<Error> GuestOptions::blame(const std::string& flag, std::string_view wanted,
                                           std::string_view value) const {
  return fail(Cause::input, "{} must be {}, not `{}`.", origins_.contains(flag) ? origins_.at(flag) : flag, wanted,
              printable(shortened(value, 100)));
}

Result<> GuestOptions::read_rates(GuestSettings& settings) const {
  for (const auto& [flag, text, into] :
       {std::tuple("--upload", upload_, &settings.up_bits), std::tuple("--download", download_, &settings.down_bits)}) {
    if (text.empty()) continue;
    const auto bits = parse_bits_a_second(text);
    if (!bits) return blame(flag, bits.error(), text);
    if (*bits < least_bits_a_second) return blame(flag, "at least " + say_rate(least_bits_a_second), text);
    *into = *bits;
  }
  if (monthly_data_.empty()) return {};
  const auto bytes = parse_bytes_a_month(monthly_data_);
  if (!bytes) return blame("--monthly-data", R"(an amount with its unit, such as "50 GB")", monthly_data_);
  settings.rules.monthly_bytes = static_cast<std::uint64_t>(std::min(*bytes, 1e18));
  return {};
}

Result<> GuestOptions::read_peer_links(GuestSettings& settings) const {
  auto words = parts_of(peer_links_);
  settings.peer_links = words != std::vector<std::string>{"off"};
  settings.peer_port = static_cast<std::uint16_t>(peer_port_);
  settings.map_ports = std::erase(words, "map-ports") > 0;
  settings.local_peers = std::erase(words, "local") > 0;
  std::erase(words, settings.peer_links ? "on" : "off");
  if (!words.empty()) return blame("--peer-links", "any of on, map-ports and local, or else off", peer_links_);
  return {};
}

Result<> GuestOptions::read_rules(GuestSettings& settings) const {
  auto& rules = settings.rules;
  rules.most_degrees = or_else(max_temperature_, 90);
  rules.most_load_percent = or_else(busy_above_, 25);
  rules.calm_time = duration_of(or_else(resume_after_, 30));
  if (!hours_.empty()) {
    const auto hours = Hours::parse(hours_);
    if (!hours) return blame("--hours", hours.error(), hours_);
    rules.hours = *hours;
  }
  if (pause_on_.empty()) return {};
  auto causes = parts_of(pause_on_);
  if (causes == std::vector<std::string>{"none"}) causes.clear();
  rules.minds_battery = std::erase(causes, "battery") > 0;
  rules.minds_heat = std::erase(causes, "heat") > 0;
  rules.minds_others = std::erase(causes, "busy") > 0;
  if (!causes.empty()) return blame("--pause-on", "any of battery, heat and busy, or else none", pause_on_);
  return {};
}

Result<GuestSettings> GuestOptions::settle() const {
  auto all = *this;
  auto file = config_.empty() ? environment("POTLUCK_CONFIG").value_or("") : config_;
  if (const auto usual = usual_config_file(); file.empty() && usual && path_exists(*usual)) file = *usual;
  if (!file.empty()) {
    auto origins = read_config_file(file, all.limits());
    // A file that is not there is the user's mistake, not a hub's.
    if (!origins) return fail(Cause::input, "{}", origins.error().message);
    all.origins_ = std::move(*origins);
  }
  const auto devices = parse_devices(all.device_.empty() ? "auto" : all.device_);
  if (!devices) {
    const auto wanted = format_text("auto, or up to {} different ones of cpu, mps, cuda and cuda:N", max_devices);
    return all.blame("--device", wanted, all.device_);
  }
  const auto threads = all.threads_ > 0 ? all.threads_ : usual_threads();
  GuestSettings settings{.file = file,
                         .name = printable(trimmed(all.name_)),
                         .team = printable(trimmed(all.team_)),
                         .devices = *devices,
                         .threads = static_cast<std::uint32_t>(std::max<std::uint64_t>(threads / devices->size(), 1)),
                         .memory = {.gigabytes = or_else(all.memory_, 0), .workers = devices->size()},
                         .gpu_share = or_else(all.gpu_share_, 100) / 100,
                         .cache_bytes = static_cast<std::uint64_t>(1e9 * or_else(all.cache_, 10)),
                         .low_priority = all.priority_ != "normal",
                         .hours = all.hours_,
                         .glance_time = duration_of(or_else(all.glance_every_, 30)),
                         .turn_time = duration_of(or_else(all.turn_, 600)),
                         .report_time = duration_of(or_else(all.report_every_, 60))};
  for (const auto& [flag, text] : {std::pair("--name", settings.name), std::pair("--team", settings.team)}) {
    if (text.size() <= limits::name_bytes) continue;
    return fail(Cause::input, "{} has {} bytes, over the limit of {}.",
                all.origins_.contains(flag) ? all.origins_.at(flag) : flag, text.size(), limits::name_bytes);
  }
  TRY(all.read_rates(settings));
  TRY(all.read_rules(settings));
  TRY(all.read_peer_links(settings));
  return settings;
}

Result<std::vector<double>> parse_weights(std::string_view list, std::size_t links) {
  if (links > max_links) return fail(Cause::input, "{} links are over the limit of {}.", links, max_links);
  if (list.empty()) return std::vector<double>(links, 1);
  std::vector<double> weights;
  for (const auto& part : parts_of(list)) {
    const auto [end, code] = std::from_chars(part.data(), part.data() + part.size(), weights.emplace_back());
    if (code != std::errc() || *end != '\0' || !weight_range.holds(weights.back())) {
      return fail(Cause::input, "--weights must be numbers from {} to {} with commas between, not `{}`.",
                  weight_range.low, weight_range.high, printable(shortened(list, 100)));
    }
  }
  if (weights.size() == links) return weights;
  return fail(Cause::input, "--weights has {} for {}. Give one for each.", say_count(weights.size(), "number"),
              say_count(links, "link"));
}

}  // namespace potluck
