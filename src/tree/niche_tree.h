// A tree of niches, from general to specialised, as blobs that name each other. A route reads one for each level, and
// keeps none, so neither its time nor its memory follows the tree's size.
#pragma once

#include <functional>

#include "base/fields.h"
#include "base/hash.h"
#include "tree/niche_key.h"

namespace potluck {

struct Niche {
  static constexpr std::size_t name_bytes = 40;

  std::string name;                // empty at the root, which has only the base
  std::optional<BlobHash> expert;  // LoRA's adapters for the base
  std::optional<BlobHash> held_out;
  std::optional<BlobHash> children;
  VolunteerKey author;
  double loss = 0;  // of its expert on what is held out, and of what had that text before the niche was made
  double before = 0;
  std::uint64_t below = 0;  // niches
  NicheKey key;

  void fields(auto& field) {
    field("name", name, Range{0, name_bytes});
    field("expert", expert);
    field("held_out", held_out);
    field("children", children);
    field("author", author);
    field("loss", loss);
    field("before", before);
    field("below", below);
    field("usual", key.usual);
    field("spread", key.spread);
  }
};

// A niche's children, by name. The root's blob has it alone.
struct Branch {
  static constexpr std::size_t most_niches = 32;
  static constexpr std::uint64_t most_bytes = most_niches * (key_bytes + 1024);

  std::uint32_t format = 1;
  std::vector<Niche> niches;

  void fields(auto& field) {
    field("format", format, Range{1, 1});
    field("niches", niches, Range{0, most_niches});
  }

  static Result<Branch> load(BlobSource& blobs, const std::optional<BlobHash>& hash);
  Bytes encode() const;

  // The likeliest of those that claim the text.
  const Niche* choose(const Runs& runs, const NicheKey& parent) const;
};

// Names from the root down, such as code/python. The root's has none.
struct NichePath {
  static constexpr std::size_t deepest = 8;

  std::vector<std::string> names;

  static Result<NichePath> parse(std::string_view text);
  static NichePath of(std::span<const Niche> line);
  std::string text() const;
  NichePath parent() const { return {{names.begin(), names.end() - 1}}; }
};

class NicheTree {
 public:
  // The blobs must outlive it.
  NicheTree(BlobSource& blobs, const BlobHash& root) : blobs_(blobs), root_(root) {}

  // Both yield a line of niches from the root down. The first ends where no child claims the text, and the second
  // where the path leaves the tree.
  Result<std::vector<Niche>> route(const Runs& runs) const;
  Result<std::vector<Niche>> follow(const NichePath& path) const;
  Result<Branch> children_of(const Niche& niche) const { return Branch::load(blobs_, niche.children); }

  // The blobs of a tree with that niche at the path, or with none there; the last is its root. The parent must exist.
  Result<std::vector<Bytes>> with(const NichePath& path, std::optional<Niche> niche) const;

 private:
  Result<std::vector<Niche>> descend(
      const std::function<const Niche*(const Branch&, std::span<const Niche>)>& next) const;

  BlobSource& blobs_;
  BlobHash root_;
};

// "base > code > python"
std::string say_route(std::span<const Niche> line);

}  // namespace potluck
