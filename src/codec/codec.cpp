#include "codec/codec.h"

#include "codec/kernels.h"

namespace potluck {

const Codec& codec_for(CodecKind kind) {
  static constexpr std::array codecs{&dense32_codec, &dense16_codec, &dense8_codec, &ternary_codec};
  static_assert(codecs.size() == names_of(CodecKind{}).size());
  return *codecs.at(static_cast<std::size_t>(kind));
}

bool within_limit(std::span<const float> values) {
  return vector_kernels().largest_magnitude_bits(values) <= std::bit_cast<std::uint32_t>(limits::value_magnitude);
}

}  // namespace potluck
