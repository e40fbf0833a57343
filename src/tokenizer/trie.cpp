#include "tokenizer/trie.h"

#include <algorithm>
#include <queue>

namespace potluck::tokenizing {

Trie::Trie(std::vector<Entry> entries) {
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    const auto order = a.text.compare(b.text);
    return order != 0 ? order < 0 : a.value < b.value;
  });
  // For each node in turn, the entries that start with its `depth` bytes.
  struct Below {
    std::size_t begin, end, depth;
  };
  std::queue<Below> waiting;
  waiting.push({0, entries.size(), 0});
  for (std::size_t node = 0; !waiting.empty(); ++node, waiting.pop()) {
    auto [next, end, depth] = waiting.front();
    if (next < end && entries[next].text.size() == depth) nodes_[node].value = entries[next].value;
    while (next < end && entries[next].text.size() == depth) ++next;
    nodes_[node].first_child = static_cast<std::uint32_t>(nodes_.size());
    while (next < end) {
      const auto begin = next;
      const char label = entries[begin].text[depth];
      while (next < end && entries[next].text[depth] == label) ++next;
      waiting.push({begin, next, depth + 1});
      nodes_.emplace_back();
      labels_ += label;
      ++nodes_[node].children;
    }
  }
  for (std::size_t byte = 0; byte < first_.size(); ++byte) first_[byte] = child(0, static_cast<char>(byte));
}

}  // namespace potluck::tokenizing
