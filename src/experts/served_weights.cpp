#include "experts/served_weights.h"

#include <set>

#include "client/peer_links.h"
#include "weights/array_index.h"
#include "weights/merged.h"

namespace potluck {
namespace {

// A stored array, read one tensor at a time.
class Pieces {
 public:
  Pieces(BlobSource& blobs, const BlobHash& index, Slices slices, std::vector<BlobHash> hashes)
      : blobs_(blobs), index_(index), slices_(std::move(slices)), hashes_(std::move(hashes)) {}

  std::span<const BlobHash> holding(const Parameter& tensor) const {
    const auto first = slice_at(tensor.offset);
    return std::span(hashes_).subspan(first, slice_at(tensor.offset + tensor.size() - 1) + 1 - first);
  }

  Result<> read(const Parameter& tensor, std::span<float> into) {
    for (auto at = tensor.offset; !into.empty();) {
      const auto index = slice_at(at);
      const auto& slice = slices_[index];
      auto& [held, bytes] = last_[slice.kind];
      if (held != hashes_[index]) bytes = TRY(blobs_.get(hashes_[index], sizeof(float) * slice.count));
      held = hashes_[index];
      if (bytes.size() != sizeof(float) * slice.count) return misfit(index_);
      const auto count = std::min<std::size_t>(into.size(), slice.begin + slice.count - at);
      std::memcpy(into.data(), bytes.data() + sizeof(float) * (at - slice.begin), sizeof(float) * count);
      into = into.subspan(count);
      at += count;
    }
    return {};
  }

 private:
  std::size_t slice_at(std::size_t offset) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(slices_, offset, {}, &Slice::begin) - slices_.begin()) - 1;
  }

  BlobSource& blobs_;
  BlobHash index_;
  Slices slices_;
  std::vector<BlobHash> hashes_;
  std::map<TensorKind, std::pair<BlobHash, Bytes>> last_;
};

Result<> load_from_pieces(Remote& remote, const Graph& campaign, const BlobHash& index, const Split& split,
                          std::span<const std::size_t> tensors, std::span<float> weights, const std::stop_token& stop) {
  const auto slices = slices_of(campaign);
  Pieces pieces(remote, index, slices, TRY(pieces_of_array(remote, index, slices)));
  // Adapters are the last parameters, so the two graphs number the others alike.
  std::set<BlobHash> needed;
  for (const auto tensor : tensors) needed.insert_range(pieces.holding(campaign.parameters[tensor]));
  if (const auto peers = remote.link().detours->peers())
    peers->prefetch(std::vector(std::from_range, needed), sizeof(float) * slice_values, stop);
  const auto adapters = adapters_of(campaign);
  for (const auto tensor : tensors) {
    const auto& place = split.graph().parameters[tensor];
    const auto into = weights.subspan(place.offset, place.size());
    TRY(pieces.read(campaign.parameters[tensor], into));
    if (!adapters.contains(tensor)) continue;
    const auto [first, second] = adapters.at(tensor);
    std::vector<float> a(campaign.parameters[first].size());
    std::vector<float> b(campaign.parameters[second].size());
    TRY(pieces.read(campaign.parameters[first], a));
    TRY(pieces.read(campaign.parameters[second], b));
    add_adapter(campaign.model.lora, a, b, into);
  }
  return {};
}

}  // namespace

Result<Entry> find_served(Remote& remote) {
  Chain chain(TRY(remote.campaign()));
  const auto wanted = remote.link().release;
  std::optional<Entry> served;
  TRY(remote.follow(chain, [&](const Chain&, const Entry& entry) -> Result<> {
    const bool released = entry.kind == EntryKind::release && entry.number() == wanted.value_or(entry.number());
    if (released || (!served && !wanted)) served = entry;
    return {};
  }));
  if (!served) return fail(Cause::input, "the campaign has no release {}.", wanted.value_or(0));
  return *served;
}

Result<> load_tensors(Remote& remote, const Graph& campaign, const Entry& served, const Split& split,
                      std::span<const std::size_t> tensors, std::span<float> weights, const std::stop_token& stop) {
  const auto loaded = load_from_pieces(remote, campaign, served.weights, split, tensors, weights, stop);
  if (loaded || loaded.error().cause != Cause::missing) return loaded;
  if (served.kind == EntryKind::release)
    return fail(Cause::failed, "the hub no longer has release {}.", served.number());
  return fail(Cause::failed,
              "the campaign has moved on from its first weights, and has no release for hosts to serve yet.");
}

}  // namespace potluck
