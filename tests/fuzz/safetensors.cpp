// A safetensors file. An input is the whole file, or its header and its data, before which the header's length is put.
#include "weights/safetensors.h"

#include "inputs.h"

namespace potluck::fuzz {
namespace {

Bytes safetensors_of(ByteView input) {
  auto data = input;
  const auto header = take_part(data);
  if (header.size() == input.size()) return copy_of(input);
  Bytes file;
  append_value(file, std::uint64_t{header.size()});
  append(file, bytes_of(header));
  append(file, data);
  return file;
}

std::vector<float> values_in(const SafetensorsFile& file, const std::string& name) {
  std::vector<float> values(count_values(file.shape(name)));
  required(file.read(name, file.shape(name), values), "a tensor that is listed can be read");
  return values;
}

Result<> read_safetensors(ByteView input) {
  const auto folder = fresh_folder();
  const auto bytes = safetensors_of(input);
  const auto file = TRY(SafetensorsFile::open(written(folder / "first.safetensors", text_of(bytes))));
  std::vector<LazyTensor> tensors;
  for (const auto& [name, tensor] : file.tensors()) {
    require(std::ranges::all_of(tensor.shape, [](std::int64_t side) { return side >= 0; }), "no side is negative");
    require(count_values(tensor.shape) <= bytes.size(), "a file has the bytes for its values");
    tensors.emplace_back(name, tensor.shape, std::bind_front(values_in, std::cref(file), name));
  }
  required(write_safetensors(folder / "second.safetensors", tensors), "the tensors are written back");
  const auto again = required(SafetensorsFile::open(folder / "second.safetensors"), "what is written back parses");
  require(again.tensors().size() == tensors.size(), "it has as many tensors");
  for (const auto& tensor : tensors) {
    require(again.shape(tensor.name) == tensor.shape &&
                std::ranges::equal(bytes_of(values_in(again, tensor.name)), bytes_of(tensor.values())),
            "it has the same tensors");
  }
  return {};
}

Seeds safetensors_seeds() {
  const auto path = fresh_folder() / "seed.safetensors";
  const std::array values{1.0F, -2.0F, 0.5F, 3e-5F, 4e8F, 0.0F};
  const std::array tensors{NamedTensor{"matrix", {2, 3}, values}, NamedTensor{"empty", {0, 3}, {}},
                           NamedTensor{"scalar", {}, std::span(values).first(1)}};
  required(write_safetensors(path, tensors), "a seed is written");
  // Potluck writes only 32-bit floats.
  constexpr std::string_view other_types = R"({"__metadata__": {"format": "pt"},
      "a": {"dtype": "F16", "shape": [2], "data_offsets": [0, 4]},
      "b": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [4, 8]},
      "c": {"dtype": "F64", "shape": [], "data_offsets": [8, 16]},
      "d": {"dtype": "I64", "shape": [1], "data_offsets": [16, 24]},
      "e": {"dtype": "U8", "shape": [2, 0], "data_offsets": [24, 24]}})";
  return {required(read_file(path, UINT32_MAX), "a seed is read"), joined({other_types, std::string(24, '<')})};
}

}  // namespace

const Parser safetensors_parser{"safetensors", read_safetensors, safetensors_seeds};

}  // namespace potluck::fuzz
