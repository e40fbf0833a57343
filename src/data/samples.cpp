#include "data/samples.h"

#include <map>
#include <set>

#include "data/batches.h"
#include "data/shards.h"
#include "data/walk.h"

namespace potluck {
namespace {

ShardLayout training_layout(const Manifest& manifest) {
  return ShardLayout::of(manifest.data.encoding, manifest.model.context, manifest.data.visit > 0);
}

Result<> check_unit(const Manifest& manifest, const UnitPlace& unit) {
  const auto& [encoding, train, visit] = std::tie(manifest.data.encoding, manifest.data.train, manifest.data.visit);
  if (!can_feed(manifest.model, encoding) || train.empty() || (visit == 0 && train.size() > 1) ||
      (encoding.kind == DataKind::text && train.front().tokens <= manifest.model.context)) {
    return fail(Cause::failed, "the manifest's data does not fit its model");
  }
  if (unit.batch == 0 || std::uint64_t{unit.steps} * unit.batch > manifest.most_samples_per_unit()) {
    return fail(Cause::failed, "a unit of {} batches of {} does not fit its manifest", unit.steps, unit.batch);
  }
  return {};
}

}  // namespace

// Sample `index` of a unit is in batch `index` / `unit.batch`.
struct Sampler::State {
  const Manifest& manifest;
  ShardLayout layout;
  UnitPlace unit;           // without steps until `begin` succeeds
  std::vector<Pick> picks;  // none for running text
  std::map<std::uint32_t, LoadedShard> loaded;

  ByteView bytes_at(std::uint32_t index) const {
    if (layout.form != ShardForm::text) return loaded.at(picks[index].shard).samples(picks[index].sample);
    const auto& text = loaded.at(0);
    const auto start = Random(unit.seed, Stream::windows).at(index) % (text.size() - layout.context);
    return text.samples(start, layout.context + 1);
  }

  Result<> add(Batch& batch, std::uint32_t index) const {
    const auto& model = manifest.model;
    const auto& encoding = manifest.data.encoding;
    if (model.input != Input::text) {
      Random random(unit.seed, Stream::augmentation, index);
      return add_shard_record(batch, bytes_at(index), model, encoding, manifest.data.augment, random);
    }
    const auto window = unpack_tokens(bytes_at(index), layout.vocabulary);
    if (model.task == Task::masked && encoding.tokenizer) {
      Random random(unit.seed, Stream::masks, index);
      const auto size = model.context - framing_tokens;
      const auto start = random.below(window.size() - size + 1);
      add_masked(batch, std::span(window).subspan(start, size), *encoding.tokenizer, random);
    } else {
      add_window(batch, window);
    }
    return {};
  }
};

bool can_feed(const ModelSpec& model, const Encoding& encoding) {
  return fits(model, encoding) && (model.task != Task::masked || model.context >= least_masked_context);
}

Sampler::Sampler(const Manifest& manifest) : state_(std::make_unique<State>(manifest)) {}

Sampler::~Sampler() = default;

Result<> Sampler::begin(BlobSource& blobs, const UnitPlace& unit) {
  auto& state = *state_;
  const auto& manifest = state.manifest;
  state.unit = {};
  state.picks = {};
  if (manifest.data.is_own()) {
    state.unit = unit;
    return {};
  }
  TRY(check_unit(manifest, unit));
  state.layout = training_layout(manifest);
  std::set<std::uint32_t> needed;
  if (state.layout.form == ShardForm::text) {
    needed.insert(0);
  } else {
    state.picks = TRY(walk(manifest, unit));
    for (const auto& pick : state.picks) needed.insert(pick.shard);
  }
  std::erase_if(state.loaded, [&](const auto& shard) { return !needed.contains(shard.first); });
  for (const auto index : needed) {
    if (state.loaded.contains(index)) continue;
    auto shard = TRY(LoadedShard::load(blobs, manifest.data.train[index], state.layout));
    state.loaded.emplace(index, std::move(shard));
  }
  state.unit = unit;
  return {};
}

Result<Batch> Sampler::batch(std::uint32_t step) const {
  const auto& state = *state_;
  if (step >= state.unit.steps) return fail(Cause::failed, "the unit has no batch {}", step);
  if (state.manifest.data.is_own()) return Batch{.samples = 1};
  const auto first = step * state.unit.batch;
  if (state.layout.form == ShardForm::conversations) {
    std::vector<ChatTokens> rows;
    rows.reserve(state.unit.batch);
    for (std::uint32_t i = 0; i < state.unit.batch; ++i) {
      rows.push_back(unpack_conversation(state.bytes_at(first + i), state.layout.vocabulary));
    }
    return conversation_batch(rows);
  }
  Batch batch;
  for (std::uint32_t i = 0; i < state.unit.batch; ++i) TRY(state.add(batch, first + i));
  return batch;
}

std::uint64_t sampler_memory_bytes(const Manifest& manifest) {
  if (manifest.data.train.empty()) return 0;
  const auto layout = training_layout(manifest);
  std::uint64_t shard_bytes = 0;
  std::uint64_t shard_samples = 0;
  for (const auto& shard : manifest.data.train) {
    shard_bytes = std::max(shard_bytes, LoadedShard::memory_bytes(shard, layout));
    shard_samples = std::max(shard_samples, shard.tokens / layout.tokens_per_sample());
  }
  if (layout.form == ShardForm::text) return shard_bytes;
  return shards_per_unit(manifest) * shard_bytes + sizeof(Pick) * manifest.samples_per_unit() +
         sizeof(std::uint32_t) * (shard_samples + manifest.data.train.size());
}

}  // namespace potluck
