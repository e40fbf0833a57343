#include "weights/tensor_files.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/bulk.h"
#include "weights/config_keys.h"
#include "weights/layout.h"
#include "weights/limits.h"
#include "weights/model_files.h"

namespace potluck {
namespace {

constexpr std::size_t values_read_at_once = 1U << 18;

Result<> read_transposed(const StoredTensor& tensor, std::span<float> into) {
  const auto rows = static_cast<std::size_t>(tensor.listing->shape[0]);
  const auto columns = into.size() / rows;
  const auto band = std::max<std::size_t>(values_read_at_once / columns, 1);
  std::vector<float> values;
  for (std::size_t row = 0; row < rows; row += band) {
    values.resize(std::min(band, rows - row) * columns);
    TRY(tensor.file->read_part(*tensor.listing, row * columns, values));
    transpose_rows(values, columns, row, into);
  }
  return {};
}

bool is_shard_name(const std::string& name) {
  return name.ends_with(".safetensors") && !name.contains('/') && !name.contains('\\') && shown(name) == name;
}

}  // namespace

Result<> StoredTensor::check(Family family, const Parameter& parameter) const {
  if (!listing->type->holds_weights) {
    return fail(Cause::input,
                "{}: {} is {}, so the model is quantised, and Potluck cannot train it. Use the model that it was made "
                "from, in F16, BF16, F32 or F64.",
                file->path().string(), name, listing->type->name);
  }
  const auto wanted = stored_shape(family, parameter);
  if (listing->shape == wanted) return {};
  return fail(Cause::input, "{}: {} is {}, where the model's config needs {}. They are not of one model.",
              file->path().string(), name, listing->shape, wanted);
}

Result<> StoredTensor::read(Family family, const Parameter& parameter, std::span<float> weights) const {
  TRY(check(family, parameter));
  const auto into = weights.subspan(parameter.offset, parameter.size());
  const bool turned = stored_transposed(family, parameter);
  auto outcome = turned ? read_transposed(*this, into) : Result<>();
  bool finite = true;
  each_stretch(into, [&](std::span<float> stretch, std::size_t at) {
    if (outcome && !turned) outcome = file->read_part(*listing, at, stretch);
    finite = finite && std::ranges::all_of(stretch, [](float value) { return std::isfinite(value); });
  });
  let_go(into);
  if (!outcome || finite) return outcome;
  return fail(Cause::input,
              "{}: {} has a value that is not finite in 32 bits. The file is damaged, or its training diverged. Use "
              "another checkpoint.",
              file->path().string(), name);
}

Result<bool> StoredTensor::equals(const StoredTensor* other) const {
  if (other != nullptr && other->listing->shape != listing->shape) return false;
  const auto count = count_values(listing->shape);
  std::vector<float> ours;
  std::vector<float> theirs;
  for (std::uint64_t at = 0; at < count; at += values_read_at_once) {
    ours.resize(std::min(values_read_at_once, count - at));
    theirs.resize(ours.size());
    TRY(file->read_part(*listing, at, ours));
    if (other != nullptr) TRY(other->file->read_part(*other->listing, at, theirs));
    if (ours != theirs) return false;
  }
  return true;
}

Result<TensorFiles> TensorFiles::open(std::span<const fs::path> paths) {
  if (paths.size() > limits::safetensors_files) {
    return fail(Cause::input, "the model has {} safetensors files, over the limit of {}. Save it in larger shards.",
                paths.size(), limits::safetensors_files);
  }
  TensorFiles opened;
  opened.files_.reserve(paths.size());  // so that none moves
  for (const auto& path : paths) {
    const auto& file = opened.files_.emplace_back(TRY(as_input(SafetensorsFile::open(path))));
    for (const auto& [name, listing] : file.tensors()) {
      const auto [place, fresh] = opened.tensors_.emplace(name, StoredTensor{name, &file, &listing});
      if (fresh) continue;
      return fail(Cause::input, "both {} and {} have the tensor {}. They are not of one model.",
                  place->second.file->path().string(), path.string(), shown(name));
    }
    if (opened.tensors_.size() > limits::stored_tensors) {
      return fail(Cause::input, "with {}, the model has over {} tensors, the limit.", path.string(),
                  limits::stored_tensors);
    }
  }
  return opened;
}

Result<std::vector<fs::path>> TensorFiles::paths_in(const fs::path& folder) {
  if (path_exists(folder / "model.safetensors")) return std::vector{folder / "model.safetensors"};
  const auto index_path = folder / "model.safetensors.index.json";
  if (!path_exists(index_path)) return explain_lack(folder, "model.safetensors");
  const auto index = TRY(ConfigKeys::read(index_path));
  std::set<std::string> names;
  for (auto& [tensor, name] : index.words("weight_map")) names.insert(std::move(name));
  if (names.empty()) index.refuse("weight_map", "it must name each tensor's file");
  TRY(index.finish());
  std::vector<fs::path> paths;
  for (const auto& name : names) {
    if (!is_shard_name(name)) {
      return fail(Cause::input, "{} lists \"{}\", but a shard must be a .safetensors file in the same folder.",
                  index_path.string(), shown(name));
    }
    paths.push_back(folder / name);
    if (path_exists(paths.back())) continue;
    return fail(Cause::input, "{} lists {}, which is not there. Fetch every shard.", index_path.string(), name);
  }
  return paths;
}

const StoredTensor* TensorFiles::find(const ModelSpec& model, const std::string& name) const {
  for (const auto& stored : stored_names(model, name)) {
    if (const auto found = tensors_.find(stored); found != tensors_.end()) return &found->second;
  }
  return nullptr;
}

Result<> read_frozen(const Graph& campaign, std::span<const fs::path> safetensors_files, std::span<float> weights) {
  const auto files = TRY(TensorFiles::open(safetensors_files));
  for (const auto& parameter : campaign.parameters) {
    if (parameter.kind != TensorKind::frozen) continue;
    if (const auto* const stored = files.find(campaign.model, parameter.name)) {
      TRY(stored->read(campaign.model.family, parameter, weights));
    } else if (parameter.part == TensorPart::body) {
      return fail(Cause::input, "the base model's files lack the tensor {}.", parameter.name);
    }
  }
  return {};
}

}  // namespace potluck
