#include "weights/gguf_file.h"

#include <ranges>

#include "weights/streamed_file.h"

namespace potluck {
namespace {

constexpr std::uint32_t gguf_version = 3;
constexpr std::uint32_t float32_tensor = 0;
constexpr std::uint64_t gguf_alignment = 32;

std::uint64_t aligned(std::uint64_t bytes) { return (bytes + gguf_alignment - 1) / gguf_alignment * gguf_alignment; }

void append_text(Bytes& to, std::string_view text) {
  append_value(to, std::uint64_t{text.size()});
  append(to, bytes_of(text));
}

}  // namespace

void GgufKeys::begin(std::string_view key, Type type) {
  ++count_;
  append_text(bytes_, key);
  append_value(bytes_, type);
}

void GgufKeys::begin_list(std::string_view key, Type type, std::uint64_t size) {
  begin(key, Type::list);
  append_value(bytes_, type);
  append_value(bytes_, size);
}

void GgufKeys::add_count(std::string_view key, std::uint32_t value) {
  begin(key, Type::uint32);
  append_value(bytes_, value);
}

void GgufKeys::add_number(std::string_view key, double value) {
  begin(key, Type::float32);
  append_value(bytes_, static_cast<float>(value));
}

void GgufKeys::add_flag(std::string_view key, bool value) {
  begin(key, Type::flag);
  append_value(bytes_, value);
}

void GgufKeys::add_text(std::string_view key, std::string_view value) {
  begin(key, Type::text);
  append_text(bytes_, value);
}

void GgufKeys::add_list(std::string_view key, std::span<const std::string> values) {
  begin_list(key, Type::text, values.size());
  for (const auto& value : values) append_text(bytes_, value);
}

void GgufKeys::add_list(std::string_view key, std::span<const std::int32_t> values) {
  begin_list(key, Type::int32, values.size());
  append(bytes_, bytes_of(values));
}

void GgufKeys::add_list(std::string_view key, std::span<const float> values) {
  begin_list(key, Type::float32, values.size());
  append(bytes_, bytes_of(values));
}

Result<> GgufKeys::write(const fs::path& path, std::span<const LazyTensor> tensors) const {
  auto head = copy_of(bytes_of(std::string_view("GGUF")));
  append_value(head, gguf_version);
  append_value(head, std::uint64_t{tensors.size()});
  append_value(head, count_);
  append(head, bytes_);
  for (std::uint64_t offset = 0; const auto& tensor : tensors) {
    append_text(head, tensor.name);
    append_value(head, static_cast<std::uint32_t>(tensor.shape.size()));
    for (const auto side : tensor.shape | std::views::reverse) append_value(head, side);
    append_value(head, float32_tensor);
    append_value(head, offset);
    offset += aligned(count_values(tensor.shape) * sizeof(float));
  }
  return write_streamed(path, [&](const Append& put) -> Result<> {
    const auto put_padded = [&](ByteView bytes) {
      return put(bytes).and_then([&] { return put(Bytes(aligned(bytes.size()) - bytes.size())); });
    };
    TRY(put_padded(head));
    for (const auto& tensor : tensors) TRY(put_padded(bytes_of(tensor.values())));
    return {};
  });
}

}  // namespace potluck
