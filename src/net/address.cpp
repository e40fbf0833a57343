#include "net/address.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>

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
  return host.contains(':') ? format_text("[{}]:{}", host, port) : format_text("{}:{}", host, port);
}

bool Address::is_loopback() const {
  in_addr number{};
  if (::inet_pton(AF_INET, host.c_str(), &number) == 1) return ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "localhost" || host == "::1";
}

bool Address::is_onion() const { return is_in_domain(host, "onion"); }

std::optional<Url> Url::parse(const std::string& text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK) return std::nullopt;
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* found = nullptr;
    curl_url_get(url.get(), which, &found, flags);
    const std::unique_ptr<char, void (*)(void*)> owned(found, curl_free);
    return std::string(owned ? found : "");
  };
  Url parts{.scheme = part(CURLUPART_SCHEME),
            .user = part(CURLUPART_USER, CURLU_URLDECODE),
            .password = part(CURLUPART_PASSWORD, CURLU_URLDECODE),
            .host = part(CURLUPART_HOST),
            .path = part(CURLUPART_PATH)};
  if (const auto port = parse_count(part(CURLUPART_PORT))) parts.port = static_cast<std::uint16_t>(*port);
  if (parts.host.starts_with('[')) parts.host = parts.host.substr(1, parts.host.size() - 2);
  for (const auto which : {CURLUPART_PATH, CURLUPART_QUERY, CURLUPART_FRAGMENT})
    curl_url_set(url.get(), which, nullptr, 0);
  parts.without_path = part(CURLUPART_URL);
  if (parts.without_path.ends_with('/')) parts.without_path.pop_back();
  return parts;
}

bool is_in_domain(std::string_view host, std::string_view domain) {
  const auto plain = [](std::string_view name) {
    return "." + ascii_lowered(name.substr(0, name.find_last_not_of('.') + 1));
  };
  return plain(host).ends_with(plain(domain));
}

bool is_public_host(const std::string& host) {
  if (std::array<std::uint8_t, 16> six{}; ::inet_pton(AF_INET6, host.c_str(), six.data()) == 1)
    return (six[0] & 0xE0) == 0x20;
  in_addr four{};
  if (::inet_pton(AF_INET, host.c_str(), &four) != 1) {
    constexpr std::array local{"localhost", "local", "internal", "lan", "home.arpa"};
    const auto name = std::string_view(host).substr(0, host.find_last_not_of('.') + 1);
    return name.contains('.') && !name.contains(':') &&
           std::ranges::none_of(local, std::bind_front(is_in_domain, name));
  }
  // RFC 6890's, each with the bits of its prefix.
  constexpr auto special = std::to_array<std::pair<std::uint32_t, int>>({{0x00000000, 8},
                                                                         {0x0A000000, 8},
                                                                         {0x64400000, 10},
                                                                         {0x7F000000, 8},
                                                                         {0xA9FE0000, 16},
                                                                         {0xAC100000, 12},
                                                                         {0xC0000000, 24},
                                                                         {0xC0A80000, 16},
                                                                         {0xC6120000, 15},
                                                                         {0xE0000000, 3}});
  const std::uint32_t number = ntohl(four.s_addr);
  return std::ranges::none_of(special,
                              [&](const auto& range) { return (number ^ range.first) >> (32 - range.second) == 0; });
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
