// Fixed-point sums as they travel between peers, and as a hub keeps them in place of the contributions.
#pragma once

#include <mutex>

#include "codec/codec.h"
#include "weights/flat.h"

namespace potluck {

// One slice's sum, in as few bytes for each value as its neighbours need.
Bytes pack_sum(std::span<const Fixed> sum);
std::uint64_t packed_sum_bytes(std::size_t values);
// False, with `sum` spoilt, unless the bytes are a packed sum that contributions of this total weight could give.
bool add_packed(ByteView packed, double weight, std::span<Fixed> sum);

// A blob with the packed sums of all slices.
class ExactSum {
 public:
  static std::uint64_t most_bytes(const Slices& slices);
  // Fails with Cause::damaged.
  static Result<ExactSum> open(Bulk blob, const Slices& slices, double weight);

  void add_to(std::size_t index, std::span<Fixed> sum) const;

 private:
  ExactSum(Bulk blob, double weight) : blob_(std::move(blob)), weight_(weight) {}
  bool try_add(std::size_t index, std::span<Fixed> sum) const;

  Bulk blob_;
  double weight_;
};

// Takes each slice's packed sum once, in any order and from any thread.
class ExactSumWriter {
 public:
  // `room` has ExactSum::most_bytes of zeros.
  ExactSumWriter(Bulk room, std::size_t slices);

  void put(std::size_t index, ByteView packed);
  bool has(std::size_t index) const;
  ByteView bytes() const { return room_.bytes().first(end_); }

 private:
  mutable std::mutex mutex_;
  Bulk room_;
  std::uint64_t end_;
};

}  // namespace potluck
