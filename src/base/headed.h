// Bytes that begin with a record: its length as a little-endian u32, and its JSON.
#pragma once

#include "base/json.h"
#include "base/limits.h"

namespace potluck {

template <class Record>
Bytes head_of(const Record& record) {
  const auto text = print_record(record);
  Bytes bytes;
  append_value(bytes, static_cast<std::uint32_t>(text.size()));
  append(bytes, bytes_of(text));
  return bytes;
}

// Leaves the reader at what follows.
template <class Record>
Result<Record> read_head(ByteReader& reader, std::string_view name) {
  const auto size = reader.read<std::uint32_t>();
  if (size > 64 * limits::KiB) return fail(Cause::damaged, "{} is too long", name);
  return parse_record<Record>(text_of(reader.take(size)), name);
}

}  // namespace potluck
