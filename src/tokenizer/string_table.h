// Distinct strings, numbered in the order in which they came.
#pragma once

#include "base/bytes.h"

namespace potluck::tokenizing {

// Keyed anew in each process, so that nobody can write a vocabulary or a text whose words all collide.
std::uint64_t keyed_hash(std::uint64_t value);

// Holds under 4 GiB.
class StringTable {
 public:
  std::optional<std::uint32_t> find(std::string_view text) const;

  // The number that `text` has now, whether or not it had one before.
  std::uint32_t add(std::string_view text);

  std::string_view at(std::uint32_t number) const {
    return {joined_.data() + starts_[number], starts_[number + 1] - starts_[number]};
  }
  std::uint32_t size() const { return static_cast<std::uint32_t>(starts_.size() - 1); }
  std::size_t bytes() const { return joined_.size(); }

 private:
  struct Slot {
    std::uint32_t hash = 0;  // 0 if the slot is free
    std::uint32_t number = 0;
  };

  std::size_t slot_for(std::string_view text, std::uint32_t hash) const;
  void grow();

  std::string joined_;
  std::vector<std::uint32_t> starts_{0};
  std::vector<Slot> slots_ = std::vector<Slot>(16);
};

}  // namespace potluck::tokenizing
