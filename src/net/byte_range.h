// HTTP's Range header (RFC 9110, section 14), for one range.
#pragma once

#include <cstdint>
#include <string_view>

namespace potluck {

struct ByteRange {
  unsigned status = 200;  // or 206, or 416
  std::uint64_t begin = 0;
  std::uint64_t end = 0;  // past the last byte

  bool operator==(const ByteRange&) const = default;
};

// A header that is absent, malformed or asks for several ranges gets the whole.
ByteRange choose_range(std::string_view header, std::uint64_t size);

}  // namespace potluck
