// Tokens as rows of a batch, for each task on text.
#pragma once

#include "base/random.h"
#include "chat/chat_format.h"
#include "spec/batch.h"
#include "spec/encoding.h"

namespace potluck {

// Under `masked`, a row has these many tokens beside its text: [CLS] A [SEP] B [SEP].
inline constexpr std::uint32_t framing_tokens = 3;
inline constexpr std::uint32_t least_masked_context = framing_tokens + 2;

// All but the last token are inputs, and all but the first are targets.
void add_window(Batch& batch, std::span<const Token> window);

// `text` has at least 2 tokens, and `tokenizer` has its three special ones. All chance comes from `random`.
void add_masked(Batch& batch, std::span<const Token> text, const TokenizerSpec& tokenizer, Random& random);

// Padded to the longest, with targets only in the replies.
Batch conversation_batch(std::span<const ChatTokens> conversations);

// Fits conversations to a context. A longer one is split, so that each token of a reply is a target exactly once, and
// has at least half a context before it.
class ConversationFitter {
 public:
  explicit ConversationFitter(std::uint32_t context) : context_(context) {}

  // Each part has at most `context` + 1 tokens, and ends in a reply.
  std::vector<ChatTokens> fit(const ChatTokens& whole);

  // What the owner should know of those that were split or left out.
  std::vector<std::string> warnings() const;

 private:
  std::uint32_t context_;
  std::uint64_t seen_ = 0;
  std::uint64_t too_long_ = 0;
  std::uint64_t without_reply_ = 0;
  std::uint64_t longest_ = 0;
};

}  // namespace potluck
