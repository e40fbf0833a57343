// Text to token ids and back, as Hugging Face's `tokenizers` does it.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "base/bytes.h"
#include "base/error.h"

namespace potluck {

namespace tokenizing {
struct Pipeline;
struct Settings;
class Encoder;
class Node;
enum class Place;
}  // namespace tokenizing

using Token = std::int32_t;
using Tokens = std::vector<Token>;

// Named as in tokenizer_config.json.
struct SpecialTokens {
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::optional<Token> unk;
  std::optional<Token> pad;
  std::optional<Token> cls;
  std::optional<Token> sep;
  std::optional<Token> mask;
};

// What a tokenizer that Potluck makes has beside the tokens for text.
enum class Specials {
  none,
  end,     // <|endoftext|>, as bos and eos
  chat,    // that, with <|im_start|> and <|im_end|>, which is eos
  masked,  // <pad>, [CLS], [SEP] and [MASK]
};

// Calls its argument with each part of a text in turn, and stops at an error.
using TextParts = std::function<Result<>(const std::function<Result<>(std::string_view)>&)>;

// Cheap to copy. Each copy is for one thread at a time.
class Tokenizer {
 public:
  // `path` is a tokenizer.json, or a folder with one, or with GPT-2's two vocabulary files, or one of those two.
  static Result<Tokenizer> open(const std::filesystem::path& path);

  // `config` may be empty. `name` is for messages.
  static Result<Tokenizer> from_json(std::string json, std::string config, std::string_view name);

  static Tokenizer of_bytes(Specials specials);
  static Result<Tokenizer> of_characters(const TextParts& text, Specials specials);

  // Byte-level BPE with at most `vocabulary` tokens, in bounded memory.
  static Result<Tokenizer> train(const TextParts& text, std::uint32_t vocabulary, Specials specials);

  // tokenizer.json and tokenizer_config.json, whole, so that transformers loads them.
  const std::string& json() const;
  const std::string& config() const;

  std::string_view kind() const;     // "chars", "bytes", "bpe", "wordpiece" or "unigram"
  std::uint32_t vocabulary() const;  // one more than the largest id
  const SpecialTokens& specials() const;
  bool is_special(Token token) const;
  std::optional<Token> find(std::string_view spelling) const;
  std::string spelling(Token token) const;  // as in the vocabulary; empty for an id that is not in it

  // Jinja; empty if there is none.
  const std::string& chat_template() const;
  Tokenizer with_chat_template(std::string_view jinja) const;

  // Added tokens in the text count as such. It fails, naming `name` and the line, on a character that `chars` lacks and
  // on ill-formed UTF-8, which only `bytes` takes. A stranger's tokenizer may also fail by running past its limits.
  Result<Tokens> encode(std::string_view text, std::string_view name) const;

  // With what the post-processor puts around one text, such as [CLS] and [SEP].
  Tokens framed(const Tokens& tokens) const;

  // Where to cut the start of a longer text, near its end, so that the parts encode as the whole would. Where there is
  // no such place, between two characters. `start` may end within a character. The result is 0 only if it is empty.
  std::size_t cut(std::string_view start) const;

  // As `encode`, for a text that begins at `first_line` of its file.
  Result<Tokens> encode_start(std::string_view text, std::string_view name, std::uint64_t first_line) const;
  // Encodes a part that follows a cut, so without what the tokenizer adds at a text's start.
  Result<Tokens> encode_rest(std::string_view text, std::string_view name, std::uint64_t first_line = 1) const;

  // Special tokens are spelt out. The result need not be valid UTF-8, as a token may end within a character.
  std::string decode(std::span<const Token> tokens) const;

 private:
  // Made when first needed. A copy starts without one, so that copies share nothing that changes.
  struct OwnEncoder {
    OwnEncoder() = default;
    OwnEncoder(const OwnEncoder& /*other*/) {}
    OwnEncoder(OwnEncoder&&) = default;
    OwnEncoder& operator=(OwnEncoder other) noexcept {
      held.swap(other.held);
      return *this;
    }

    std::shared_ptr<tokenizing::Encoder> held;
  };

  Tokenizer() = default;
  static Result<Tokenizer> assemble(std::string json, std::span<const tokenizing::Node> configs, std::string_view name);
  tokenizing::Encoder& encoder() const;
  Result<Tokens> encode_at(tokenizing::Place place, std::string_view text, std::string_view name,
                           std::uint64_t first_line) const;

  std::shared_ptr<const tokenizing::Pipeline> pipeline_;
  std::shared_ptr<const tokenizing::Settings> settings_;
  mutable OwnEncoder encoder_;
};

}  // namespace potluck
