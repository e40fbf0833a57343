// Images as MNIST comes. An input is the file of images and that of their labels, each packed or not.
#include <numeric>

#include "image/packs.h"
#include "inputs.h"

namespace potluck::fuzz {
namespace {

// A few packed bytes may truly stand for far more.
constexpr std::uint64_t most_idx_bytes = 1 << 16;

Result<> read_idx(ByteView input) {
  const auto folder = fresh_folder();
  const std::vector<std::string> names{"images-idx3-ubyte"};
  written(folder / names.front(), take_part(input));
  written(folder / "labels-idx1-ubyte", take_part(input));
  const auto sources = TRY(list_images(folder, names, true, {}));
  const auto& source = sources.front();
  if (source.form != ImageForm::idx || source.count * source.shape.bytes() > most_idx_bytes) return {};

  const Square square{.side = 4, .channels = 3};
  LabelCounts counts{};
  TRY(each_image(sources, square, 1, {}, [&](const FittedImage& image) -> Result<> {
    require(image.pixels.size() == square.values(), "an image fills its square");
    ++counts.at(image.number);
    return {};
  }));
  require(std::reduce(counts.begin(), counts.end()) == source.count, "there are as many images as the header says");
  require(required(count_idx_labels(source, {}), "the labels are counted") == counts, "they have the same labels");
  return {};
}

std::string idx_file(std::initializer_list<std::uint32_t> sizes) {
  Bytes bytes{0, 0, 8, static_cast<std::uint8_t>(sizes.size())};
  std::size_t values = 1;
  for (const auto size : sizes) {
    append_value(bytes, std::byteswap(size));
    values *= size;
  }
  while (values-- > 0) bytes.push_back(static_cast<std::uint8_t>(values));
  return std::string(text_of(bytes));
}

Seeds idx_seeds() {
  return {joined({idx_file({3, 2, 5}), idx_file({3})}), joined({idx_file({2, 6, 1, 3}), idx_file({2})}),
          joined({as_gzip(idx_file({2, 3, 3})), as_zstd(idx_file({2}))})};
}

}  // namespace

const Parser idx_parser{"idx", read_idx, idx_seeds};

}  // namespace potluck::fuzz
