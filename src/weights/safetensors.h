// Hugging Face's safetensors format, for 32-bit floats.
#pragma once

#include <map>

#include "base/files.h"

namespace potluck {

struct NamedTensor {
  std::string name;
  std::vector<std::int64_t> shape;
  std::span<const float> values;
};

Result<> write_safetensors(const fs::path& path, std::span<const NamedTensor> tensors);

class SafetensorsFile {
 public:
  // Reads only the header.
  static Result<SafetensorsFile> open(const fs::path& path);

  // Fails unless the tensor is there with this shape.
  Result<> check(const std::string& name, const std::vector<std::int64_t>& shape) const;
  Result<> read(const std::string& name, const std::vector<std::int64_t>& shape, std::span<float> into) const;

 private:
  struct Listing {
    std::string dtype;
    std::vector<std::int64_t> shape;
    std::vector<std::uint64_t> offsets;

    void fields(auto& field);
  };

  OpenFile file_;
  std::uint64_t data_start_ = 0;
  std::map<std::string, Listing> tensors_;
};

}  // namespace potluck
