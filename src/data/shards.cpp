#include "data/shards.h"

namespace potluck {
namespace {

constexpr std::size_t magic_bytes = 8;

bool all_below(ByteView tokens, std::uint32_t vocabulary) {
  const auto width = token_bytes(vocabulary);
  for (std::size_t at = 0; at < tokens.size(); at += width) {
    std::uint32_t id = 0;
    for (std::size_t i = 0; i < width; ++i) id |= std::uint32_t{tokens[at + i]} << (8 * i);
    if (id >= vocabulary) return false;
  }
  return true;
}

bool can_train_on(const ChatTokens& conversation, const ShardLayout& layout) {
  const auto& [tokens, reply] = conversation;
  const auto known = [&](Token token) { return token >= 0 && std::cmp_less(token, layout.vocabulary); };
  return tokens.size() >= 2 && std::ranges::all_of(tokens, known) &&
         std::ranges::contains(reply.begin() + 1, reply.end(), true);
}

}  // namespace

const RecordKind& records_of(Input input) { return input == Input::images ? image_records : table_records; }

Result<> add_shard_record(Batch& batch, ByteView record, const ModelSpec& model, const Encoding& encoding,
                          std::span<const Augment> augment, Random& random) {
  const auto added = records_of(model.input).add_to(batch, record, encoding, model.task, augment, random);
  // The shard has its hash, so to fetch it again would not help.
  if (!added) return fail(Cause::failed, "a shard does not fit its manifest: {}", added.error().message);
  const auto labelled = model.task == Task::regress ? batch.answers.size() : batch.labels.size();
  if (model.task == Task::swav || labelled == batch.samples) return {};
  return fail(Cause::failed, "a shard does not fit its manifest: a sample has no label");
}

ShardLayout ShardLayout::of(const Encoding& encoding, std::uint32_t context, bool in_windows) {
  if (encoding.kind == DataKind::images) {
    return {.form = ShardForm::images, .sample_bytes = image_records.record_bytes(encoding)};
  }
  if (encoding.kind == DataKind::table) {
    return {.form = ShardForm::table, .sample_bytes = table_records.record_bytes(encoding)};
  }
  const auto vocabulary = encoding.tokenizer ? encoding.tokenizer->vocabulary : 0;
  if (encoding.kind == DataKind::conversations) return {ShardForm::conversations, vocabulary, context, 0};
  if (in_windows) return {ShardForm::windows, vocabulary, context, token_bytes(vocabulary) * (context + 1)};
  return {ShardForm::text, vocabulary, context, token_bytes(vocabulary)};
}

std::string_view ShardLayout::magic() const {
  constexpr auto magics = std::to_array<std::string_view>({"PLSHARD1", "PLWINDO1", "PLCHATS1", "PLIMAGE1", "PLTABLE1"});
  return magics.at(static_cast<std::size_t>(form));
}

std::size_t ShardLayout::first_bytes(ByteView samples) const {
  if (form != ShardForm::conversations) return sample_bytes;
  return conversation_bytes(ByteReader(samples).read<std::uint32_t>(), vocabulary);
}

std::size_t token_bytes(std::uint32_t vocabulary) {
  if (vocabulary <= 1U << 8) return 1;
  return vocabulary <= 1U << 16 ? 2 : 4;
}

void append_tokens(Bytes& to, std::span<const Token> tokens, std::uint32_t vocabulary) {
  const auto width = token_bytes(vocabulary);
  auto at = to.size();
  to.resize(at + width * tokens.size());
  for (const auto token : tokens) {
    for (std::size_t i = 0; i < width; ++i) to[at++] = static_cast<std::uint8_t>(token >> (8 * i));
  }
}

Tokens unpack_tokens(ByteView bytes, std::uint32_t vocabulary) {
  const auto width = token_bytes(vocabulary);
  Tokens tokens(bytes.size() / width);
  for (std::size_t at = 0; auto& token : tokens) {
    for (std::size_t i = 0; i < width; ++i) token |= Token{bytes[at++]} << (8 * i);
  }
  return tokens;
}

std::size_t conversation_bytes(std::uint32_t tokens, std::uint32_t vocabulary) {
  return sizeof(tokens) + token_bytes(vocabulary) * tokens + (std::size_t{tokens} + 7) / 8;
}

void append_conversation(Bytes& to, const ChatTokens& conversation, std::uint32_t vocabulary) {
  const auto count = conversation.tokens.size();
  append_value(to, static_cast<std::uint32_t>(count));
  append_tokens(to, conversation.tokens, vocabulary);
  const auto bits = to.size();
  to.resize(bits + (count + 7) / 8);
  for (std::size_t i = 0; i < count; ++i) {
    if (conversation.reply[i]) to[bits + i / 8] |= static_cast<std::uint8_t>(1U << (i % 8));
  }
}

ChatTokens unpack_conversation(ByteView sample, std::uint32_t vocabulary) {
  ByteReader reader(sample);
  const std::size_t count = reader.read<std::uint32_t>();
  const auto tokens = reader.take(count * token_bytes(vocabulary));
  const auto bits = reader.take((count + 7) / 8);
  INVARIANT(reader.finished(), "a conversation of {} tokens has {} bytes", count, sample.size());
  ChatTokens conversation{.tokens = unpack_tokens(tokens, vocabulary), .reply = std::vector<bool>(count)};
  for (std::size_t i = 0; i < count; ++i) conversation.reply[i] = ((bits[i / 8] >> (i % 8)) & 1) != 0;
  return conversation;
}

Result<LoadedShard> LoadedShard::load(BlobSource& blobs, const Shard& shard, const ShardLayout& layout) {
  LoadedShard loaded;
  loaded.bytes_ = TRY(blobs.get(shard.hash, shard.bytes));
  loaded.size_ = shard.tokens / layout.tokens_per_sample();
  loaded.sample_bytes_ = layout.sample_bytes;
  if (loaded.bytes_.size() != shard.bytes || !text_of(loaded.bytes_).starts_with(layout.magic())) return misfit(shard);
  if (layout.form == ShardForm::conversations) {
    if (!loaded.index_conversations(layout)) return misfit(shard);
    return loaded;
  }
  const auto body = ByteView(loaded.bytes_).subspan(magic_bytes);
  if (body.empty() || body.size() != loaded.size_ * layout.sample_bytes) return misfit(shard);
  if (layout.vocabulary > 0 && !all_below(body, layout.vocabulary)) return misfit(shard);
  return loaded;
}

bool LoadedShard::index_conversations(const ShardLayout& layout) {
  const auto longest = conversation_bytes(layout.context + 1, layout.vocabulary);
  starts_.push_back(magic_bytes);
  while (starts_.back() < bytes_.size()) {
    const auto rest = ByteView(bytes_).subspan(starts_.back());
    const auto size = layout.first_bytes(rest);
    if (size > std::min(rest.size(), longest)) return false;
    if (!can_train_on(unpack_conversation(rest.first(size), layout.vocabulary), layout)) return false;
    starts_.push_back(static_cast<std::uint32_t>(starts_.back() + size));
  }
  return starts_.size() == size_ + 1;
}

std::uint64_t LoadedShard::memory_bytes(const Shard& shard, const ShardLayout& layout) {
  return shard.bytes + (layout.form == ShardForm::conversations ? 2 * sizeof(std::uint32_t) * shard.tokens : 0);
}

ByteView LoadedShard::samples(std::size_t first, std::size_t count) const {
  INVARIANT(first + count <= size_, "samples {} to {} of {}", first, first + count, size_);
  if (!starts_.empty()) return ByteView(bytes_).subspan(starts_[first], starts_[first + count] - starts_[first]);
  return ByteView(bytes_).subspan(magic_bytes + first * sample_bytes_, count * sample_bytes_);
}

std::unexpected<Error> misfit(const Shard& shard) {
  return fail(Cause::failed, "shard {} does not fit its manifest", shard.hash.brief());
}

}  // namespace potluck
