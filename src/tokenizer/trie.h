// Finds the strings of a fixed set that a text starts with.
#pragma once

#include <array>

#include "base/bytes.h"

namespace potluck::tokenizing {

class Trie {
 public:
  struct Entry {
    std::string_view text;
    std::int32_t value = 0;  // not negative
  };

  struct Match {
    std::size_t bytes = 0;  // 0 if there is none
    std::int32_t value = 0;
  };

  // An empty string never matches. Of equal strings, the one with the least value does.
  explicit Trie(std::vector<Entry> entries = {});

  bool empty() const { return nodes_.size() == 1; }

  // Shortest first.
  void for_each_prefix(std::string_view text, const auto& take) const {
    auto node = text.empty() ? 0 : first_[bytes_of(text)[0]];
    for (std::size_t bytes = 1; node != 0; ++bytes) {
      if (nodes_[node].value >= 0) take(Match{bytes, nodes_[node].value});
      node = bytes < text.size() ? child(node, text[bytes]) : 0;
    }
  }

  Match longest_prefix(std::string_view text) const {
    Match longest;
    for_each_prefix(text, [&](Match match) { longest = match; });
    return longest;
  }

 private:
  // A node's children lie side by side.
  struct Node {
    std::uint32_t first_child = 0;
    std::uint32_t children = 0;
    std::int32_t value = -1;
  };

  // The root is node 0 and nobody's child, so 0 means none.
  std::uint32_t child(std::uint32_t node, char label) const {
    const auto first = nodes_[node].first_child;
    const auto found = std::string_view(labels_.data() + first, nodes_[node].children).find(label);
    return found == std::string_view::npos ? 0 : first + static_cast<std::uint32_t>(found);
  }

  std::vector<Node> nodes_ = std::vector<Node>(1);
  std::string labels_ = std::string(1, '\0');  // by node, the byte that leads to it
  std::array<std::uint32_t, 256> first_{};     // the root's children
};

}  // namespace potluck::tokenizing
