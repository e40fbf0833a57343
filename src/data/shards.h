// The bytes of shards: a magic, then samples one after another.
#pragma once

#include "base/hash.h"
#include "chat/chat_format.h"
#include "data/records.h"

namespace potluck {

// In `text` a sample is one token, and a window may start at any. In `windows` it is `context` + 1 tokens.
enum class ShardForm { text, windows, conversations, images, table };

// For images or a table.
const RecordKind& records_of(Input input);

// Appends a record from a shard, which must have the label that its task needs.
Result<> add_shard_record(Batch& batch, ByteView record, const ModelSpec& model, const Encoding& encoding,
                          std::span<const Augment> augment, Random& random);

struct ShardLayout {
  ShardForm form = ShardForm::text;
  std::uint32_t vocabulary = 0;
  std::uint32_t context = 0;
  std::size_t sample_bytes = 0;  // 0 for conversations, which differ

  // The encoding has what its kind needs. `in_windows` matters only for text.
  static ShardLayout of(const Encoding& encoding, std::uint32_t context, bool in_windows);

  std::string_view magic() const;

  // How much of `Shard::tokens` a sample is.
  std::uint64_t tokens_per_sample() const { return form == ShardForm::windows ? context : 1; }

  // Of the sample that `samples` starts with. It may be more than there is.
  std::size_t first_bytes(ByteView samples) const;
};

// Each token takes the fewest of 1, 2 and 4 bytes that hold the vocabulary.
std::size_t token_bytes(std::uint32_t vocabulary);
void append_tokens(Bytes& to, std::span<const Token> tokens, std::uint32_t vocabulary);
Tokens unpack_tokens(ByteView bytes, std::uint32_t vocabulary);

// The count of tokens (4), the tokens, and a bit for each that is 1 in a reply.
std::size_t conversation_bytes(std::uint32_t tokens, std::uint32_t vocabulary);
void append_conversation(Bytes& to, const ChatTokens& conversation, std::uint32_t vocabulary);
ChatTokens unpack_conversation(ByteView sample, std::uint32_t vocabulary);

// Its lengths and tokens are checked, and each conversation fits the context and has a reply to learn from.
class LoadedShard {
 public:
  static Result<LoadedShard> load(BlobSource& blobs, const Shard& shard, const ShardLayout& layout);

  // The most memory that it takes.
  static std::uint64_t memory_bytes(const Shard& shard, const ShardLayout& layout);

  std::size_t size() const { return size_; }
  ByteView samples(std::size_t first, std::size_t count = 1) const;

 private:
  bool index_conversations(const ShardLayout& layout);

  Bytes bytes_;
  std::size_t size_ = 0;
  std::size_t sample_bytes_ = 0;
  std::vector<std::uint32_t> starts_;  // of each conversation, and of what would follow the last
};

std::unexpected<Error> misfit(const Shard& shard);

}  // namespace potluck
