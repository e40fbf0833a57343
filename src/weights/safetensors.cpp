#include "weights/safetensors.h"

#include "base/json.h"
#include "base/limits.h"
#include "base/text.h"

namespace potluck {

void SafetensorsFile::Listing::fields(auto& field) {
  field("dtype", dtype, Range{1, 16});
  field("shape", shape, Range{0, 8});
  field("data_offsets", offsets, Range{2, 2});
}

Result<> write_safetensors(const fs::path& path, std::span<const NamedTensor> tensors) {
  Json header{{"__metadata__", {{"format", "pt"}}}};
  std::vector<ByteView> parts(1);
  std::uint64_t offset = 0;
  for (const auto& tensor : tensors) {
    const auto end = offset + tensor.values.size_bytes();
    header[tensor.name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    parts.push_back(bytes_of(tensor.values));
    offset = end;
  }
  auto text = print_json(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');  // readers that map the file need the data aligned
  Bytes head;
  append_value(head, std::uint64_t{text.size()});
  append(head, bytes_of(text));
  parts[0] = head;
  return write_file_parts(path, parts);
}

Result<SafetensorsFile> SafetensorsFile::open(const fs::path& path) {
  SafetensorsFile opened;
  opened.file_ = TRY(open_file(path));
  const auto& file = opened.file_;
  const auto broken = [&] {
    return fail(Cause::input, "{} is cut short, or is not a safetensors file. Export it again.", path.string());
  };
  Bytes bytes(sizeof(std::uint64_t));
  if (!file.read_at(0, bytes)) return broken();
  const auto header_bytes = ByteReader(bytes).read<std::uint64_t>();
  if (header_bytes > std::min(limits::model_file_json_bytes, file.size - bytes.size())) return broken();
  opened.data_start_ = bytes.size() + header_bytes;
  bytes.resize(header_bytes);
  TRY(file.read_at(sizeof(std::uint64_t), bytes));
  const auto header = parse_json(text_of(bytes), path.string());
  if (!header || !header->is_object()) return broken();
  for (const auto& item : header->items()) {
    if (item.key() == "__metadata__") continue;
    auto listing = record_of<Listing>(item.value(), "");
    if (!listing || listing->offsets[0] > listing->offsets[1] || listing->offsets[1] > file.size - opened.data_start_) {
      return broken();
    }
    opened.tensors_.emplace(item.key(), std::move(*listing));
  }
  return opened;
}

Result<> SafetensorsFile::check(const std::string& name, const std::vector<std::int64_t>& shape) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) return fail(Cause::input, "{} lacks the tensor {}.", file_.path.string(), name);
  const auto& listing = found->second;
  std::uint64_t bytes = sizeof(float);
  for (const auto side : shape) bytes *= static_cast<std::uint64_t>(side);
  if (listing.dtype != "F32" || listing.shape != shape || listing.offsets[1] - listing.offsets[0] != bytes) {
    return fail(Cause::input, "{}: {} is {} {} in {} bytes, where the model needs F32 {}.", file_.path.string(), name,
                printable(listing.dtype), listing.shape, listing.offsets[1] - listing.offsets[0], shape);
  }
  return {};
}

Result<> SafetensorsFile::read(const std::string& name, const std::vector<std::int64_t>& shape,
                               std::span<float> into) const {
  TRY(check(name, shape));
  return file_.read_at(data_start_ + tensors_.at(name).offsets[0],
                       {reinterpret_cast<std::uint8_t*>(into.data()), into.size_bytes()});
}

}  // namespace potluck
