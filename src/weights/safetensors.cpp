#include "weights/safetensors.h"

#include <numeric>

#include "base/bulk.h"
#include "base/json.h"
#include "base/wording.h"
#include "weights/limits.h"
#include "weights/model_files.h"
#include "weights/streamed_file.h"

namespace potluck {
namespace {

using Listing = SafetensorsFile::Listing;

constexpr std::size_t length_bytes = sizeof(std::uint64_t);
constexpr std::size_t values_widened_at_once = 1U << 16;

struct HeaderEntry {
  std::string dtype;
  std::vector<std::uint64_t> shape;
  std::vector<std::uint64_t> offsets;

  void fields(auto& field) {
    field("dtype", dtype, Range{1, 16});
    field("shape", shape, Range{0, limits::tensor_sides});
    field("data_offsets", offsets, Range{2, 2});
  }
};

Result<Bytes> read_header(const OpenFile& file) {
  Bytes start(length_bytes + 1);
  if (!file.read_at(0, start) || start.back() != '{') return explain_not_safetensors(file.path);
  const auto length = ByteReader(start).read<std::uint64_t>();
  if (length > limits::safetensors_header_bytes) {
    return fail(Cause::input, "{} claims a header of {}, over the limit of {}. Fetch or export it again.",
                shown(file.path.string()), say_bytes(length), say_bytes(limits::safetensors_header_bytes));
  }
  if (length > file.size - length_bytes) return explain_not_safetensors(file.path);
  Bytes header(length);
  TRY(file.read_at(length_bytes, header));
  return header;
}

// An error's message is only a clause.
Result<Listing> listing_of(const std::string& name, const Json& json, std::uint64_t start, std::uint64_t file_bytes) {
  const auto entry = TRY(record_of<HeaderEntry>(json, shown(name)));
  const auto* const type = find_number_type(entry.dtype);
  if (type == nullptr) return fail(Cause::input, "{} has the unknown type {}", shown(name), shown(entry.dtype));
  const auto begin = entry.offsets[0];
  const auto end = entry.offsets[1];
  if (begin > end || end > file_bytes - start) {
    return fail(Cause::input, "{} lies from byte {} to {}, but the file has {} bytes of data", shown(name), begin, end,
                file_bytes - start);
  }
  auto bytes = static_cast<std::int64_t>(type->bytes);
  bool overflows = false;
  for (const auto side : entry.shape) overflows = __builtin_mul_overflow(bytes, side, &bytes) || overflows;
  if (overflows || std::cmp_not_equal(bytes, end - begin)) {
    return fail(Cause::input, "{} is {} {}, which does not take the {} bytes that it is given", shown(name), type->name,
                entry.shape, end - begin);
  }
  // An empty tensor has no bytes to bound its other sides.
  double extent = 1;
  for (const auto side : entry.shape) extent *= std::max(static_cast<double>(side), 1.0);
  if (begin == end && extent > limits::parameters) {
    return fail(Cause::input, "{} is empty, and yet has the huge sides {}", shown(name), entry.shape);
  }
  return Listing{
      .type = type, .shape = {entry.shape.begin(), entry.shape.end()}, .begin = start + begin, .end = start + end};
}

// With no overlaps, a small file cannot stand for a large model.
Result<> check_tiling(const std::map<std::string, Listing>& tensors, std::uint64_t start, std::uint64_t file_bytes) {
  std::vector<std::tuple<std::uint64_t, std::uint64_t, std::string_view>> ranges;
  ranges.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) ranges.emplace_back(tensor.begin, tensor.end, name);
  std::ranges::sort(ranges);
  auto reached = start;
  for (const auto& [begin, end, name] : ranges) {
    if (begin < reached) return fail(Cause::input, "{} overlaps another tensor", shown(name));
    if (begin > reached) return fail(Cause::input, "the bytes before {} belong to no tensor", shown(name));
    reached = end;
  }
  if (reached != file_bytes) return fail(Cause::input, "its last {} bytes belong to no tensor", file_bytes - reached);
  return {};
}

Result<std::map<std::string, Listing>> parse_header(ByteView text, std::uint64_t file_bytes) {
  const auto header = TRY(parse_json(text_of(text), "it"));
  const auto start = length_bytes + text.size();
  if (header.size() > limits::stored_tensors) {
    return fail(Cause::input, "it lists over {}, the limit", say_count(limits::stored_tensors, "tensor"));
  }
  std::map<std::string, Listing> tensors;
  for (const auto& item : header.items()) {
    if (item.key() != "__metadata__")
      tensors[item.key()] = TRY(listing_of(item.key(), item.value(), start, file_bytes));
  }
  TRY(check_tiling(tensors, start, file_bytes));
  return tensors;
}

Bytes header_for(std::span<const LazyTensor> tensors) {
  Json header{{"__metadata__", {{"format", "pt"}}}};
  for (std::uint64_t offset = 0; const auto& tensor : tensors) {
    const auto end = offset + count_values(tensor.shape) * sizeof(float);
    header[tensor.name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  auto text = print_json(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');  // readers that map the file need the data aligned
  Bytes bytes;
  append_value(bytes, std::uint64_t{text.size()});
  append(bytes, bytes_of(text));
  return bytes;
}

}  // namespace

std::uint64_t count_values(const Sides& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies<>());
}

Result<> write_safetensors(const fs::path& path, std::span<const LazyTensor> tensors) {
  return write_streamed(path, [&](const Append& put) -> Result<> {
    TRY(put(header_for(tensors)));
    for (const auto& tensor : tensors) {
      const auto made = tensor.as_stored.empty() ? tensor.values() : std::vector<float>();
      const auto values = tensor.as_stored.empty() ? std::span(made) : tensor.as_stored;
      INVARIANT(values.size() == count_values(tensor.shape), "{} has {} values", tensor.name, values.size());
      TRY(put(bytes_of(values)));
      let_go(values);
    }
    return {};
  });
}

Result<> write_safetensors(const fs::path& path, std::span<const NamedTensor> tensors) {
  std::vector<LazyTensor> lazy;
  for (const auto& tensor : tensors) {
    lazy.emplace_back(tensor.name, tensor.shape,
                      [&] { return std::vector(tensor.values.begin(), tensor.values.end()); });
  }
  return write_safetensors(path, lazy);
}

Result<SafetensorsFile> SafetensorsFile::open(const fs::path& path) {
  SafetensorsFile opened;
  opened.file_ = TRY(open_file(path));
  const auto header = TRY(read_header(opened.file_));
  auto tensors = parse_header(header, opened.file_.size);
  if (!tensors) {
    return fail(Cause::input, "{} is cut short or has a bad safetensors header: {}. Fetch or export it again.",
                shown(path.string()), tensors.error().message);
  }
  opened.tensors_ = *std::move(tensors);
  return opened;
}

Sides SafetensorsFile::shape(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? Sides() : found->second.shape;
}

Result<> SafetensorsFile::read(const std::string& name, const Sides& shape, std::span<float> into) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) return fail(Cause::input, "{} lacks the tensor {}.", path().string(), shown(name));
  if (found->second.shape != shape) {
    return fail(Cause::input, "{}: {} is {}, not {}.", path().string(), shown(name), found->second.shape, shape);
  }
  INVARIANT(into.size() == count_values(shape), "{} values for {}", into.size(), shape);
  return read_part(found->second, 0, into);
}

Result<> SafetensorsFile::read_part(const Listing& tensor, std::uint64_t first, std::span<float> into) const {
  INVARIANT(first + into.size() <= count_values(tensor.shape), "{} + {} of {}", first, into.size(), tensor.shape);
  Bytes stored;
  for (std::size_t at = 0; at < into.size(); at += values_widened_at_once) {
    const auto part = into.subspan(at, std::min(values_widened_at_once, into.size() - at));
    stored.resize(part.size() * tensor.type->bytes);
    TRY(file_.read_at(tensor.begin + (first + at) * tensor.type->bytes, stored));
    tensor.type->widen(stored, part);
  }
  return {};
}

}  // namespace potluck
