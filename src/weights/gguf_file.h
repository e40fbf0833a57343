// The GGUF container, version 3: typed keys, then tensors of 32-bit floats.
#pragma once

#include "weights/safetensors.h"

namespace potluck {

class GgufKeys {
 public:
  void add_count(std::string_view key, std::uint32_t value);
  void add_number(std::string_view key, double value);
  void add_flag(std::string_view key, bool value);
  void add_text(std::string_view key, std::string_view value);
  void add_list(std::string_view key, std::span<const std::string> values);
  void add_list(std::string_view key, std::span<const std::int32_t> values);
  void add_list(std::string_view key, std::span<const float> values);

  Result<> write(const fs::path& path, std::span<const LazyTensor> tensors) const;

 private:
  // The numbers are part of the format.
  enum class Type : std::uint32_t { uint32 = 4, int32 = 5, float32 = 6, flag = 7, text = 8, list = 9 };

  void begin(std::string_view key, Type type);
  void begin_list(std::string_view key, Type type, std::uint64_t size);

  std::uint64_t count_ = 0;
  Bytes bytes_;
};

}  // namespace potluck
