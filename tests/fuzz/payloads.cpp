// A contribution's or a step's payload. An input is its codec's number, whether to mend its hashes, and the payload.
#include <cmath>

#include "campaigns.h"
#include "codec/payload.h"
#include "parser.h"

namespace potluck::fuzz {
namespace {

PayloadFormat small_format(std::size_t codec) {
  return PayloadFormat::upload(small_campaign().graph,
                               {.upload = static_cast<CodecKind>(codec % names_of(CodecKind{}).size())});
}

// As a volunteer that lies would do. The head ends in a row for each slice: its codec, its size and its hash.
void mend_hashes(const PayloadFormat& format, std::span<std::uint8_t> payload) {
  constexpr std::size_t row_bytes = 8 + sizeof(BlobHash);
  if (payload.size() < format.head_bytes()) return;
  ByteReader slices(payload.subspan(format.head_bytes()));
  for (auto rows = payload.first(format.head_bytes()).last(format.slices().size() * row_bytes); !rows.empty();
       rows = rows.subspan(row_bytes)) {
    const auto hash = hash_of(slices.take(ByteReader(rows.subspan(4)).read<std::uint32_t>()));
    std::ranges::copy(hash.bytes, rows.subspan(8).begin());
  }
}

Result<> read_payload(ByteView input) {
  ByteReader reader(input);
  const auto format = small_format(reader.read<std::uint8_t>());
  const bool mend = reader.read<std::uint8_t>() != 0;
  auto bytes = copy_of(reader.rest());
  if (mend) mend_hashes(format, bytes);
  const auto head = ByteView(bytes).first(std::min(bytes.size(), format.head_bytes()));
  const PayloadRef ref{.hash = hash_of(bytes), .root = hash_of<MerkleRoot>(head), .bytes = bytes.size()};

  std::vector<float> seen;
  const auto checked = format.check({}, ref, bytes, [&](const Slice&, auto values) { seen.append_range(values); });
  require(checked.has_value() == format.fits({}, bytes), "both checks agree");
  TRY(checked);
  require(std::ranges::all_of(seen, [](float value) { return std::abs(value) <= limits::value_magnitude; }),
          "a payload's values are finite and within the limit");
  std::vector<float> added(format.values());
  format.add_to({}, bytes, 1, added);
  require(added == seen, "a payload adds the values that were checked");
  std::vector<Fixed> sum(format.values());
  format.accumulate({}, bytes, 1, sum);
  return {};
}

Seeds payload_seeds() {
  Random random(1, Stream::faults);
  std::vector<float> values(small_campaign().graph.moving_size());
  for (auto& value : values) value = static_cast<float>(2 * random.fraction() - 1);
  const auto any_masks = [](std::size_t, const Slice&, const Cut& cut, Bytes& out) {
    out.resize(masked_codec.max_bytes(cut), 1);
  };
  Seeds seeds;
  for (std::size_t codec = 0; codec < names_of(CodecKind{}).size(); ++codec) {
    const auto format = small_format(codec);
    const auto payload = codec == std::to_underlying(CodecKind::masked) ? format.encode({}, values, any_masks)
                                                                        : format.encode({}, values);
    seeds.push_back({static_cast<std::uint8_t>(codec), 1});
    append(seeds.back(), required(payload, "a seed encodes").bytes);
  }
  return seeds;
}

}  // namespace

const Parser payload_parser{"payloads", read_payload, payload_seeds};

}  // namespace potluck::fuzz
