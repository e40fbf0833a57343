// Which samples a unit gets, and the batches on which a model is scored.
#pragma once

#include "data/prepare.h"
#include "spec/batch.h"

namespace potluck {

// All that decides a unit's samples, beside the manifest.
struct UnitPlace {
  RoundIndex round;
  std::uint32_t slot = 0;
  std::uint64_t seed = 0;
  std::uint32_t steps = 0;
  std::uint32_t batch = 0;
  std::optional<std::uint64_t> start;  // in the walk; at the fixed pace, the round and the slot decide it
};

// Whether batches for the model can be made of data in this encoding.
bool can_feed(const ModelSpec& model, const Encoding& encoding);

class Sampler {
 public:
  // The manifest must outlive it.
  explicit Sampler(const Manifest& manifest);
  ~Sampler();

  // Fetches and checks the shards that the unit needs, and no others.
  Result<> begin(BlobSource& blobs, const UnitPlace& unit);

  // A pure function of the manifest, the unit and the step.
  Result<Batch> batch(std::uint32_t step) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The most that a Sampler holds.
std::uint64_t sampler_memory_bytes(const Manifest& manifest);

// `origins` names each image or row, and is empty for text.
using VisitBatch = std::function<Result<>(const Batch& batch, std::span<const std::string> origins)>;

// All the held-out data, in small batches that are the same every time. Text comes in windows that do not overlap.
Result<> each_held_out_batch(const Manifest& manifest, BlobSource& blobs, const VisitBatch& visit);

// The same for files that are new to a model, in bounded memory. `keys.train` names them, relative to the present
// folder. If not `labelled`, images and rows need no labels and get none.
Result<> each_file_batch(const ModelSpec& model, const Reading& reading, const DataFiles& keys, bool labelled,
                         const std::stop_token& stop, const VisitBatch& visit);

}  // namespace potluck
