// What passes between a process and its engine. Weights and results lie in shared memory; the rest goes over a socket.
#pragma once

#include "base/process.h"
#include "engine/block_task.h"
#include "engine/engine.h"
#include "engine/expert_task.h"

namespace potluck {

// The engine's descriptors. The memory holds the weights, then room for a unit's result.
inline constexpr int engine_socket = 3;
inline constexpr int engine_memory = 4;
inline constexpr int dispatch_socket = 5;  // where its experts are hosted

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

enum class EngineVerb { set_up, run_unit, take_batch, evaluate, predict, next_logits, run_block, run_experts };
constexpr auto names_of(EngineVerb) {
  return std::to_array<std::string_view>(
      {"set_up", "run_unit", "take_batch", "evaluate", "predict", "next_logits", "run_block", "run_experts"});
}

struct EngineCall {
  EngineVerb verb = EngineVerb::set_up;
  bool load = false;  // the weights may have changed since the last call
  std::optional<EngineSetup> setup;
  std::optional<UnitTask> unit;
  std::optional<BlockTask> block;
  std::optional<ExpertTask> experts;
  Batch batch;  // its arrays travel after the JSON

  void fields(auto& field) {
    field("verb", verb);
    field("load", load);
    field("setup", setup);
    field("unit", unit);
    field("block", block);
    field("experts", experts);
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

// An engine's call to an ExpertSource, or the answer, which has the same number. Many are under way at once.
struct Dispatch {
  std::uint64_t number = 0;
  std::uint32_t layer = 0;
  std::optional<std::string> error;
  Batch batch;

  void fields(auto& field) {
    field("number", number);
    field("layer", layer);
    field("error", error);
    field("samples", batch.samples);
  }
};

// For EngineCall, EngineAnswer and Dispatch. Both fail only when the other end has gone.
template <class Message>
bool send_message(int socket, const Message& message);
template <class Message>
std::optional<Message> receive_message(int socket);

}  // namespace potluck
