#include "experts/block_calls.h"

#include <ranges>

#include "base/headed.h"
#include "codec/codec.h"

namespace potluck {
namespace {

// A few channels of a transformer's activations dwarf the rest, and spoil all values that share their scale.
constexpr std::size_t values_on_scale = 32;

const Codec& codec_of(bool eight_bits) { return eight_bits ? dense8_codec : dense32_codec; }

auto runs_of(auto values) { return std::views::chunk(values, values_on_scale); }

}  // namespace

Bytes write_card(const HostCard& card) { return copy_of(bytes_of(print_record(card))); }

Result<HostCard> read_card(ByteView bytes, std::uint32_t blocks) {
  const auto card = TRY(parse_record<HostCard>(text_of(bytes), "the host's card"));
  if (card.span.first < card.span.end && card.span.end <= blocks) return card;
  return fail(Cause::damaged, "the host's card does not fit this model");
}

Bytes write_call(const BlockCall& call) { return request_of(PeerRoute::block, head_of(call)); }

Result<BlockCall> read_call(ByteReader& body) { return read_head<BlockCall>(body, "the call"); }

Result<> check_call(const Split& split, BlockSpan held, const BlockCall& call) {
  if (!held.holds(call.span.first) || call.span.end <= call.span.first || call.span.end > held.end)
    return fail(Cause::missing, "it has only {}", held.name());
  if (std::uint64_t{call.samples} * call.tokens > split.call_tokens())
    return fail(Cause::failed, "a call has at most {} tokens", split.call_tokens());
  if (call.seen + call.tokens > split.sequence_tokens())
    return fail(Cause::failed, "a sequence has at most {} tokens", split.sequence_tokens());
  if (call.sequence ? call.backward || call.samples != 1 : call.seen > 0)
    return fail(Cause::damaged, "only a sequence has tokens that were seen, and it is one sample that goes forward");
  TRY(split.check(call.adapting, call.span));
  if (sizeof(float) * split.count_values(call.adapting) > split.array_bytes())
    return fail(Cause::failed, "a call's adapters have at most {} bytes", split.array_bytes());
  return {};
}

CallSizes CallSizes::of(const Split& split, const BlockCall& call) {
  return {.activations = std::size_t{call.samples} * call.tokens * split.width(),
          .adapters = call.seen > 0 ? 0 : split.count_values(call.adapting)};
}

std::size_t array_size(std::size_t values, bool eight_bits) {
  const auto bytes_for = [&](std::size_t count) { return codec_of(eight_bits).max_bytes({.count = count}); };
  return values / values_on_scale * bytes_for(values_on_scale) + bytes_for(values % values_on_scale);
}

void write_array(std::span<const float> values, bool eight_bits, Bytes& out) {
  for (const std::span<const float> run : runs_of(values)) codec_of(eight_bits).encode({.count = run.size()}, run, out);
}

Result<> read_array(ByteReader& reader, std::size_t values, bool eight_bits, std::vector<float>& into) {
  into.resize(into.size() + values);
  const auto fresh = std::span(into).last(values);
  const auto& codec = codec_of(eight_bits);
  for (const std::span<float> run : runs_of(fresh)) {
    const Cut cut{.count = run.size()};
    if (!codec.decode(cut, reader.take(codec.max_bytes(cut)), run))
      return fail(Cause::damaged, "its values have the wrong shape");
  }
  if (all_finite(bytes_of(fresh))) return {};
  return fail(Cause::damaged, "its values are not finite");
}

}  // namespace potluck
