// tree-probe score LINK FILE...: for each text, a line of JSON with the route of its start, a hash of the logits that
//   follow that, and its loss with that expert and with none.
// tree-probe grow FOLDER WIDTH DEPTH: makes up a full tree's keys, and prints its root.
// tree-probe time FOLDER WIDTH DEPTH ROOT: routes made-up passages through it.
#include <fstream>
#include <iostream>

#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "client/remote_tree.h"
#include "probe_main.h"
#include "store/blob_store.h"

namespace potluck {
namespace {

Result<> score(const std::string& link, std::span<const std::string> files) {
  const auto routed = TRY(RoutedModel::open(TRY(Link::parse(link)), {.device = Device::cpu, .threads = 2}, {}));
  auto& model = routed->model();
  for (const auto& file : files) {
    const auto text = TRY(read_text(file, limits::MiB));
    const auto start = shortened(text, passage_bytes);
    const auto route = NichePath::of(TRY(routed->meet(start))).text();
    auto tokens = TRY(model.tokenizer().encode(start, file));
    tokens.resize(std::min<std::size_t>(tokens.size(), routed->campaign().graph.model.context));
    const auto logits = TRY(model.engine().next_logits(std::vector<std::int32_t>(std::from_range, tokens)));
    const auto loss = TRY(model.loss_on(text, {}));
    TRY(routed->meet(""));
    const auto base = TRY(model.loss_on(text, {}));
    std::cout << print_json(
                     {{"route", route}, {"logits", hash_of(bytes_of(logits)).hex()}, {"loss", loss}, {"base", base}})
              << '\n';
  }
  return {};
}

// Each niche has a few words of its own, and a leaf's text mixes those of all niches above it.
struct MadeUp {
  std::uint64_t width = 0;
  std::uint64_t depth = 0;
  Random random{0, Stream::initial_weights};

  std::uint64_t leaf_under(std::uint64_t level, std::uint64_t number) {
    for (; level < depth; ++level) number = number * width + random.below(width);
    return number;
  }

  std::string passage_of(std::uint64_t leaf) {
    constexpr std::uint64_t words = 4;
    std::string text;
    while (text.size() < passage_bytes) {
      auto niche = leaf;
      const auto climb = static_cast<std::uint32_t>(random.below(depth));
      for (std::uint32_t i = 0; i < climb; ++i) niche /= width;
      auto letters = Random(1, Stream::initial_weights, climb).at(niche * words + random.below(words));
      for (int i = 0; i < 6; ++i, letters /= 26) text += static_cast<char>('a' + letters % 26);
      text += ' ';
    }
    return text.substr(0, passage_bytes);
  }

  NicheKey key_of(std::uint64_t level, std::uint64_t number) {
    RunCounts counts{};
    std::vector<Runs> own;
    for (int i = 0; i < (level == depth ? 40 : 1000); ++i) {
      auto runs = runs_in(passage_of(leaf_under(level, number)));
      for (const auto run : runs) counts[run] += i % 2;
      if (i % 2 == 0) own.push_back(std::move(runs));
    }
    return NicheKey::of(counts, own);
  }
};

Result<> grow(FolderBlobs& blobs, MadeUp made) {
  std::uint64_t count = 1;
  for (std::uint64_t level = 0; level < made.depth; ++level) count *= made.width;
  std::vector<BlobHash> below;
  for (auto level = made.depth; count > 0; --level, count /= made.width) {
    std::vector<BlobHash> branches;
    Branch branch;
    for (std::uint64_t number = 0; number < count; ++number) {
      branch.niches.push_back({.name = std::to_string(number), .key = made.key_of(level, number)});
      if (!below.empty()) branch.niches.back().children = below[number];
      if (branch.niches.size() == std::min(made.width, count))
        branches.push_back(TRY(blobs.put(std::exchange(branch, {}).encode())));
    }
    below = std::move(branches);
  }
  std::cout << below.front().hex() << '\n';
  return {};
}

Result<> time_routes(const NicheTree& tree, MadeUp made) {
  constexpr int routes = 5000;
  std::chrono::duration<double> spent{0};
  int right = 0;
  for (int i = 0; i < routes; ++i) {
    const auto leaf = made.leaf_under(0, 0);
    const auto text = made.passage_of(leaf);
    const auto began = std::chrono::steady_clock::now();
    const auto line = TRY(tree.route(runs_in(text)));
    spent += std::chrono::steady_clock::now() - began;
    right += line.size() == made.depth + 1 && line.back().name == std::to_string(leaf) ? 1 : 0;
  }
  std::ifstream status("/proc/self/status");
  std::uint64_t peak = 0;
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  status >> peak;
  std::cout << print_json({{"seconds", spent.count() / routes},
                           {"right", static_cast<double>(right) / routes},
                           {"memory", 1024 * peak}})
            << '\n';
  return {};
}

Result<> probe(std::span<const std::string> words) {
  if (words.size() >= 3 && words[0] == "score") return score(words[1], words.subspan(2));
  if (words.size() < 4) return fail(Cause::input, "usage: tree-probe score | grow | time ...");
  FolderBlobs blobs(words[1]);
  const MadeUp made{parse_count(words[2]).value_or(2), parse_count(words[3]).value_or(1)};
  if (words[0] == "grow") return grow(blobs, made);
  return time_routes({blobs, BlobHash::parse(words.back()).value_or(BlobHash())}, made);
}

}  // namespace
}  // namespace potluck

int main(int count, char** words) { return potluck::run_probe(count, words, potluck::probe); }
