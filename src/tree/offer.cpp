#include "tree/offer.h"

#include "base/headed.h"

namespace potluck {

Bytes TreeOffer::encode() {
  counted = counts.size();
  held_out_size = held_out.size();
  auto bytes = head_of(*this);
  append(bytes, bytes_of(counts));
  append(bytes, bytes_of(held_out));
  append(bytes, expert);
  return bytes;
}

Result<TreeOffer> TreeOffer::parse(ByteView bytes) {
  ByteReader reader(bytes);
  auto offer = TRY(read_head<TreeOffer>(reader, "the offer"));
  offer.counts.resize(offer.counted);
  for (auto& count : offer.counts) count = reader.read<std::uint64_t>();
  offer.held_out = text_of(reader.take(offer.held_out_size));
  offer.expert = copy_of(reader.rest());
  if (reader.ok() && offer.counted % key_bytes == 0 && offer.expert.size() <= TreeExpert::most_bytes) return offer;
  return fail(Cause::damaged, "the offer's parts have the wrong sizes");
}

}  // namespace potluck
