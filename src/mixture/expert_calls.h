// What passes between hosts of experts, their hub and their callers. docs/formats.md has the bytes.
#pragma once

#include "engine/expert_task.h"
#include "mesh/peer_messages.h"
#include "spec/experts.h"

namespace potluck {

// The most that a call may weigh, and so the most bytes in its arrays, or in its answer.
inline constexpr std::uint64_t expert_call_bytes = 4 * limits::MiB;
inline constexpr std::size_t most_expert_parts = 256;
inline constexpr std::uint64_t expert_text_bytes = 128 * limits::KiB;
// What a host's engine keeps for the backward pass may be so many times a call's weight.
inline constexpr std::uint64_t activations_per_weight = 16;

// A host tells the hub how many experts it has room for, and which it holds.
struct ChargeWish {
  std::uint32_t capacity = 0;
  std::vector<std::uint32_t> held;

  void fields(auto& field) {
    field("capacity", capacity, Range{0, most_experts});
    field("held", held, Range{0, most_experts});
  }
};

// The experts that a host is to hold.
struct Charge {
  std::uint32_t format = 1;
  std::vector<std::uint32_t> experts;
  std::vector<std::uint64_t> saved;  // the steps of each that the hub has
  double rate = 0;                   // of learning
  bool over = false;                 // the campaign has reached its end

  void fields(auto& field) {
    field("format", format, Range{1, 1});
    field("experts", experts, Range{0, most_experts});
    field("saved", saved, Range{0, most_experts});
    field("rate", rate, Range{0, 100});
    field("over", over);
  }
};

// Of an expert's weights, at the hub or on their way there.
struct ExpertNote {
  std::uint32_t format = 1;
  std::uint32_t expert = 0;
  std::uint64_t steps = 0;  // that it has made
  BlobHash hash;
  std::optional<std::uint64_t> offset;  // of the piece that follows

  void fields(auto& field) {
    field("format", format, Range{1, 1});
    field("expert", expert);
    field("steps", steps);
    field("hash", hash);
    field("offset", offset);
  }
};

// The experts that a host answers for.
struct Roll {
  std::vector<std::uint32_t> experts;

  void fields(auto& field) { field("experts", experts, Range{0, most_experts}); }
};

// Each part's inputs follow, and after them its outputs' gradient if it goes backward. The answer is each part's
// outputs, or its inputs' gradient.
struct ExpertCall {
  std::vector<ExpertRows> parts;

  void fields(auto& field) { field("parts", parts, Range{1, most_expert_parts}); }
};

// These records as JSON. In a request, the route and the text's length come first, and arrays may follow.
template <class Message>
std::string print_note(const Message& message);
template <class Message>
Result<Message> parse_note(ByteView text);
template <class Message>
Bytes request_with(PeerRoute route, const Message& message);
// Leaves the reader at the arrays.
template <class Message>
Result<Message> read_note(ByteReader& body);

// In values.
struct PartSizes {
  std::size_t input = 0;
  std::size_t gradient = 0;
  std::size_t answer = 0;

  static PartSizes of(const ExpertLayer& layer, const ExpertRows& part);
};

// What one input adds to a call's weight: the bytes of it and its output, or more if its expert is wide within.
std::uint64_t row_weight(const ExpertLayer& layer, std::uint32_t tokens);

// Yields its weight, if it fits the model and the limits.
Result<std::uint64_t> weigh_call(const ExpertLayers& layers, const ExpertCall& call);

// For floats that may lie unaligned.
bool all_finite(ByteView values);

// In the DHT: whoever has an expert of that layer under a prefix of its grid, as `choose_experts` numbers those.
std::string prefix_name(const ExpertLayer& layer, std::size_t sides, std::uint32_t prefix);

}  // namespace potluck
