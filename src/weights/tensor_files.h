// A model's safetensors files, read as the parameters of a graph.
#pragma once

#include "spec/graph.h"
#include "weights/safetensors.h"

namespace potluck {

// It points into the TensorFiles that it came from.
struct StoredTensor {
  std::string_view name;
  const SafetensorsFile* file = nullptr;
  const SafetensorsFile::Listing* listing = nullptr;

  // Fails unless it has the parameter's shape, and a type that holds weights.
  Result<> check(Family family, const Parameter& parameter) const;

  // Into the parameter's place among `weights`. Fails on a value that is not finite.
  Result<> read(Family family, const Parameter& parameter, std::span<float> weights) const;

  // With null, whether it is all zeros.
  Result<bool> equals(const StoredTensor* other) const;
};

class TensorFiles {
 public:
  // Reads only their headers.
  static Result<TensorFiles> open(std::span<const fs::path> paths);

  // model.safetensors, or else the shards that model.safetensors.index.json lists.
  static Result<std::vector<fs::path>> paths_in(const fs::path& folder);

  const std::map<std::string_view, StoredTensor>& tensors() const { return tensors_; }

  // Under any name that the model's files may give it. Null if it is absent.
  const StoredTensor* find(const ModelSpec& model, const std::string& name) const;

 private:
  std::vector<SafetensorsFile> files_;
  std::map<std::string_view, StoredTensor> tensors_;
};

// Fills the campaign's frozen parameters from a published model's files, whatever those are called, and leaves the
// rest. It also leaves any part of the head that the files lack, as they may ALBERT's sentence order.
Result<> read_frozen(const Graph& campaign, std::span<const fs::path> safetensors_files, std::span<float> weights);

}  // namespace potluck
