// Sends activations through every block, from host to host. It keeps what each host was given, so that another can take
// the place of one that fails.
#pragma once

#include "experts/known_hosts.h"

namespace potluck {

struct PipelineOptions {
  bool eight_bits = false;
  Duration patience = std::chrono::minutes(2);  // for a call, and for a host to turn up
};

// `extend` and `restart` are for one thread; the rest for any.
class Pipeline {
 public:
  using Values = std::vector<float>;

  // A caller's own, which have passed Split::check_size. The values must not change during a call or a sequence.
  struct Adapters {
    Adapting shape;
    std::span<const float> values;
  };

  // One batch on its way: (B, T, C) with B × T at most a call's tokens.
  struct Passage {
    struct Leg {
      BlockSpan span;
      Values input;
    };

    std::uint32_t samples = 0;
    std::vector<Leg> legs;
    Values output;
  };

  // All but the hash and the options must outlive it.
  Pipeline(const Split& split, const BlobHash& weights, KnownHosts& hosts, PeerCalls& calls,
           const PipelineOptions& options);

  // (T, C) -> (T, C), for tokens that follow all since `restart`.
  Result<Values> extend(std::span<const float> input, const Adapters& adapters, const std::stop_token& stop);
  void restart() { hops_.clear(); }

  Result<Passage> forward(std::uint32_t samples, Values input, const Adapters& adapters, const std::stop_token& stop);
  // From the output's gradient to the input's. It adds the adapters' to `of_adapters`.
  Result<Values> backward(Passage passage, Values gradient, const Adapters& adapters, std::span<float> of_adapters,
                          const std::stop_token& stop);

  // A host's request to the route `arrays`.
  Result<Bytes> handle(const VolunteerKey& from, ByteView request);

 private:
  struct Hop {
    BlockSpan span;
    std::optional<Peer> host;
    Values input;  // of every token so far
    std::uint32_t seen = 0;
  };
  struct Answer {
    Values activations;
    Values of_adapters;
  };

  Result<KnownHosts::Choice> choose(BlockSpan span, const Adapters& adapters, const std::stop_token& stop);
  BlockCall call_for(BlockSpan span, std::uint32_t samples, std::size_t values, const Adapters& adapters) const;
  std::size_t offset_of(BlockSpan span, const Adapters& adapters) const;
  Result<Answer> send(const Peer& host, BlockCall call, Bytes arrays, const std::stop_token& stop);
  // Yields nothing, and blames the host, if another try should follow. It counts up `failures`.
  Result<std::optional<Answer>> attempt(const Peer& host, const BlockCall& call, std::span<const float> input,
                                        std::span<const float> gradient, const Adapters& adapters, int& failures,
                                        const std::stop_token& stop);
  Result<> advance(std::size_t index, const Adapters& adapters, const std::stop_token& stop);

  const Split& split_;
  BlobHash weights_;
  KnownHosts& hosts_;
  PeerCalls& calls_;
  PipelineOptions options_;
  std::vector<Hop> hops_;  // the last has no blocks, and its input is the output
  std::mutex mutex_;
  std::map<std::pair<VolunteerKey, BlobHash>, Bytes> offered_;
};

}  // namespace potluck
