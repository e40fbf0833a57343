// What passes between a process and its engine. Weights and results lie in shared memory; the rest goes over a socket.
#pragma once

#include "base/process.h"
#include "engine/block_task.h"
#include "engine/engine.h"

namespace potluck {

// The engine's descriptors. The memory holds the weights, then room for a unit's result.
inline constexpr int engine_socket = 3;
inline constexpr int engine_memory = 4;

struct EngineSetup {
  std::string version;  // both ends come from one build
  ModelSpec model;
  EngineOptions options;

  void fields(auto& field) {
    field("version", version);
    field("model", model);
    field("options", options);
  }
};

enum class EngineVerb { set_up, run_unit, take_batch, evaluate, predict, next_logits, run_block };
constexpr auto names_of(EngineVerb) {
  return std::to_array<std::string_view>(
      {"set_up", "run_unit", "take_batch", "evaluate", "predict", "next_logits", "run_block"});
}

struct EngineCall {
  EngineVerb verb = EngineVerb::set_up;
  bool load = false;  // the weights may have changed since the last call
  std::optional<EngineSetup> setup;
  std::optional<UnitTask> unit;
  std::optional<BlockTask> block;
  Batch batch;  // its arrays travel after the JSON

  void fields(auto& field) {
    field("verb", verb);
    field("load", load);
    field("setup", setup);
    field("unit", unit);
    field("block", block);
    field("samples", batch.samples);
  }
};

struct EngineAnswer {
  std::optional<std::string> error;
  std::uint32_t cause = 0;
  std::optional<std::uint32_t> wanted;  // a unit is under way, and needs this step's batch
  UnitReport report;
  Score score;
  Batch batch;  // its `values` are logits, or as a BlockTask has them

  void fields(auto& field) {
    field("error", error);
    field("cause", cause);
    field("wanted", wanted);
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
