// An engine in a child process. It starts when first needed, and again after a crash or a cancellation.
#pragma once

#include <stop_token>

#include "unit/engine_channel.h"

namespace potluck {

// As an ExpertSource, for many threads at once.
using Dispatcher = std::function<Result<Batch>(std::uint32_t layer, Batch batch, const std::stop_token& stop)>;

// For one thread at a time. Stopping a call's token ends it at once, with Cause::cancelled.
class EngineProcess {
 public:
  using Batches = std::function<Result<Batch>(std::uint32_t step)>;

  // `outside` is the socket to an outside engine. That only runs units, and stops one when it next wants a batch.
  static Result<EngineProcess> create(const Graph& graph, const EngineOptions& options,
                                      std::optional<int> outside = {});

  // They outlast the child. A unit reads them afresh; other calls go by what they were at the last `reload`.
  std::span<float> weights() const { return values().first(weights_); }
  void reload() { stale_ = true; }

  // Where `run_unit` finds any mask, and leaves its values.
  std::span<float> result() const { return values().subspan(weights_); }

  const EngineOptions& options() const { return setup_.options; }

  // Ends the child, which frees its memory until the next call.
  void rest() {
    child_.reset();
    desk_.reset();
    socket_ = Descriptor();
    stale_ = true;
  }

  // Where the model's experts are hosted. It counts from the child's next start.
  void reach_experts(Dispatcher dispatcher) { dispatcher_ = std::move(dispatcher); }
  const Dispatcher& dispatcher() const { return dispatcher_; }

  // Shows early whether the engine can run here, and how. Beside a GPU, it settles an automatic device in `options`.
  Result<Arithmetic> start(const std::stop_token& stop = {});

  // An engine that is killed for memory in these two tries again, with half the micro-batch from then on, and at
  // the least one with activations recomputed.
  Result<UnitReport> run_unit(const UnitTask& task, const Batches& batches, const std::stop_token& stop = {});
  Result<Score> evaluate(const Batch& batch, const std::stop_token& stop = {});
  Result<std::vector<float>> predict(const Batch& batch, const std::stop_token& stop = {});
  Result<std::vector<float>> next_logits(TokenView tokens, const std::stop_token& stop = {});
  // It reads only its own layers' weights, so the others take no memory. After a failure no sequence is kept.
  Result<Batch> run_block(BlockTask task, Batch batch, const std::stop_token& stop = {});
  // For a whole model, of whose weights it reads and changes only those experts'.
  Result<Batch> run_experts(ExpertTask task, Batch batch, const std::stop_token& stop = {});

 private:
  EngineProcess(EngineSetup setup, SharedMemory memory, const Graph& graph, std::optional<int> outside);

  std::span<float> values() const;
  Result<Arithmetic> start_outside(int outside, const std::stop_token& stop);
  Result<UnitReport> try_unit(const UnitTask& task, const Batches& batches, const std::stop_token& stop);

  // After a failure with a batch of so many samples: whether to try again.
  bool recover(std::uint32_t samples);

  Result<EngineAnswer> call(EngineCall call, const std::stop_token& stop);

  // `meanwhile` runs while the engine computes.
  Result<EngineAnswer> exchange(const EngineCall& call, const std::stop_token& stop,
                                const std::function<void()>& meanwhile = {});

  EngineSetup setup_;
  SharedMemory memory_;
  std::size_t weights_;
  std::uint32_t usual_micro_batch_;
  std::uint32_t least_micro_batch_;
  bool killed_ = false;            // in the last call
  bool killed_before_ = false;     // since the last work that was finished
  std::uint64_t known_kills_ = 0;  // the kernel's count, when the child started
  bool stale_ = true;
  Descriptor socket_;
  Dispatcher dispatcher_;
  std::shared_ptr<class DispatchDesk> desk_;
  std::unique_ptr<ChildProcess> child_;
  std::optional<int> outside_;
  Arithmetic arithmetic_;
};

}  // namespace potluck
