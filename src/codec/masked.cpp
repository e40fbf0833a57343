// A term of a secure sum: each value in fixed point, plus masks, modulo 2^64. Only the sum of all the terms, less the
// masks that remain in it, means anything.
#include <algorithm>

#include "base/error.h"
#include "codec/codec.h"

namespace potluck {
namespace {

std::size_t masked_max_bytes(const Cut& cut) { return cut.count * sizeof(Fixed); }

// privacy/masks.h encodes these. Anything else would send them bare.
void masked_encode(const Cut& /*cut*/, std::span<const float> /*values*/, Bytes& /*out*/) {
  stop_on_bug("a term of a secure sum has no masks");
}

bool masked_decode(const Cut& cut, ByteView bytes, std::span<float> values) {
  std::ranges::fill(values, 0.0F);
  return bytes.size() == masked_max_bytes(cut);
}

void masked_accumulate(const Cut& /*cut*/, ByteView bytes, float /*scale*/, std::span<Fixed> sum) {
  ByteReader reader(bytes);
  for (auto& total : sum) total = static_cast<Fixed>(static_cast<std::uint64_t>(total) + reader.read<std::uint64_t>());
}

}  // namespace

const Codec masked_codec{
    .max_bytes = masked_max_bytes, .encode = masked_encode, .decode = masked_decode, .accumulate = masked_accumulate};

}  // namespace potluck
