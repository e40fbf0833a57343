#include "tree/niche_tree.h"

#include <ranges>

#include "base/headed.h"
#include "base/text.h"

namespace potluck {

Result<Branch> Branch::load(BlobSource& blobs, const std::optional<BlobHash>& hash) {
  if (!hash) return Branch();
  const auto bytes = TRY(blobs.get(*hash, most_bytes));
  ByteReader reader(bytes);
  auto branch = TRY(read_head<Branch>(reader, "a branch of the tree"));
  for (auto& niche : branch.niches) std::ranges::copy(reader.take(key_bytes), niche.key.costs.begin());
  if (reader.finished()) return branch;
  return fail(Cause::damaged, "a branch of the tree has the wrong size");
}

Bytes Branch::encode() const {
  auto bytes = head_of(*this);
  for (const auto& niche : niches) append(bytes, niche.key.costs);
  return bytes;
}

const Niche* Branch::choose(const Runs& runs, const NicheKey& parent) const {
  const Niche* best = nullptr;
  auto least = UINT64_MAX;
  for (const auto& niche : niches) {
    const auto cost = niche.key.cost(runs);
    if (cost >= least || !niche.key.claims(runs, cost, parent)) continue;
    best = &niche;
    least = cost;
  }
  return best;
}

Result<NichePath> NichePath::parse(std::string_view text) {
  NichePath path;
  const auto plain = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_'; };
  for (const auto part : std::views::split(trimmed(text), '/')) {
    const auto& name = path.names.emplace_back(ascii_lowered(std::string_view(part)));
    if (!name.empty() && name.size() <= Niche::name_bytes && std::ranges::all_of(name, plain) &&
        path.names.size() <= deepest)
      continue;
    return fail(
        Cause::input,
        "`{}` is not a niche such as code/python: up to {} names, each of up to {} letters a to z, digits, - and _.",
        printable(shortened(well_formed(text), 100)), deepest, Niche::name_bytes);
  }
  return path;
}

NichePath NichePath::of(std::span<const Niche> line) {
  return {{std::from_range, line | std::views::drop(1) | std::views::transform(&Niche::name)}};
}

std::string NichePath::text() const { return {std::from_range, std::views::join_with(names, '/')}; }

Result<std::vector<Niche>> NicheTree::descend(
    const std::function<const Niche*(const Branch&, std::span<const Niche>)>& next) const {
  auto line = TRY(Branch::load(blobs_, root_)).niches;
  if (line.size() != 1) return fail(Cause::damaged, "the tree has no single root");
  while (line.size() <= NichePath::deepest) {
    const auto branch = TRY(children_of(line.back()));
    const auto* child = next(branch, line);
    if (child == nullptr) break;
    line.push_back(*child);
  }
  return line;
}

Result<std::vector<Niche>> NicheTree::route(const Runs& runs) const {
  return descend(
      [&](const Branch& branch, std::span<const Niche> line) { return branch.choose(runs, line.back().key); });
}

Result<std::vector<Niche>> NicheTree::follow(const NichePath& path) const {
  return descend([&](const Branch& branch, std::span<const Niche> line) -> const Niche* {
    if (line.size() > path.names.size()) return nullptr;
    const auto found = std::ranges::find(branch.niches, path.names[line.size() - 1], &Niche::name);
    return found == branch.niches.end() ? nullptr : &*found;
  });
}

Result<std::vector<Bytes>> NicheTree::with(const NichePath& path, std::optional<Niche> niche) const {
  auto line = TRY(follow(path.parent()));
  INVARIANT(line.size() == path.names.size(), "a niche at {} without its parent", path.text());
  std::vector<Bytes> blobs;
  for (; !line.empty(); line.pop_back()) {
    auto& parent = line.back();
    auto branch = TRY(children_of(parent));
    std::erase_if(branch.niches, [&](const Niche& each) { return each.name == path.names[line.size() - 1]; });
    if (niche) branch.niches.push_back(*std::move(niche));
    std::ranges::sort(branch.niches, {}, &Niche::name);
    parent.below = 0;
    for (const auto& child : branch.niches) parent.below += 1 + child.below;
    parent.children.reset();
    if (parent.below > 0) parent.children = hash_of(blobs.emplace_back(branch.encode()));
    niche = std::move(parent);
  }
  blobs.push_back(Branch{.niches = {niche.value_or(Niche())}}.encode());
  return blobs;
}

std::string say_route(std::span<const Niche> line) {
  std::string text = "base";
  for (const auto& niche : line.subspan(1)) text += " > " + printable(niche.name);
  return text;
}

}  // namespace potluck
