// Which records and conversations are held out. No seed has a part in it, so runs with different seeds compare.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/conversation.h"

namespace potluck {

// Holds out the same share of each class, as nearly as whole numbers allow, and spread evenly over its members. Every
// class keeps a member to train on. With a share above 0 it holds out one at least, if any class has two.
class HeldRecords {
 public:
  HeldRecords(std::span<const std::uint64_t> class_sizes, double share);

  // Call it once for each record, in order.
  bool holds_next(std::size_t label);

 private:
  // A class is cut into as many stretches as it has members to hold out, and each yields one by chance.
  struct Class {
    std::uint64_t members = 0;  // in the stretches yet to begin
    std::uint64_t stretches = 0;
    std::uint64_t left = 0;    // in this stretch
    std::uint64_t chosen = 0;  // the value of `left` at which one is held out
  };

  std::vector<Class> classes_;
};

// Holds out the conversations with the lowest keys, so that equal ones fall on one side.
class HeldConversations {
 public:
  using Key = std::uint16_t;
  static Key key_of(const Conversation& conversation);

  void count(Key key) { ++counts_[key]; }

  // Keys below it are held out. With a share above 0, neither side is empty unless all keys are equal.
  std::uint32_t threshold(double share) const;

 private:
  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(1U << 16);
};

}  // namespace potluck
