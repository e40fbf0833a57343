#include "cli/shared_options.h"

namespace potluck {
namespace {

constexpr auto device_names = names_of(Device());
constexpr auto format_names = names_of(ExportFormat());

}  // namespace

void MachineOptions::add_to(std::vector<Option>& options) {
  options.push_back({.name = "--threads", .into = &threads, .help = "Processor threads to use", .range = {1, 1024}});
  options.push_back({.name = "--device",
                     .into = &device,
                     .help = "Where to compute",
                     .choices = {device_names.begin(), device_names.end()}});
}

Device MachineOptions::chosen_device() const {
  return static_cast<Device>(std::ranges::find(device_names, device) - device_names.begin());
}

void FormatOption::add_to(std::vector<Option>& options) {
  options.push_back({.name = "--format",
                     .into = &format,
                     .help = "For transformers, with any adapters merged; the adapters alone; or for llama.cpp",
                     .choices = {format_names.begin(), format_names.end()}});
}

ExportFormat FormatOption::chosen() const {
  return static_cast<ExportFormat>(std::ranges::find(format_names, format) - format_names.begin());
}

void LinkOptions::add_to(std::vector<Option>& options) {
  options.push_back(
      {.name = "LINK", .into = &link, .help = "The campaign's link: http://HOST:PORT/c/ID", .required = true});
  options.push_back({.name = "--proxy", .into = &proxy, .help = "An HTTP or SOCKS proxy for all traffic"});
}

}  // namespace potluck
