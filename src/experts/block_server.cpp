#include "experts/block_server.h"

namespace potluck {
namespace {

constexpr std::uint64_t most_waiting = 32;
constexpr Duration room_time = std::chrono::minutes(2);
constexpr Duration fetch_time = std::chrono::minutes(2);

}  // namespace

BlockServer::BlockServer(const Split& split, const BlobHash& weights, BlockSpan span, EngineProcess engine,
                         PeerCalls& calls)
    : split_(split),
      weights_(weights),
      span_(span),
      calls_(calls),
      memory_(HostMemory::of(split, span.count())),
      waiting_(memory_.waiting),
      engine_(std::move(engine)),
      sequences_(split, memory_.sequences) {}

Result<Bytes> BlockServer::handle(const VolunteerKey& from, ByteView body, const std::stop_token& stop) {
  ByteReader reader(body);
  const auto call = TRY(read_call(reader));
  if (call.weights != weights_) return fail(Cause::missing, "it has other weights");
  TRY(check_call(split_, span_, call));
  const auto sizes = CallSizes::of(split_, call);
  const auto bytes =
      (call.backward ? 2 : 1) * array_size(sizes.activations, call.eight_bits) + array_size(sizes.adapters, false);
  const auto room = waiting_.take(from, std::max(bytes, memory_.waiting / most_waiting), room_time, stop);
  if (!room) return fail(Cause::unreachable, "it is too busy");
  if (!call.ticket) return run(from, call, reader.rest(), stop);
  const auto request = request_for(PeerRoute::arrays, Named{*call.ticket});
  return run(from, call, TRY(calls_.call({from}, request, bytes, fetch_time, stop)), stop);
}

Result<Bytes> BlockServer::run(const VolunteerKey& from, const BlockCall& call, ByteView arrays,
                               const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  const auto sizes = CallSizes::of(split_, call);
  Batch batch{.samples = call.samples};
  batch.values.reserve(sizes.activations + sizes.adapters);
  ByteReader reader(arrays);
  TRY(read_array(reader, sizes.activations, call.eight_bits, batch.values));
  if (call.backward) TRY(read_array(reader, sizes.activations, call.eight_bits, batch.answers));
  TRY(read_array(reader, sizes.adapters, false, batch.values));
  if (!reader.finished()) return fail(Cause::damaged, "its values have the wrong shape");
  BlockTask task{.cuts = split_.cuts(call.span), .adapting = call.adapting};
  if (call.sequence) TRY(sequences_.advance(from, call, task));
  const auto made = engine_.run_block(std::move(task), std::move(batch), stop);
  if (!made) {
    sequences_.clear();
    return std::unexpected(made.error());
  }
  if (!all_finite(bytes_of(made->values)) || !all_finite(bytes_of(made->answers)))
    return fail(Cause::failed, "these values give results that are not finite");
  Bytes answer;
  answer.reserve(array_size(made->values.size(), call.eight_bits) + array_size(made->answers.size(), false));
  write_array(made->values, call.eight_bits, answer);
  write_array(made->answers, false, answer);
  return answer;
}

}  // namespace potluck
