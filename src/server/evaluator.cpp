#include "server/evaluator.h"

#include <algorithm>

#include "unit/unit_runner.h"

namespace potluck {

Evaluator::Evaluator(const Manifest& manifest, FolderBlobs held_out, Device device, std::uint32_t threads)
    : manifest_(manifest), held_out_(std::move(held_out)), engine_(engine_for(manifest, device, threads)) {}

void Evaluator::start(RoundIndex round, std::span<const float> weights, Done done) {
  if (!engine_) return done(std::unexpected(engine_.error()));
  std::ranges::copy(weights, engine_->weights().begin());
  thread_.post([this, round, done = std::move(done)] mutable {
    done(evaluate_campaign(*engine_, manifest_, held_out_, round, stop_.get_token()));
  });
}

}  // namespace potluck
