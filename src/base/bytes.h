// Byte strings, and little-endian reading and writing of them.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace potluck {

static_assert(std::endian::native == std::endian::little, "every format is little-endian, and is copied as it lies");

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;

template <class Range>
ByteView bytes_of(const Range& values) {
  return {reinterpret_cast<const std::uint8_t*>(std::data(values)), std::size(values) * sizeof(*std::data(values))};
}

inline std::string_view text_of(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

inline Bytes copy_of(ByteView bytes) { return {bytes.begin(), bytes.end()}; }

inline void append(Bytes& to, ByteView bytes) { to.insert(to.end(), bytes.begin(), bytes.end()); }

template <class T>
  requires std::is_trivially_copyable_v<T>
void append_value(Bytes& to, const T& value) {
  append(to, bytes_of(std::span(&value, 1)));
}

std::string to_hex(ByteView bytes);

// Lower case only, so that one value has one spelling.
std::optional<Bytes> from_hex(std::string_view hex);

// A read past the end yields zeros or an empty view, and the reader stays failed: check `ok` before acting on values.
class ByteReader {
 public:
  explicit ByteReader(ByteView bytes) : rest_(bytes) {}

  ByteView take(std::size_t count) {
    ok_ = ok_ && count <= rest_.size();
    if (!ok_) return {};
    const auto taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  T read() {
    T value{};
    if (const auto bytes = take(sizeof(T)); ok_) std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(T));
    return value;
  }

  bool ok() const { return ok_; }
  bool finished() const { return ok_ && rest_.empty(); }
  ByteView rest() const { return rest_; }

 private:
  ByteView rest_;
  bool ok_ = true;
};

}  // namespace potluck
