// What passes between a host and its callers. docs/formats.md has the bytes.
#pragma once

#include "experts/split.h"
#include "mixture/expert_calls.h"

namespace potluck {

// A host fetches larger arrays from its caller once it has room for them, so no caller can make it hold more.
inline constexpr std::uint64_t inline_array_bytes = 32 << 10;
inline constexpr std::uint64_t block_request_bytes = 48 << 10;

// A host gives it only to one who names its weights.
struct HostCard {
  std::uint32_t format = 1;
  BlockSpan span;
  bool ready = false;  // else it is still fetching them

  void fields(auto& field) {
    field("format", format, Range{1, 1});
    span.fields(field);
    field("ready", ready);
  }
};

// Its arrays are the input, for `backward` the output's gradient, and unless tokens are `seen` the adapters. The answer
// is the output, or the gradients of the input and the adapters.
struct BlockCall {
  BlobHash weights;
  BlockSpan span;
  std::uint32_t samples = 1;
  std::uint32_t tokens = 1;  // in each
  bool eight_bits = false;   // for all arrays but the adapters'
  bool backward = false;
  Adapting adapting;
  std::optional<std::uint64_t> sequence;  // the caller's number for it
  std::uint32_t seen = 0;
  std::optional<BlobHash> ticket;  // by which to fetch the arrays, if they do not follow

  void fields(auto& field) {
    field("weights", weights);
    span.fields(field);
    field("samples", samples, Range{1, 1 << 20});
    field("tokens", tokens, Range{1, 1 << 24});
    field("eight_bits", eight_bits);
    field("backward", backward);
    adapting.fields(field);
    field("sequence", sequence);
    field("seen", seen, Range{0, 1 << 24});
    field("ticket", ticket);
  }
};

Bytes write_card(const HostCard& card);
// Fails unless it fits a model of so many blocks.
Result<HostCard> read_card(ByteView bytes, std::uint32_t blocks);

// A request, to which the arrays may be appended.
Bytes write_call(const BlockCall& call);
// Leaves the reader at the arrays.
Result<BlockCall> read_call(ByteReader& body);

// Whether a host of these blocks takes it. All else takes only a call that has passed.
Result<> check_call(const Split& split, BlockSpan held, const BlockCall& call);

// In values.
struct CallSizes {
  std::size_t activations = 0;
  std::size_t adapters = 0;

  static CallSizes of(const Split& split, const BlockCall& call);
};

std::size_t array_size(std::size_t values, bool eight_bits);
void write_array(std::span<const float> values, bool eight_bits, Bytes& out);
// Appends to `into`. Fails if bytes are missing, or a value is not finite.
Result<> read_array(ByteReader& reader, std::size_t values, bool eight_bits, std::vector<float>& into);

}  // namespace potluck
