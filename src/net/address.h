// HOST:PORT, as people type it.
#pragma once

#include <cstdint>

#include "base/error.h"

namespace potluck {

struct Address {
  std::string host;  // an IPv6 one has no brackets here
  std::uint16_t port = 0;

  // An empty host means every interface.
  static Result<Address> parse(std::string_view text);
  std::string text() const;

  bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }
  bool is_loopback() const;
};

// An address of one of this machine's interfaces that others may be able to reach, else loopback.
std::string outward_host();

}  // namespace potluck
