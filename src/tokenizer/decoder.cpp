#include "tokenizer/decoder.h"

#include <array>
#include <charconv>

#include "tokenizer/characters.h"
#include "tokenizer/limits.h"
#include "tokenizer/pre_tokenizer.h"

namespace potluck::tokenizing {
namespace {

using Pieces = Decoder::Pieces;

std::size_t total_bytes(const Pieces& pieces) {
  std::size_t bytes = 0;
  for (const auto& piece : pieces) bytes += piece.size();
  return bytes;
}

// `to` is no longer than `from`.
void shrink(std::string& text, std::string_view from, std::string_view to) {
  if (from.empty() || !text.contains(from)) return;
  std::string result;
  std::size_t done = 0;
  for (auto found = text.find(from); found != std::string::npos; found = text.find(from, done)) {
    result.append(text, done, found - done).append(to);
    done = found + from.size();
  }
  text = result.append(text, done);
}

void fuse(Pieces& pieces, std::size_t /*max_bytes*/) {
  std::string whole;
  for (const auto& piece : pieces) whole += piece;
  pieces.assign(1, whole);
}

void put_spaces_between(Pieces& pieces, std::size_t /*max_bytes*/) {
  for (std::size_t i = 1; i < pieces.size(); ++i) pieces[i].insert(0, " ");
}

void restore_bytes(Pieces& pieces, std::size_t max_bytes) {
  for (auto& piece : pieces) piece = bytes_of_visible(piece).value_or(piece);
  fuse(pieces, max_bytes);
}

std::optional<char> fallback_byte(std::string_view piece) {
  if (piece.size() != 6 || !piece.starts_with("<0x") || !piece.ends_with('>')) return std::nullopt;
  std::uint8_t byte = 0;
  if (std::from_chars(&piece[3], &piece[5], byte, 16).ptr != &piece[5]) return std::nullopt;
  return static_cast<char>(byte);
}

// A run of bytes becomes one piece.
void restore_fallback_bytes(Pieces& pieces, std::size_t /*max_bytes*/) {
  bool in_run = false;
  for (auto& piece : std::exchange(pieces, {})) {
    const auto byte = fallback_byte(piece);
    if (!byte || !in_run) pieces.push_back(byte ? "" : std::move(piece));
    if (byte) pieces.back() += *byte;
    in_run = byte.has_value();
  }
}

void close_up_punctuation(std::string& piece) {
  constexpr auto endings = std::to_array<std::string_view>({" .", " ?", " !", " ,"});
  constexpr auto clitics = std::to_array<std::string_view>({" n't", " 'm", " 's", " 've", " 're"});
  for (const auto ending : endings) shrink(piece, ending, ending.substr(1));
  shrink(piece, " ' ", "'");
  shrink(piece, " do not", " don't");
  for (const auto clitic : clitics) shrink(piece, clitic, clitic.substr(1));
}

Result<Decoder::Step> read_wordpiece_decoder(const Node& node) {
  std::string prefix(TRY(node["prefix"].text_or("##")));
  const bool cleanup = TRY(node["cleanup"].flag_or(true));
  return [prefix = std::move(prefix), cleanup](Pieces& pieces, std::size_t) {
    for (bool first = true; auto& piece : pieces) {
      const bool continues = piece.starts_with(prefix);
      if (!std::exchange(first, false)) piece.replace(0, continues ? prefix.size() : 0, continues ? "" : " ");
      if (cleanup) close_up_punctuation(piece);
    }
  };
}

Result<Decoder::Step> read_metaspace_decoder(const Node& node) {
  auto metaspace = TRY(Metaspace::read(node));
  return [metaspace = std::move(metaspace)](Pieces& pieces, std::size_t) {
    for (bool prepended = metaspace.prepend != Prepend::never; auto& piece : pieces) {
      shrink(piece, metaspace.marker, std::exchange(prepended, false) ? "" : " ");
    }
  };
}

Result<Decoder::Step> read_suffix_decoder(const Node& node) {
  std::string suffix(TRY(node["suffix"].text_or("</w>")));
  if (suffix.size() > limits::token_affix_bytes) {
    return node["suffix"].broken(format_text("is longer than {} bytes", limits::token_affix_bytes));
  }
  return [suffix = std::move(suffix)](Pieces& pieces, std::size_t) {
    for (auto& piece : pieces) shrink(piece, suffix, &piece == &pieces.back() ? "" : " ");
  };
}

Result<Decoder::Step> read_strip_decoder(const Node& node) {
  std::string content(TRY(node["content"].text()));
  const auto start = TRY(node["start"].count_below(limits::token_bytes));
  const auto stop = TRY(node["stop"].count_below(limits::token_bytes));
  if (count_characters(content) != 1) return node["content"].broken("is not one character");
  return [content = std::move(content), start, stop](Pieces& pieces, std::size_t) {
    for (auto& piece : pieces) {
      std::string_view kept = piece;
      for (std::uint32_t i = 0; i < start && kept.starts_with(content); ++i) kept.remove_prefix(content.size());
      for (std::uint32_t i = 0; i < stop && kept.ends_with(content); ++i) kept.remove_suffix(content.size());
      piece = std::string(kept);
    }
  };
}

Result<Decoder::Step> read_replace_decoder(const Node& node) {
  auto pattern = TRY(Pattern::read(node["pattern"]));
  std::string content(TRY(node["content"].text()));
  return [pattern = std::move(pattern), content = std::move(content)](Pieces& pieces, std::size_t max_bytes) {
    Matcher matcher;
    auto room = max_bytes - std::min(max_bytes, total_bytes(pieces));
    for (auto& piece : pieces) {
      const auto valid = pattern.is_expression() ? valid_bytes(piece) : piece.size();
      auto changed = replaced(std::string_view(piece).substr(0, valid), pattern, content, valid + room, matcher);
      if (!changed) return;
      room = room + valid - changed->size();
      piece.replace(0, valid, *changed);
    }
  };
}

Result<Decoder::Step> read_decoder_step(const Node& node) {
  const auto type = TRY(node["type"].text());
  if (type == "ByteLevel") return restore_bytes;
  if (type == "ByteFallback") return restore_fallback_bytes;
  if (type == "Fuse") return fuse;
  if (type == "WordPiece") return read_wordpiece_decoder(node);
  if (type == "Metaspace") return read_metaspace_decoder(node);
  if (type == "BPEDecoder") return read_suffix_decoder(node);
  if (type == "Strip") return read_strip_decoder(node);
  if (type == "Replace") return read_replace_decoder(node);
  return node.unsupported("decoder", type);
}

}  // namespace

Result<Decoder> Decoder::read(const Node& node) {
  Decoder decoder;
  if (node.absent()) decoder.steps_.emplace_back(put_spaces_between);
  for (const auto& step : TRY(node.steps("decoders"))) decoder.steps_.push_back(TRY(read_decoder_step(step)));
  return decoder;
}

std::string Decoder::decode(Pieces spellings) const {
  const auto max_bytes = total_bytes(spellings) * limits::normalizer_growth + limits::normalizer_slack_bytes;
  for (const auto& step : steps_) step(spellings, max_bytes);
  fuse(spellings, max_bytes);
  return std::move(spellings.front());
}

}  // namespace potluck::tokenizing
