#include "tokenizer/character_map.h"

#include <sodium/utils.h>
#include <unicode/brkiter.h>
#include <unicode/utext.h>

#include <limits>

#include "tokenizer/characters.h"

namespace potluck::tokenizing {
namespace {

// The library applies a rule to a whole grapheme of up to this size, and to each character of a longer one.
constexpr std::size_t short_grapheme_bytes = 5;

// Asks ICU only where it must, which is seldom.
class Graphemes {
 public:
  explicit Graphemes(std::string_view text) : text_(text) {}

  // The size of the short grapheme that starts at `offset`; if none does, that of the character there.
  std::size_t unit_at(std::size_t offset) {
    auto rest = text_.substr(offset);
    const auto first = next_character(rest);
    const auto single = text_.size() - rest.size() - offset;
    if (rest.empty()) return single;
    const auto second = next_character(rest);
    if (first < 0x80 && second < 0x80) return first == '\r' && second == '\n' ? 2 : 1;
    if (text_.size() - rest.size() - offset > short_grapheme_bytes) return single;
    const auto place = static_cast<std::int32_t>(offset);
    if (breaks().isBoundary(place) == 0) return single;
    const auto whole = static_cast<std::size_t>(breaks().following(place) - place);
    return whole <= short_grapheme_bytes ? whole : single;
  }

 private:
  icu::BreakIterator& breaks() {
    if (breaks_) return *breaks_;
    UErrorCode status = U_ZERO_ERROR;
    breaks_.reset(icu::BreakIterator::createCharacterInstance(icu::Locale::getRoot(), status));
    const icu::LocalUTextPointer text(
        utext_openUTF8(nullptr, text_.data(), static_cast<std::int64_t>(text_.size()), &status));
    INVARIANT(U_SUCCESS(status), "ICU cannot find graphemes: {}", u_errorName(status));
    breaks_->setText(text.getAlias(), status);
    return *breaks_;
  }

  std::string_view text_;
  std::unique_ptr<icu::BreakIterator> breaks_;
};

std::uint32_t offset_of(std::uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); }
std::uint32_t label_of(std::uint32_t unit) { return unit & 0x800000FF; }
bool has_leaf(std::uint32_t unit) { return (unit & 0x100) != 0; }

}  // namespace

Result<CharacterMap> CharacterMap::read(const Node& node) {
  const auto encoded = TRY(node.text());
  Bytes raw(encoded.size() + 1);
  std::size_t size = 0;
  if (sodium_base642bin(raw.data(), raw.size(), encoded.data(), encoded.size(), nullptr, &size, nullptr,
                        sodium_base64_VARIANT_ORIGINAL) != 0) {
    return node.broken("is not base 64");
  }
  ByteReader reader{std::span(raw).first(size)};
  ByteReader trie(reader.take(reader.read<std::uint32_t>()));
  CharacterMap map;
  while (trie.rest().size() >= 4) map.units_.push_back(trie.read<std::uint32_t>());
  map.replacements_ = text_of(reader.rest());
  if (map.units_.empty() || valid_bytes(map.replacements_) != map.replacements_.size()) {
    return node.broken("is not a map of characters");
  }
  return map;
}

// Any number in the trie may be a lie. A path that leaves the trie, or points outside the strings, is no rule.
CharacterMap::Rule CharacterMap::shortest_rule(std::string_view text) const {
  auto node = offset_of(units_.front());
  for (std::size_t bytes = 1; const auto byte : bytes_of(text)) {
    node ^= byte;
    if (byte == 0 || node >= units_.size() || label_of(units_[node]) != byte) break;
    const auto unit = units_[node];
    node ^= offset_of(unit);
    if (has_leaf(unit) && node < units_.size()) {
      const auto replacement = units_[node] & 0x7FFFFFFF;
      if (replacement >= replacements_.size() || continues_character(replacements_[replacement])) break;
      return {bytes, replacement};
    }
    ++bytes;
  }
  return {};
}

std::optional<std::string> CharacterMap::apply(std::string_view valid_text, std::size_t max_bytes) const {
  if (std::cmp_greater(valid_text.size(), std::numeric_limits<std::int32_t>::max())) return std::nullopt;
  Graphemes graphemes(valid_text);
  std::string result;
  for (std::size_t at = 0; at < valid_text.size() && result.size() <= max_bytes;) {
    const auto rule =
        continues_character(valid_text[at]) ? Rule{} : shortest_rule(valid_text.substr(at, short_grapheme_bytes));
    const auto unit = rule.bytes == 0 ? 0 : graphemes.unit_at(at);
    if (rule.bytes != 0 && rule.bytes <= unit) {
      result += &replacements_[rule.replacement];
      at += unit;
    } else {
      result += valid_text[at++];
    }
  }
  return result.size() <= max_bytes ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace potluck::tokenizing
