// Each record is a label, then 32 by 32 bytes of red, of green and of blue. CIFAR-100 has a coarse label before that.
#include <ranges>

#include "base/text.h"
#include "base/wording.h"
#include "image/limits.h"
#include "image/packs.h"
#include "reader/words.h"

namespace potluck {
namespace {

constexpr ImageShape cifar_shape{32, 32, 3};
constexpr std::string_view names_of_10 = "batches.meta.txt";
constexpr std::string_view names_of_100 = "fine_label_names.txt";

std::size_t label_bytes(ImageForm form) { return form == ImageForm::cifar100 ? 2 : 1; }
std::size_t record_bytes(ImageForm form) { return label_bytes(form) + cifar_shape.bytes(); }

Result<std::vector<std::string>> read_names(const fs::path& path) {
  std::vector<std::string> names;
  if (!path_exists(path)) return names;
  const auto text = TRY(read_text(path, limits::class_names_bytes));
  for (const auto line : std::views::split(text, '\n')) {
    if (const auto name = trimmed(std::string_view(line)); !name.empty()) names.emplace_back(name);
  }
  return names;
}

// Reads the start of a record, and yields its label.
Result<std::uint8_t> read_record(const OpenFile& file, const ImageSource& source, std::uint64_t index, Bytes& into) {
  TRY(file.read_at(index * record_bytes(source.form), into));
  const auto number = into[label_bytes(source.form) - 1];
  if (source.names.empty() || number < source.names.size()) return number;
  return fail(Cause::input, "image {} of {} has the label {}, but the list beside it has only {}. Mend or remove {}.",
              index + 1, say_file(source.path), number, say_count(source.names.size(), "name"),
              source.form == ImageForm::cifar100 ? names_of_100 : names_of_10);
}

}  // namespace

bool has_cifar_name(const fs::path& path) { return path.extension() == ".bin"; }

bool names_cifar_classes(const fs::path& path) {
  return path.filename() == names_of_10 || path.filename() == names_of_100;
}

Result<ImageSource> probe_cifar(const OpenFile& file, bool labelled) {
  for (const auto form : {ImageForm::cifar10, ImageForm::cifar100}) {
    if (file.size % record_bytes(form) != 0) continue;
    ImageSource source{file.path, form, cifar_shape, file.size / record_bytes(form)};
    const auto list = file.path.parent_path() / (form == ImageForm::cifar100 ? names_of_100 : names_of_10);
    if (labelled) source.names = TRY(read_names(list));
    return source;
  }
  return fail(Cause::input,
              "{} has {}, which is no whole number of CIFAR records (3,073 bytes each, or 3,074 in CIFAR-100). If it "
              "is cut short, download it again. If it is not CIFAR, move it out of the data.",
              say_file(file.path), say_count(file.size, "byte"));
}

Result<> each_in_cifar(const ImageSource& source, const VisitPacked& visit) {
  const auto file = TRY(open_file(source.path));
  Bytes record(record_bytes(source.form));
  const auto planes = ByteView(record).last(cifar_shape.bytes());
  Picture picture{cifar_shape, Bytes(planes.size())};
  for (std::uint64_t index = 0; index < source.count; ++index) {
    const auto number = TRY(read_record(file, source, index, record));
    for (std::size_t i = 0; i < cifar_shape.pixels(); ++i) {
      for (std::size_t c = 0; c < 3; ++c) picture.pixels[3 * i + c] = planes[c * cifar_shape.pixels() + i];
    }
    TRY(visit(index, number, picture));
  }
  return {};
}

Result<LabelCounts> count_cifar_labels(const ImageSource& source, const std::stop_token& stop) {
  const auto file = TRY(open_file(source.path));
  Bytes labels(label_bytes(source.form));
  LabelCounts counts{};
  for (std::uint64_t index = 0; index < source.count; ++index) {
    TRY(Watch{stop}.reached(index, source.count));
    ++counts[TRY(read_record(file, source, index, labels))];
  }
  return counts;
}

}  // namespace potluck
