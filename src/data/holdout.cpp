#include "data/holdout.h"

#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "base/random.h"

namespace potluck {
namespace {

std::uint64_t share_of(std::uint64_t count, double share) {
  return static_cast<std::uint64_t>(std::llround(static_cast<double>(count) * share));
}

}  // namespace

HeldRecords::HeldRecords(std::span<const std::uint64_t> class_sizes, double share) {
  std::uint64_t before = 0;
  std::uint64_t held = 0;
  for (const auto size : class_sizes) {
    // Rounding the running sum gives many small classes their share between them.
    const auto due = share_of(before + size, share) - share_of(before, share);
    classes_.push_back({.members = size, .stretches = std::min(due, size - std::min<std::uint64_t>(size, 1))});
    held += classes_.back().stretches;
    before += size;
  }
  if (held > 0 || share == 0 || classes_.empty()) return;
  auto& largest = *std::ranges::max_element(classes_, {}, &Class::members);
  largest.stretches = largest.members > 1 ? 1 : 0;
}

bool HeldRecords::holds_next(std::size_t label) {
  auto& each = classes_.at(label);
  if (each.left == 0) {
    if (each.stretches == 0) return false;
    each.left = each.members / each.stretches;
    each.members -= each.left;
    each.chosen = Random(0, Stream::holdout, static_cast<std::uint32_t>(label)).at(--each.stretches) % each.left;
  }
  return --each.left == each.chosen;
}

HeldConversations::Key HeldConversations::key_of(const Conversation& conversation) {
  std::string text;
  for (const auto& message : conversation) text += message.role + '\0' + message.content + '\0';
  const auto hash = sha256(bytes_of(text));
  return ByteReader(hash).read<Key>();
}

std::uint32_t HeldConversations::threshold(double share) const {
  if (share == 0) return 0;
  const auto total = std::reduce(counts_.begin(), counts_.end());
  const auto wanted = share_of(total, share);
  std::uint32_t key = 0;
  for (std::uint64_t held = 0; key < counts_.size(); held += counts_[key++]) {
    // It stops at whichever side of `wanted` is nearer.
    if (held + counts_[key] == total || (held > 0 && 2 * held + counts_[key] >= 2 * wanted)) break;
  }
  return key;
}

}  // namespace potluck
