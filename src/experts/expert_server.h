// A host's experts, in its engine. Calls that come while the engine works are run together, so that an expert makes one
// step for all their gradients.
#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "mixture/saved_expert.h"
#include "unit/engine_process.h"

namespace potluck {

// For any thread.
class ExpertServer {
 public:
  // The weight of all calls that are run together.
  static constexpr std::uint64_t together_bytes = 2 * expert_call_bytes;

  struct Copy {
    std::uint64_t steps = 0;
    Bytes values;
  };

  // The engine is for that whole model, which must outlive it.
  ExpertServer(const Graph& whole, const OptimizerSpec& optimizer, EngineProcess engine);

  // The body of a request to the route `experts`.
  Result<Bytes> handle(ByteView body, const std::stop_token& stop);

  void set_rate(double rate) { rate_ = rate; }
  void adopt(const SavedExpert& saved);
  // It is answered for no longer, but can still be copied.
  void retire(std::uint32_t expert);
  void drop(std::uint32_t expert);
  Result<Copy> copy(std::uint32_t expert, const std::stop_token& stop);

  struct Standing {
    std::uint64_t steps = 0;
    bool retired = false;
  };
  std::map<std::uint32_t, Standing> held() const;

 private:
  struct Waiting {
    ExpertCall call;
    ByteView arrays;
    std::uint64_t weight = 0;
    std::optional<Result<Bytes>> answer;
  };

  std::span<float> weights_of(std::uint32_t expert) const;
  std::vector<Waiting*> take_waiting();
  void run(std::span<Waiting* const> calls, const std::stop_token& stop);

  const Graph& whole_;
  ExpertLayers layers_;
  OptimizerSpec optimizer_;
  std::atomic<double> rate_ = 0;
  std::mutex engine_mutex_;  // before the other
  EngineProcess engine_;
  std::vector<std::uint32_t> dropped_;
  mutable std::mutex mutex_;
  std::deque<Waiting*> waiting_;
  std::map<std::uint32_t, Standing> held_;
};

}  // namespace potluck
