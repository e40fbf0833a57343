#include "cli/shared_options.h"

#include "base/log.h"
#include "client/orders.h"
#include "net/proxy.h"

namespace potluck {

void MachineOptions::add_to(std::vector<Option>& options) {
  options.push_back({.name = "--threads", .into = &threads, .help = "Processor threads to use", .range = {1, 1024}});
  options.push_back(
      {.name = "--device", .into = &device, .help = "Where to compute", .choices = enum_choices<Device>()});
}

Device MachineOptions::chosen_device() const { return chosen_enum<Device>(device); }

void FormatOption::add_to(std::vector<Option>& options) {
  options.push_back({.name = "--format",
                     .into = &format,
                     .help = "For transformers, with any adapters merged; the adapters alone; or for llama.cpp",
                     .choices = enum_choices<ExportFormat>()});
}

ExportFormat FormatOption::chosen() const { return chosen_enum<ExportFormat>(format); }

void ProxyOption::add_to(std::vector<Option>& options) {
  options.push_back({.name = "--proxy",
                     .into = &proxy,
                     .help = "socks5://HOST:PORT or http://HOST:PORT for all traffic; none; or auto, which goes by "
                             "ALL_PROXY and its kin"});
}

Result<std::string> ProxyOption::chosen() const {
  if (proxy == "auto") return "";
  if (proxy.empty()) return fail(Cause::input, "--proxy is empty. Name a proxy, or write `none` to connect directly.");
  TRY(check_proxy_option(proxy));
  return proxy;
}

void LinkOptions::add_to(std::vector<Option>& options) {
  options.push_back(
      {.name = "LINK", .into = &link, .help = "The campaign's link: http://HOST:PORT/c/ID", .required = true});
  proxy.add_to(options);
}

Result<Link> LinkOptions::parse() const {
  auto parsed = TRY(Link::parse(link, TRY(proxy.chosen())));
  const auto route = TRY(route_to(Url::parse(parsed.url).value_or(Url{}), parsed.proxy));
  if (route.proxy) log_info(format_text("connecting through {}", route.proxy->name()));
  if (!route.exempted_by.empty()) {
    log_warning(format_text("connecting without the proxy, as {} covers {}", route.exempted_by, parsed.host));
  }
  return parsed;
}

Result<> InviteOption::accept(Remote& remote, const SecretKey& key) const {
  if (!is_given()) return {};
  return accept_invitation(remote, TRY(parse_invitation(invitation)), key);
}

}  // namespace potluck
