#include "net/byte_range.h"

#include <algorithm>

#include "base/text.h"

namespace potluck {

ByteRange choose_range(std::string_view header, std::uint64_t size) {
  constexpr std::string_view unit = "bytes=";
  const ByteRange whole{.end = size};
  const auto dash = header.find('-');
  if (!header.starts_with(unit) || dash == std::string_view::npos) return whole;
  const auto first = parse_count(header.substr(unit.size(), dash - unit.size()));
  const auto last = parse_count(header.substr(dash + 1));
  ByteRange range{.status = 206, .end = size};
  if (dash == unit.size() && last) {
    range.begin = size - std::min(*last, size);
  } else if (first && (last >= first || dash + 1 == header.size())) {
    range.begin = *first;
    if (last && *last < size) range.end = *last + 1;
  } else {
    return whole;
  }
  return range.begin < range.end ? range : ByteRange{.status = 416};
}

}  // namespace potluck
