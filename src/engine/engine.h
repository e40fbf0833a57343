// What turns weights and samples into numbers. C++20, for the engine's own build.
#pragma once

#include <functional>
#include <span>
#include <stdexcept>
#include <vector>

#include "spec/arithmetic.h"
#include "spec/batch.h"
#include "spec/graph.h"

namespace potluck {

// libtorch for ROCm calls its GPUs `cuda` too.
enum class Device { automatic, cpu, cuda, mps };
constexpr auto names_of(Device) { return std::to_array<std::string_view>({"auto", "cpu", "cuda", "mps"}); }

struct EngineOptions {
  Device device = Device::automatic;
  Precision precision = Precision::automatic;  // of training; evaluating and generating use 32 bits
  std::uint32_t threads = 1;
  std::uint32_t micro_batch = 0;  // 0 for as many samples as fit the budget
  bool recompute = false;         // keeps few activations for the backward pass, and computes the rest again
  std::uint32_t gpu = 0;          // which card, in the driver's order. The engine's process is shown only that one.
  double share = 1;               // of the time that it may compute. Its parent holds batches back to keep to that.

  void fields(auto& field) {
    field("device", device);
    field("precision", precision);
    field("threads", threads);
    field("micro_batch", micro_batch);
    field("recompute", recompute);
    field("gpu", gpu);
    field("share", share);
  }
};

// A batch is split so that its activations fit this. It is a constant so that every processor splits alike.
inline constexpr std::uint64_t activation_budget_bytes = 1 * limits::GiB;

struct UnitTask {
  Rule rule = Rule::local;
  OptimizerSpec optimizer;
  std::uint64_t seed = 0;
  std::uint32_t steps = 1;
  std::uint32_t batch = 1;
  std::uint64_t first_step = 0;  // on the learning rate's schedule
  double stride = 1;             // how far along it each step goes
  std::uint64_t total_steps = 1;
  bool masked = false;     // at the start, the result is 1 for each value to train and 0 for each to leave alone
  std::uint32_t keep = 0;  // if the codec sends only so many of each 4,096 trained values, the smaller may be left 0
  std::uint32_t in_flight = 1;  // batches under way at once, where experts are hosted

  void fields(auto& field) {
    field("rule", rule);
    optimizer.fields(field);
    field("seed", seed);
    field("steps", steps);
    field("batch", batch);
    field("first_step", first_step);
    field("stride", stride);
    field("total_steps", total_steps);
    field("masked", masked);
    field("keep", keep);
    field("in_flight", in_flight);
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
  std::uint64_t tokens = 0;  // or samples, where there is no text

  void fields(auto& field) {
    field("total_loss", total_loss);
    field("correct", correct);
    field("tokens", tokens);
  }

  void operator+=(const Score& more) {
    total_loss += more.total_loss;
    correct += more.correct;
    tokens += more.tokens;
  }

  double loss() const { return total_loss / static_cast<double>(tokens); }
  double accuracy() const { return static_cast<double>(correct) / static_cast<double>(tokens); }
};

struct NotFinite : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Even in the smallest pieces.
struct OutOfMemory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct NoSuchDevice : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using TokenView = std::span<const std::int32_t>;

// An engine may ask for a step's batch again.
using BatchSource = std::function<Batch(std::uint32_t step)>;

struct Prediction {
  std::vector<float> logits;  // for each token, or else each sample
  std::vector<float> order;   // (B, 2), from an ALBERT
};

// Failures are exceptions, as they are in the libraries beneath.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual Arithmetic arithmetic() const = 0;

  // The weights stay valid and unchanged until the next `load`.
  virtual void load(std::span<const float> weights) = 0;

  // Fills `result` with the trained tensors' change under `local`, or their mean gradient under `sync`, and then the
  // statistics' change. Throws NotFinite at the first batch that yields NaN or infinity. The loaded weights stay.
  virtual UnitReport run_unit(const UnitTask& task, const BatchSource& batches, std::span<float> result) = 0;

  virtual Score evaluate(const Batch& batch) = 0;
  virtual Prediction predict(const Batch& batch) = 0;

  // (T) -> (V), for T up to the model's positions. Tokens that go on from the last call's cost only what they add.
  virtual std::vector<float> next_logits(TokenView tokens) = 0;
};

}  // namespace potluck
