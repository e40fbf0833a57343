// What turns weights and tokens into numbers. C++20, for the engine's own build.
#pragma once

#include <span>
#include <stdexcept>
#include <vector>

#include "spec/arithmetic.h"
#include "spec/graph.h"

namespace potluck {

enum class Device { automatic, cpu, cuda };
constexpr auto names_of(Device) { return std::to_array<std::string_view>({"auto", "cpu", "cuda"}); }

struct EngineOptions {
  Device device = Device::automatic;
  Precision precision = Precision::automatic;  // of training; evaluating and generating use 32 bits
  std::uint32_t threads = 1;

  void fields(auto& field) {
    field("device", device);
    field("precision", precision);
    field("threads", threads);
  }
};

// A batch is split so that its activations fit this. It is a constant so that every processor splits alike.
inline constexpr std::uint64_t activation_budget_bytes = 1 * limits::GiB;

struct UnitTask {
  Rule rule = Rule::local;
  OptimizerSpec optimizer;
  std::uint32_t batch = 1;
  std::uint64_t first_step = 0;  // on the learning rate's schedule
  std::uint64_t total_steps = 1;

  void fields(auto& field) {
    field("rule", rule);
    optimizer.fields(field);
    field("batch", batch);
    field("first_step", first_step);
    field("total_steps", total_steps);
  }
};

struct UnitReport {
  double loss = 0;  // the mean over the unit's batches
  Arithmetic arithmetic;

  void fields(auto& field) {
    field("loss", loss);
    field("arithmetic", arithmetic);
  }
};

struct Score {
  double total_loss = 0;
  std::uint64_t correct = 0;
  std::uint64_t tokens = 0;

  void fields(auto& field) {
    field("total_loss", total_loss);
    field("correct", correct);
    field("tokens", tokens);
  }

  double loss() const { return total_loss / static_cast<double>(tokens); }
  double accuracy() const { return static_cast<double>(correct) / static_cast<double>(tokens); }
};

struct NotFinite : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct NoSuchDevice : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using TokenView = std::span<const std::int32_t>;

// Failures are exceptions, as they are in the libraries beneath. A window is `context` + 1 tokens.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual Arithmetic arithmetic() const = 0;

  // The weights stay valid and unchanged until the next `load`.
  virtual void load(std::span<const float> weights) = 0;

  // Fills `result` with the weights' change under `local`, or the mean gradient under `sync`. Throws NotFinite at the
  // first batch that yields NaN or infinity. The loaded weights stay as they were.
  virtual UnitReport run_unit(const UnitTask& task, TokenView windows, std::span<float> result) = 0;

  virtual Score evaluate(TokenView windows) = 0;

  // (T) -> (T, V), for T up to the context.
  virtual std::vector<float> logits(TokenView tokens) = 0;
};

}  // namespace potluck
