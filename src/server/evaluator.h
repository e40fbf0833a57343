// The hub's own engine, on a thread of its own, so that an evaluation never holds up a round.
#pragma once

#include "base/threads.h"
#include "store/blob_store.h"
#include "unit/evaluate.h"

namespace potluck {

class Evaluator {
 public:
  using Done = std::move_only_function<void(Result<Evaluation>)>;

  // The campaign must outlive it.
  Evaluator(const Campaign& campaign, FolderBlobs blobs, FolderBlobs held_out, Device device, std::uint32_t threads);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator() { stop_.request_stop(); }

  // Copies the weights before it returns. The last evaluation is done. `done` is called on any thread.
  void start(RoundIndex round, std::span<const float> weights, Done done);

 private:
  const Manifest& manifest_;
  FolderBlobs held_out_;
  Result<std::optional<Tokenizer>> tokenizer_;
  Result<EngineProcess> engine_;
  std::stop_source stop_;
  TaskThread thread_;
};

}  // namespace potluck
