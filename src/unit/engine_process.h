// An engine in a child process. It starts when first needed, and again after a crash or a cancellation.
#pragma once

#include <stop_token>

#include "unit/engine_channel.h"

namespace potluck {

// POTLUCK_ENGINE, or the engine beside this program: the one built for CUDA if that is there and may be of use.
fs::path engine_program(Device device);

// For one thread at a time. Stopping a call's token ends it at once, with Cause::cancelled.
class EngineProcess {
 public:
  static Result<EngineProcess> create(const ModelSpec& model, std::uint32_t vocabulary, const EngineOptions& options);

  // Every call reads these. They outlast the child.
  std::span<float> weights() const;

  // Where `run_unit` leaves its values.
  std::span<const float> result() const;

  // Shows early whether the engine can run here, and how.
  Result<Arithmetic> start(const std::stop_token& stop = {});

  Result<UnitReport> run_unit(const UnitTask& task, Tokens windows, const std::stop_token& stop = {});
  Result<Score> evaluate(Tokens windows, const std::stop_token& stop = {});
  Result<Tokens> generate(Tokens prompt, const Sampling& sampling, const std::stop_token& stop = {});

 private:
  EngineProcess(EngineSetup setup, SharedMemory memory) : setup_(std::move(setup)), memory_(std::move(memory)) {}

  Result<EngineAnswer> call(const EngineCall& call, const std::stop_token& stop);
  Result<EngineAnswer> exchange(const EngineCall& call, const std::stop_token& stop);

  EngineSetup setup_;
  SharedMemory memory_;
  Descriptor socket_;
  std::unique_ptr<ChildProcess> child_;
  Arithmetic arithmetic_;
};

}  // namespace potluck
