#include "net/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <array>

#include "base/text.h"

namespace potluck {

Result<Address> Address::parse(std::string_view text) {
  const auto wrong = fail(Cause::input, "`{}` is not HOST:PORT, such as 0.0.0.0:8470.", printable(text));
  const auto colon = text.rfind(':');
  if (colon == std::string_view::npos) return wrong;
  auto host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto port = parse_count(text.substr(colon + 1));
  if (!port || *port > UINT16_MAX || host.contains('/')) return wrong;
  return Address{.host = std::string(host.empty() ? "0.0.0.0" : host), .port = static_cast<std::uint16_t>(*port)};
}

std::string Address::text() const {
  return host.contains(':') ? std::format("[{}]:{}", host, port) : std::format("{}:{}", host, port);
}

bool Address::is_loopback() const {
  in_addr number{};
  if (::inet_pton(AF_INET, host.c_str(), &number) == 1) return ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "localhost" || host == "::1";
}

std::string outward_host() {
  std::string host = "127.0.0.1";
  ifaddrs* interfaces = nullptr;
  if (::getifaddrs(&interfaces) != 0) return host;
  for (const auto* each = interfaces; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET) continue;
    if ((each->ifa_flags & IFF_LOOPBACK) != 0 || (each->ifa_flags & IFF_RUNNING) == 0) continue;
    std::array<char, INET_ADDRSTRLEN> text{};
    host =
        ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(each->ifa_addr)->sin_addr, text.data(), text.size());
    break;
  }
  ::freeifaddrs(interfaces);
  return host;
}

}  // namespace potluck
