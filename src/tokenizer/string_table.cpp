#include "tokenizer/string_table.h"

#include <utility>

#include "base/keys.h"

namespace potluck::tokenizing {
namespace {

std::uint32_t hash_text(std::string_view text) {
  std::uint64_t hash = text.size() * 0x9E3779B97F4A7C15;
  for (; text.size() > 8; text.remove_prefix(8)) {
    hash = keyed_hash(hash ^ ByteReader(bytes_of(text)).read<std::uint64_t>());
  }
  std::uint64_t last = 0;
  for (const auto byte : bytes_of(text)) last = last << 8 | byte;
  return static_cast<std::uint32_t>(keyed_hash(hash ^ last)) | 1U << 31;
}

}  // namespace

std::uint64_t keyed_hash(std::uint64_t value) {
  static const auto key = ByteReader(unpredictable<KeySeed>().bytes).read<std::uint64_t>();
  const auto product = static_cast<unsigned __int128>(value ^ key) * 0xD6E8FEB86659FD93;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

std::size_t StringTable::slot_for(std::string_view text, std::uint32_t hash) const {
  const auto mask = slots_.size() - 1;
  auto i = hash & mask;
  while (slots_[i].hash != 0 && (slots_[i].hash != hash || at(slots_[i].number) != text)) i = (i + 1) & mask;
  return i;
}

std::optional<std::uint32_t> StringTable::find(std::string_view text) const {
  const auto slot = slots_[slot_for(text, hash_text(text))];
  return slot.hash == 0 ? std::nullopt : std::optional(slot.number);
}

std::uint32_t StringTable::add(std::string_view text) {
  if (2 * starts_.size() > slots_.size()) grow();
  const auto hash = hash_text(text);
  auto& slot = slots_[slot_for(text, hash)];
  if (slot.hash == 0) {
    slot = {hash, size()};
    joined_ += text;
    starts_.push_back(static_cast<std::uint32_t>(joined_.size()));
  }
  return slot.number;
}

void StringTable::grow() {
  for (const auto slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (slot.hash != 0) slots_[slot_for(at(slot.number), slot.hash)] = slot;
  }
}

}  // namespace potluck::tokenizing
