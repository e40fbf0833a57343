// The batches on which a model is scored: held-out shards, or files that are new to it.
#include "base/log.h"
#include "base/wording.h"
#include "data/batches.h"
#include "data/samples.h"
#include "data/shards.h"
#include "data/texts.h"
#include "reader/paths.h"

namespace potluck {
namespace {

constexpr std::size_t batch_tokens = 2048;
constexpr std::size_t batch_records = 128;
constexpr std::size_t batch_record_bytes = 1 * limits::MiB;

// Gathers samples of one kind into small batches. A sample's chance depends only on how many came before it.
class Batcher {
 public:
  Batcher(const ModelSpec& model, const Encoding& encoding, const VisitBatch& visit)
      : model_(model), encoding_(encoding), visit_(visit) {}

  // Windows whose targets do not overlap and cover the text, but for a tail shorter than one.
  Result<> add_text(std::span<const Token> tokens) {
    const std::size_t stride = model_.task == Task::masked ? model_.context - framing_tokens : model_.context;
    const auto size = model_.task == Task::masked ? stride : stride + 1;
    rest_.append_range(tokens);
    std::span<const Token> rest = rest_;
    for (; rest.size() >= size; rest = rest.subspan(stride)) {
      add_row(rest.first(size));
      ++windows_;
      if (batch_.tokens.size() + model_.context > batch_tokens) TRY(flush());
    }
    rest_.erase(rest_.begin(), rest_.end() - std::ssize(rest));
    return {};
  }

  Result<> add_conversation(ChatTokens conversation) {
    const auto width = conversation.tokens.size() - 1;
    if ((conversations_.size() + 1) * std::max(widest_, width) > batch_tokens) TRY(flush());
    widest_ = std::max(widest_, width);
    conversations_.push_back(std::move(conversation));
    ++count_;
    return {};
  }

  Result<> add_held_out(ByteView record) {
    auto random = next_random(Stream::augmentation);
    TRY(add_shard_record(batch_, record, model_, encoding_, {}, random));
    return name_record(record, format_text("held-out {} {}", counted_as(encoding_.kind), count_));
  }

  Result<> add_new(const Record& record) {
    auto random = next_random(Stream::augmentation);
    TRY(records_of(model_.input).add_to(batch_, record.bytes, encoding_, model_.task, {}, random));
    return name_record(record.bytes, std::string(record.origin));
  }

  // A text that is short of one window gets a shorter one.
  Result<> finish() {
    if (count_ == 0 && rest_.size() >= 2) add_row(rest_);
    return flush();
  }

  std::uint64_t count() const { return count_; }
  std::uint64_t windows() const { return windows_; }
  std::uint64_t tokens_left() const { return rest_.size(); }

 private:
  Random next_random(Stream stream) { return {0, stream, static_cast<std::uint32_t>(count_++)}; }

  Result<> name_record(ByteView record, std::string origin) {
    origins_.push_back(std::move(origin));
    const bool full = origins_.size() == batch_records || (origins_.size() + 1) * record.size() > batch_record_bytes;
    return full ? flush() : Result<>();
  }

  void add_row(std::span<const Token> text) {
    auto random = next_random(Stream::masks);
    if (model_.task == Task::masked && encoding_.tokenizer) {
      add_masked(batch_, text, *encoding_.tokenizer, random);
    } else {
      add_window(batch_, text);
    }
  }

  Result<> flush() {
    if (!conversations_.empty()) batch_ = conversation_batch(std::exchange(conversations_, {}));
    widest_ = 0;
    if (batch_.samples == 0) return {};
    return visit_(std::exchange(batch_, {}), std::exchange(origins_, {}));
  }

