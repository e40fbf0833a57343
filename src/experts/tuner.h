// Trains a caller's tuning on its own files, through the hosts.
#pragma once

#include "data/samples.h"
#include "experts/split_model.h"

namespace potluck {

struct TuneRecipe {
  OptimizerSpec optimizer;
  std::uint64_t steps = 1;
  std::uint32_t batch = 1;
  std::uint32_t context = 2;
  std::uint64_t seed = 0;
};

class Tuner {
 public:
  // A tenth of the files is held out.
  static Result<std::unique_ptr<Tuner>> prepare(const Manifest& campaign, const Tokenizer& tokenizer,
                                                const DataFiles& files, const TuneRecipe& recipe,
                                                const PrepareOptions& options);
  Tuner(Manifest manifest, std::unique_ptr<BlobSource> blobs);

  // On the start of what is held out. Nothing if there is none.
  Result<std::optional<double>> held_out_loss(SplitModel& model, const std::stop_token& stop) const;
  // Yields the batch's loss. The model is the one with this tuning, which a failure leaves as it was.
  Result<double> step(SplitModel& model, Tuning& tuning, const std::stop_token& stop);
  std::uint64_t steps_done() const { return done_; }

 private:
  Manifest manifest_;
  std::unique_ptr<BlobSource> blobs_;
  Sampler sampler_;
  std::uint64_t done_ = 0;
  std::vector<float> first_;  // the optimizer's moments
  std::vector<float> second_;
};

}  // namespace potluck
