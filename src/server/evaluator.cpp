#include "server/evaluator.h"

#include <algorithm>

#include "unit/unit_runner.h"

namespace potluck {

Evaluator::Evaluator(const Campaign& campaign, FolderBlobs blobs, FolderBlobs held_out, Device device,
                     std::uint32_t threads)
    : manifest_(campaign.manifest),
      held_out_(std::move(held_out)),
      tokenizer_(tokenizer_of(manifest_, blobs)),
      engine_(engine_for(campaign, device, threads)) {}

void Evaluator::start(RoundIndex round, std::span<const float> weights, Done done) {
  if (!engine_) return done(std::unexpected(engine_.error()));
  if (!tokenizer_) return done(std::unexpected(tokenizer_.error()));
  std::ranges::copy(weights, engine_->weights().begin());
  thread_.post([this, round, done = std::move(done)] mutable {
    done(evaluate_campaign(*engine_, manifest_, held_out_, *tokenizer_, round, stop_.get_token()));
  });
}

}  // namespace potluck
