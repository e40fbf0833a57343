// Conversations as a model's chat template spells them.
#pragma once

#include "base/conversation.h"
#include "tokenizer/tokenizer.h"

namespace potluck {

struct ChatTokens {
  Tokens tokens;
  std::vector<bool> reply;  // for each token: whether it is in an assistant's reply, or is what ends one
};

// A template may come from a stranger, so it reaches nothing outside its conversation, and its work is bounded.
// Copies share a tokenizer, so together they are for one thread at a time.
class ChatFormat {
 public:
  // The tokenizer's own template, or else a plain one. A part of Jinja that is not supported is refused by name.
  static Result<ChatFormat> of(const Tokenizer& tokenizer);

  // With the template in use, so that an exported model chats as it was trained.
  const Tokenizer& tokenizer() const;

  // A special token's spelling within a message stays text. An empty reply marks nothing. `name` is for messages.
  Result<ChatTokens> encode(const Conversation& conversation, std::string_view name) const;

  // Up to where the assistant's next reply begins.
  Result<Tokens> prompt(const Conversation& conversation) const;

  // Any of these ends a reply.
  const Tokens& reply_ends() const;

 private:
  struct State;
  explicit ChatFormat(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace potluck