  const ModelSpec& model_;
  const Encoding& encoding_;
  const VisitBatch& visit_;
  Batch batch_;
  std::vector<std::string> origins_;
  Tokens rest_;
  std::vector<ChatTokens> conversations_;
  std::size_t widest_ = 0;
  std::uint64_t count_ = 0;
  std::uint64_t windows_ = 0;  // whole ones
};

Result<> add_shard(Batcher& batcher, const LoadedShard& shard, const ShardLayout& layout, DataKind kind) {
  if (kind == DataKind::text) return batcher.add_text(unpack_tokens(shard.samples(0, shard.size()), layout.vocabulary));
  for (std::size_t i = 0; i < shard.size(); ++i) {
    if (kind == DataKind::conversations) {
      TRY(batcher.add_conversation(unpack_conversation(shard.samples(i), layout.vocabulary)));
    } else {
      TRY(batcher.add_held_out(shard.samples(i)));
    }
  }
  return {};
}

Result<> add_text_files(Batcher& batcher, const ModelSpec& model, const Tokenizer& tokenizer, const TextFiles& files) {
  TextEncoder encoder(tokenizer, model.task, 0, [&](const Tokens& tokens) { return batcher.add_text(tokens); });
  std::optional<ChatFormat> format;
  ConversationFitter fitter(model.context);
  TRY(each_part(files, [&](const TextPart& part) -> Result<> {
    if (part.document.conversation == nullptr) return encoder.add(part);
    if (model.task != Task::next_token) {
      return fail(Cause::input, "{}: this is a conversation, and the model takes only plain text.", part.place());
    }
    if (!format) format = TRY(ChatFormat::of(tokenizer));
    const auto whole = TRY(format->encode(*part.document.conversation, part.place()));
    for (auto& each : fitter.fit(whole)) TRY(batcher.add_conversation(std::move(each)));
    return {};
  }));
  for (const auto& warning : fitter.warnings()) log_warning(warning);
  TRY(batcher.finish());
  // Under a hundredth of the text, a tail cannot matter.
  if (const auto tail = batcher.tokens_left();
      batcher.windows() > 0 && 100 * tail > batcher.windows() * model.context && tail > 1) {
    log_warning(format_text("not scored, as they are short of a window: the last {}", say_count(tail - 1, "token")));
  }
  if (batcher.count() > 0) return {};
  return fail(Cause::input, "{} is too short: it has {}, and a score takes 2. Use a longer text.",
              files.paths.front().string(), say_count(batcher.tokens_left(), "token"));
}

}  // namespace

Result<> each_held_out_batch(const Manifest& manifest, BlobSource& blobs, const VisitBatch& visit) {
  const auto& encoding = manifest.data.encoding;
  if (!can_feed(manifest.model, encoding)) return fail(Cause::failed, "the manifest's data does not fit its model");
  const auto layout = ShardLayout::of(encoding, manifest.model.context, false);
  Batcher batcher(manifest.model, encoding, visit);
  for (const auto& shard : manifest.data.holdout) {
    const auto loaded = TRY(LoadedShard::load(blobs, shard, layout));
    TRY(add_shard(batcher, loaded, layout, encoding.kind));
  }
  return batcher.finish();
}

Result<> each_file_batch(const ModelSpec& model, const Reading& reading, const DataFiles& keys, bool labelled,
                         const std::stop_token& stop, const VisitBatch& visit) {
  auto encoding = reading.encoding;
  if (reading.tokenizer) encoding.tokenizer = describe(*reading.tokenizer);
  if (model.input == Input::text && !reading.tokenizer) {
    return fail(Cause::input, "the model has no tokenizer. Put its tokenizer.json in its folder.");
  }
  if (!can_feed(model, encoding)) {
    return fail(Cause::input, "the model does not fit the {} that its folder describes. Export or fetch it again.",
                reading.tokenizer ? "tokenizer" : "inputs and classes");
  }
  Batcher batcher(model, encoding, visit);
  if (model.input == Input::text && reading.tokenizer) {
    const auto paths = TRY(expand_paths({}, keys.train));
    if (paths.empty()) return fail(Cause::input, "there is no text to score. Name a file.");
    const auto report = [&](double) { return stop.stop_requested() ? fail(Cause::cancelled, "stopped") : Result<>(); };
    return add_text_files(batcher, model, *reading.tokenizer, {.keys = keys, .paths = paths, .report = report});
  }
  const RecordFiles files{.model = model,
                          .keys = keys,
                          .names = keys.train,
                          .labelled = labelled && model.task != Task::swav,
                          .stop = stop};
  TRY(records_of(model.input).each_record(files, encoding, [&](const Record& record) {
    return batcher.add_new(record);
  }));
  return batcher.finish();
}

}  // namespace potluck
