#include "mixture/expert_calls.h"

#include <cstring>

#include "base/headed.h"

namespace potluck {

template <class Message>
std::string print_note(const Message& message) {
  return print_record(message);
}

template <class Message>
Result<Message> parse_note(ByteView text) {
  return parse_record<Message>(text_of(text), "the message about experts");
}

template <class Message>
Bytes request_with(PeerRoute route, const Message& message) {
  return request_of(route, head_of(message));
}

template <class Message>
Result<Message> read_note(ByteReader& body) {
  return read_head<Message>(body, "the message about experts");
}

template std::string print_note(const Charge&);
template Result<Charge> parse_note(ByteView);
template std::string print_note(const ExpertNote&);
template Result<ExpertNote> parse_note(ByteView);
template std::string print_note(const Roll&);
template Result<Roll> parse_note(ByteView);
template Bytes request_with(PeerRoute, const ChargeWish&);
template Result<ChargeWish> read_note(ByteReader&);
template Bytes request_with(PeerRoute, const ExpertNote&);
template Result<ExpertNote> read_note(ByteReader&);
template Bytes request_with(PeerRoute, const ExpertCall&);
template Result<ExpertCall> read_note(ByteReader&);

PartSizes PartSizes::of(const ExpertLayer& layer, const ExpertRows& part) {
  const auto input = part.rows * layer.input_values(part.tokens);
  const auto output = part.rows * layer.output_values(part.tokens);
  return part.backward ? PartSizes{input, output, input} : PartSizes{input, 0, output};
}

std::uint64_t row_weight(const ExpertLayer& layer, std::uint32_t tokens) {
  // Activations are counted for the model's context, and attention's grow with the square.
  const std::uint64_t contexts = (tokens + layer.expert->model.context - 1) / layer.expert->model.context;
  const auto within = std::min(activations_per_sample(*layer.expert) / activations_per_weight, expert_call_bytes);
  return sizeof(float) *
         std::max(layer.input_values(tokens) + layer.output_values(tokens), contexts * contexts * within);
}

Result<std::uint64_t> weigh_call(const ExpertLayers& layers, const ExpertCall& call) {
  std::uint64_t weight = 0;
  for (const auto& part : call.parts) {
    if (part.expert >= layers.count()) return fail(Cause::damaged, "the model has no expert {}", part.expert);
    const auto& layer = layers.of(part.expert);
    if (part.tokens > (layer.takes_sequences() ? layer.expert->model.positions : 1))
      return fail(Cause::damaged, "expert {} does not take {} tokens", part.expert, part.tokens);
    weight += part.rows * std::min(row_weight(layer, part.tokens), expert_call_bytes + 1);
    if (weight > expert_call_bytes) return fail(Cause::failed, "a call weighs at most {} bytes", expert_call_bytes);
  }
  return weight;
}

bool all_finite(ByteView values) {
  constexpr std::uint32_t exponent = 0x7F80'0000;
  constexpr std::uint32_t its_lowest_bit = 0x0080'0000;
  // Only a full exponent carries into the sign. Without a branch, the compiler takes many values at once.
  std::uint32_t carries = 0;
  for (std::size_t i = 0; i < values.size() / sizeof(float); ++i) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &values[i * sizeof bits], sizeof bits);
    carries |= (bits & exponent) + its_lowest_bit;
  }
  return carries >> 31 == 0;
}

std::string prefix_name(const ExpertLayer& layer, std::size_t sides, std::uint32_t prefix) {
  return format_text("experts {} {} {}", layer.index, sides, prefix);
}

}  // namespace potluck
