// Samples on the disk, to be dealt to shards like cards.
#pragma once

#include "data/growing_file.h"
#include "data/shards.h"

namespace potluck {

class Pile {
 public:
  static Result<Pile> create(const fs::path& folder, const ShardLayout& layout);

  Result<> add(ByteView sample);

  std::uint64_t size() const { return size_; }
  std::uint64_t bytes() const { return samples_.size(); }

  // Of each `count` samples in a row, every shard gets one. So a shard is a fair sample of the whole, however that was
  // sorted, and sizes differ by one at most. `count` is at most `size()`. `report` may stop the work.
  Result<std::vector<Shard>> deal(std::uint64_t count, BlobSink& sink, const std::function<Result<>(double)>& report);

 private:
  struct Hands;

  Pile(const ShardLayout& layout, GrowingFile samples, GrowingFile ends)
      : layout_(layout), samples_(std::move(samples)), ends_(std::move(ends)) {}

  Result<std::uint64_t> offset_of(std::uint64_t sample);
  Result<> read_run(std::uint64_t first, std::uint64_t count, std::size_t hand, Hands& hands);
  Result<> gather(std::uint64_t shards, std::uint64_t first_shard, Hands& hands);

  ShardLayout layout_;
  GrowingFile samples_;
  GrowingFile ends_;  // of each sample, where their sizes differ
  std::uint64_t size_ = 0;
};

}  // namespace potluck
