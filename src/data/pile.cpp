#include "data/pile.h"

#include "base/shuffle.h"
#include "base/wording.h"
#include "data/walk.h"

namespace potluck {
namespace {

// Neighbouring shards are made together, as their samples are neighbours on the disk too. They take about this much.
constexpr std::uint64_t group_bytes = 64 * limits::MiB;

}  // namespace

// The samples of a group of shards.
struct Pile::Hands {
  struct Place {
    std::size_t offset;
    std::size_t size;
  };

  Bytes bytes;
  std::vector<std::vector<Place>> places;  // for each shard
};

Result<Pile> Pile::create(const fs::path& folder, const ShardLayout& layout) {
  auto samples = TRY(GrowingFile::scratch(folder));
  auto ends = TRY(GrowingFile::scratch(folder));
  return Pile(layout, std::move(samples), std::move(ends));
}

Result<> Pile::add(ByteView sample) {
  TRY(samples_.append(sample));
  ++size_;
  if (layout_.sample_bytes > 0) return {};
  return ends_.append(bytes_of(std::array{samples_.size()}));
}

Result<std::uint64_t> Pile::offset_of(std::uint64_t sample) {
  if (layout_.sample_bytes > 0 || sample == 0) return sample * layout_.sample_bytes;
  return ends_.read_at<std::uint64_t>((sample - 1) * sizeof(std::uint64_t));
}

// Gives a sample each to `hand` and those after it, as far as the pile goes.
Result<> Pile::read_run(std::uint64_t first, std::uint64_t count, std::size_t hand, Hands& hands) {
  if (first >= size_ || count == 0) return {};
  const auto begin = TRY(offset_of(first));
  const auto end = TRY(offset_of(std::min(size_, first + count)));
  auto at = hands.bytes.size();
  hands.bytes.resize(at + (end - begin));
  TRY(samples_.read_at(begin, std::span(hands.bytes).subspan(at)));
  while (at < hands.bytes.size()) {
    const auto size = layout_.first_bytes(ByteView(hands.bytes).subspan(at));
    hands.places.at(hand++).push_back({.offset = at, .size = size});
    at += size;
  }
  return {};
}

Result<> Pile::gather(std::uint64_t shards, std::uint64_t first_shard, Hands& hands) {
  const std::uint64_t wanted = hands.places.size();
  for (std::uint64_t row = 0; row * shards < size_; ++row) {
    // Each row starts at another shard, or data that repeats with the count of shards would be sorted, not mixed.
    const auto column = (first_shard + Random(0, Stream::shuffles, 1).at(row) % shards) % shards;
    const auto unwrapped = std::min(wanted, shards - column);
    TRY(read_run(row * shards + column, unwrapped, 0, hands));
    TRY(read_run(row * shards, wanted - unwrapped, unwrapped, hands));
  }
  return {};
}

Result<std::vector<Shard>> Pile::deal(std::uint64_t count, BlobSink& sink,
                                      const std::function<Result<>(double)>& report) {
  const auto shard_memory = (bytes() + 2 * sizeof(Hands::Place) * size_) / std::max<std::uint64_t>(count, 1) + 1;
  const auto group = std::max<std::uint64_t>(1, group_bytes / shard_memory);
  std::vector<Shard> shards;
  Hands hands;
  hands.bytes.reserve(std::min(bytes(), group_bytes + group_bytes / 8));
  while (shards.size() < count) {
    hands.bytes.clear();
    hands.places.assign(std::min(group, count - shards.size()), {});
    TRY(gather(count, shards.size(), hands));
    for (auto& places : hands.places) {
      shuffle(places, Random(shards.size(), Stream::shuffles, 2));
      auto shard = copy_of(bytes_of(layout_.magic()));
      for (const auto& place : places) append(shard, ByteView(hands.bytes).subspan(place.offset, place.size));
      if (shard.size() > limits::shard_bytes) {
        return fail(Cause::input, "a shard would take {}, over the limit of {}. Use less data, or smaller samples.",
                    say_bytes(shard.size()), say_bytes(limits::shard_bytes));
      }
      const auto hash = TRY(sink.put(shard));
      shards.push_back({.hash = hash, .bytes = shard.size(), .tokens = places.size() * layout_.tokens_per_sample()});
      TRY(report(static_cast<double>(shards.size()) / static_cast<double>(count)));
    }
  }
  return shards;
}

}  // namespace potluck
