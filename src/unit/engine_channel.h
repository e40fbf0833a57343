// What passes between a process and its engine. Weights and results lie in shared memory; the rest goes over a socket.
#pragma once

#include "base/process.h"
#include "data/tokenizer.h"
#include "engine/generate.h"

namespace potluck {

// The engine's descriptors. The memory holds the weights, then room of the same size for a unit's result.
inline constexpr int engine_socket = 3;
inline constexpr int engine_memory = 4;

struct EngineSetup {
  std::string version;  // both ends come from one build
  ModelSpec model;
  std::uint32_t vocabulary = 0;
  EngineOptions options;

  void fields(auto& field) {
    field("version", version);
    field("model", model);
    field("vocabulary", vocabulary);
    field("options", options);
  }
};

// The first call is a setup. A later call with no field set is an evaluation.
struct EngineCall {
  std::optional<EngineSetup> setup;
  std::optional<UnitTask> unit;
  std::optional<Sampling> sampling;
  Tokens tokens;  // these travel after the JSON

  void fields(auto& field) {
    field("setup", setup);
    field("unit", unit);
    field("sampling", sampling);
  }
};

struct EngineAnswer {
  std::optional<std::string> error;
  std::uint32_t cause = 0;
  UnitReport report;
  Score score;
  Tokens tokens;

  void fields(auto& field) {
    field("error", error);
    field("cause", cause);
    field("report", report);
    field("score", score);
  }
};

// For EngineCall and EngineAnswer. Both fail only when the other end has gone.
template <class Message>
bool send_message(int socket, const Message& message);
template <class Message>
std::optional<Message> receive_message(int socket);

}  // namespace potluck
