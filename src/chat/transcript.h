// A conversation as a template has spelt it, and its tokens.
#pragma once

#include "chat/chat_format.h"
#include "chat/value.h"

namespace potluck {

struct Transcript {
  enum class Origin : std::uint8_t { format, message, reply };

  explicit Transcript(jinja::TextView letters);

  // The first byte from `start` on that has this origin, or else the text's size.
  std::size_t find(Origin origin, std::size_t start) const;

  std::string text;
  std::vector<Origin> origins;  // of each byte
};

// Only the template may spell a control token: a special one, or one that ends a reply. In a message it stays text.
class TranscriptEncoder {
 public:
  // `lead` is the white space that a template puts between a prompt and its reply, which the model is to write.
  TranscriptEncoder(Tokenizer tokenizer, Tokens reply_ends, std::string lead);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  const Tokens& reply_ends() const { return reply_ends_; }

  Result<Tokens> encode(const Transcript& transcript, std::size_t begin, std::size_t end, std::string_view name) const;
  Result<ChatTokens> encode_replies(const Transcript& transcript, std::string_view name) const;

 private:
  struct Control {
    std::string spelling;
    Token token = 0;
  };
  struct Place {
    std::size_t at = 0;
    const Control* control = nullptr;
  };

  const Control* control_at(std::string_view text) const;
  Result<Place> find_reply_end(const Transcript& transcript, std::size_t start, std::string_view name) const;

  Tokenizer tokenizer_;
  Tokens reply_ends_;
  std::string lead_;
  std::vector<Control> controls_;  // sorted by spelling
};

}  // namespace potluck
