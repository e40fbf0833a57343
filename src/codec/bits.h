// Streams of bits, least significant first.
#pragma once

#include "base/bytes.h"

namespace potluck {

constexpr std::uint64_t low_bits(std::uint64_t word, std::size_t count) {
  return count >= 64 ? word : word & ((1ULL << count) - 1);
}

class BitWriter {
 public:
  explicit BitWriter(Bytes& out) : out_(out) {}

  // `bits` has nothing above its lowest `count`, which is at most 64.
  void write(std::uint64_t bits, std::size_t count) {
    pending_ |= bits << used_;
    used_ += count;
    if (used_ < 64) return;
    append_value(out_, pending_);
    used_ -= 64;
    pending_ = used_ == 0 ? 0 : bits >> (count - used_);
  }

  // Pads the last byte with zeros.
  void finish() { append(out_, bytes_of(std::span(&pending_, 1)).first((used_ + 7) / 8)); }

 private:
  Bytes& out_;
  std::uint64_t pending_ = 0;
  std::size_t used_ = 0;
};

// Past the end it reads zeros, so compare `bytes_used` with the size afterwards.
class BitReader {
 public:
  explicit BitReader(ByteView bytes) : bytes_(bytes) {}

  // The next 64 bits, without moving on.
  std::uint64_t peek() const {
    const auto at = position_ / 8;
    const auto shift = position_ % 8;
    std::array<std::uint64_t, 2> words{};
    if (at + sizeof words <= bytes_.size()) {
      std::memcpy(words.data(), &bytes_[at], sizeof words);
    } else if (at < bytes_.size()) {
      std::memcpy(words.data(), &bytes_[at], bytes_.size() - at);
    }
    return words[0] >> shift | words[1] << 1 << (63 - shift);
  }

  std::uint64_t read(std::size_t count) {
    const auto bits = low_bits(peek(), count);
    position_ += count;
    return bits;
  }

  std::size_t bytes_used() const { return (position_ + 7) / 8; }

 private:
  ByteView bytes_;
  std::size_t position_ = 0;
};

}  // namespace potluck
