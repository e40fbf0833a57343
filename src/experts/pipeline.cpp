#include "experts/pipeline.h"

#include "base/log.h"

namespace potluck {
namespace {

// In one token's hop, or one way of a batch. Values that no host can work on would otherwise go round for ever.
constexpr int most_failures = 12;

}  // namespace

Pipeline::Pipeline(const Split& split, const BlobHash& weights, KnownHosts& hosts, PeerCalls& calls,
                   const PipelineOptions& options)
    : split_(split), weights_(weights), hosts_(hosts), calls_(calls), options_(options) {}

Result<KnownHosts::Choice> Pipeline::choose(BlockSpan span, const Adapters& adapters, const std::stop_token& stop) {
  auto choice = TRY(hosts_.choose(span.first, options_.patience, stop));
  span.end = std::min(span.end, choice.end);
  while (sizeof(float) * split_.count_values(split_.within(adapters.shape, span)) > split_.array_bytes()) --span.end;
  INVARIANT(span.count() > 0, "adapters that were not checked");
  choice.end = span.end;
  return choice;
}

BlockCall Pipeline::call_for(BlockSpan span, std::uint32_t samples, std::size_t values,
                             const Adapters& adapters) const {
  return {.weights = weights_,
          .span = span,
          .samples = samples,
          .tokens = static_cast<std::uint32_t>(values / samples / split_.width()),
          .eight_bits = options_.eight_bits,
          .adapting = split_.within(adapters.shape, span)};
}

std::size_t Pipeline::offset_of(BlockSpan span, const Adapters& adapters) const {
  return split_.count_values(split_.within(adapters.shape, {0, span.first}));
}

Result<Bytes> Pipeline::handle(const VolunteerKey& from, ByteView request) {
  const auto ticket = TRY(decode_from_peer<Named>(body_in(request))).hash;
  const std::scoped_lock lock(mutex_);
  auto offer = offered_.extract({from, ticket});
  if (!offer) return fail(Cause::missing, "the caller has no such arrays");
  return std::move(offer.mapped());
}

Result<Pipeline::Answer> Pipeline::send(const Peer& host, BlockCall call, Bytes arrays, const std::stop_token& stop) {
  const auto ticket = unpredictable<BlobHash>();
  if (arrays.size() > inline_array_bytes) {
    call.ticket = ticket;
    const std::scoped_lock lock(mutex_);
    offered_[{host.key, ticket}] = std::exchange(arrays, {});
  }
  auto request = write_call(call);
  append(request, arrays);
  const auto sizes = CallSizes::of(split_, call);
  const auto of_adapters = call.backward ? sizes.adapters : 0;
  const auto most = array_size(sizes.activations, call.eight_bits) + array_size(of_adapters, false);
  const auto given = calls_.call(host, request, most, options_.patience, stop);
  {
    const std::scoped_lock lock(mutex_);
    offered_.erase({host.key, ticket});
  }
  if (!given) return std::unexpected(given.error());
  ByteReader reader(*given);
  Answer answer;
  TRY(read_array(reader, sizes.activations, call.eight_bits, answer.activations));
  TRY(read_array(reader, of_adapters, false, answer.of_adapters));
  if (!reader.finished()) return fail(Cause::damaged, "its values have the wrong shape");
  return answer;
}

Result<std::optional<Pipeline::Answer>> Pipeline::attempt(const Peer& host, const BlockCall& call,
                                                          std::span<const float> input, std::span<const float> gradient,
                                                          const Adapters& adapters, int& failures,
                                                          const std::stop_token& stop) {
  const auto own = adapters.values.subspan(offset_of(call.span, adapters), CallSizes::of(split_, call).adapters);
  if (!all_finite(bytes_of(input)) || !all_finite(bytes_of(gradient)) || !all_finite(bytes_of(own)))
    return fail(Cause::not_finite, "the values are no longer finite");
  Bytes arrays;
  write_array(input, call.eight_bits, arrays);
  write_array(gradient, call.eight_bits, arrays);
  write_array(own, false, arrays);
  auto answer = send(host, call, std::move(arrays), stop);
  if (answer) return *std::move(answer);
  if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
  if (++failures == most_failures) {
    return fail(Cause::failed, "calls to hosts have failed {} times, and the last, for {}, because {}", failures,
                call.span.name(), answer.error().message);
  }
  // It has made room for others, which is no fault.
  if (call.seen > 0 && answer.error().cause == Cause::missing) return std::nullopt;
  log_warning(format_text("host {} failed with {}: {}", host.key.brief(), call.span.name(), answer.error().message));
  hosts_.blame(host.key);
  return std::nullopt;
}

// Gives the hop's host all that it has not seen, and the next hop whatever is new to that.
Result<> Pipeline::advance(std::size_t index, const Adapters& adapters, const std::stop_token& stop) {
  const std::size_t width = split_.width();
  int failures = 0;
  while (hops_[index].seen * width < hops_[index].input.size()) {
    if (const auto span = hops_[index].span; !hops_[index].host) {
      auto [host, end] = TRY(choose(span, adapters, stop));
      if (end < span.end) hops_.insert(hops_.begin() + static_cast<std::ptrdiff_t>(index) + 1, {{end, span.end}});
      hops_[index] = {{span.first, end}, std::move(host), std::move(hops_[index].input)};
    }
    auto& hop = hops_[index];
    auto input = std::span(hop.input).subspan(hop.seen * width);
    input = input.first(std::min(input.size(), split_.call_tokens() * width));
    auto call = call_for(hop.span, 1, input.size(), adapters);
    // A sequence that begins takes the place of the host's last one for these blocks.
    call.sequence = hop.span.first;
    call.seen = hop.seen;
    const auto answer = TRY(attempt(hop.host.value_or(Peer()), call, input, {}, adapters, failures, stop));
    if (!answer) {
      hop.host.reset();
      hop.seen = 0;
      continue;
    }
    auto& next = hops_[index + 1].input;
    const auto known = std::min(next.size() - hop.seen * width, input.size());
    next.append_range(std::span(answer->activations).subspan(known));
    hop.seen += call.tokens;
  }
  return {};
}

Result<Pipeline::Values> Pipeline::extend(std::span<const float> input, const Adapters& adapters,
                                          const std::stop_token& stop) {
  if (hops_.empty()) hops_ = {{split_.all()}, {}};
  hops_.front().input.append_range(input);
  for (std::size_t index = 0; index + 1 < hops_.size(); ++index) TRY(advance(index, adapters, stop));
  for (const auto& hop : hops_) hosts_.forgive(hop.host.value_or(Peer()).key);
  return Values(std::from_range, std::span(hops_.back().input).last(input.size()));
}

Result<Pipeline::Passage> Pipeline::forward(std::uint32_t samples, Values input, const Adapters& adapters,
                                            const std::stop_token& stop) {
  Passage passage{.samples = samples, .output = std::move(input)};
  int failures = 0;
  for (auto rest = split_.all(); rest.count() > 0;) {
    const auto [host, end] = TRY(choose(rest, adapters, stop));
    const auto call = call_for({rest.first, end}, samples, passage.output.size(), adapters);
    auto answer = TRY(attempt(host, call, passage.output, {}, adapters, failures, stop));
    if (!answer) continue;
    passage.legs.push_back({call.span, std::exchange(passage.output, std::move(answer->activations))});
    rest.first = end;
  }
  return passage;
}

Result<Pipeline::Values> Pipeline::backward(Passage passage, Values gradient, const Adapters& adapters,
                                            std::span<float> of_adapters, const std::stop_token& stop) {
  auto& legs = passage.legs;
  std::vector<VolunteerKey> sound;
  int failures = 0;
  while (!legs.empty()) {
    const auto span = legs.back().span;
    const auto [host, end] = TRY(choose(span, adapters, stop));
    auto call = call_for({span.first, end}, passage.samples, gradient.size(), adapters);
    // Where no host has the whole leg any longer, it is cut in two by going forward again.
    call.backward = end == span.end;
    auto answer =
        TRY(attempt(host, call, legs.back().input, std::span(gradient).first(call.backward ? gradient.size() : 0),
                    adapters, failures, stop));
    if (!answer) continue;
    if (!call.backward) {
      legs.back().span.end = end;
      legs.push_back({{end, span.end}, std::move(answer->activations)});
      continue;
    }
    for (auto at = offset_of(span, adapters); const auto value : answer->of_adapters) of_adapters[at++] += value;
    gradient = std::move(answer->activations);
    sound.push_back(host.key);
    legs.pop_back();
  }
  for (const auto& key : sound) hosts_.forgive(key);
  return gradient;
}

}  // namespace potluck
