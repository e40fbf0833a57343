#include "base/text_decoder.h"

#include <unicode/ucnv.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/limits.h"

namespace potluck {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr char dos_end_mark = '\x1A';
constexpr std::size_t wide_evidence_bytes = 4096;
constexpr std::size_t narrow_evidence_bytes = limits::MiB;  // from the first byte that is not ASCII

// UTF-16 without a mark shows itself by a zero in every other byte of its ASCII characters.
const char* wide_encoding(std::string_view raw) {
  using namespace std::string_view_literals;
  if (raw.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (raw.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (raw.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (raw.starts_with("\xFE\xFF")) return "UTF-16BE";
  const auto start = raw.substr(0, wide_evidence_bytes);
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < start.size(); ++i) zeros[i % 2] += start[i] == '\0' ? 1 : 0;
  if (zeros[1] > start.size() / 4 && zeros[0] <= zeros[1] / 16) return "UTF-16LE";
  if (zeros[0] > start.size() / 4 && zeros[1] <= zeros[0] / 16) return "UTF-16BE";
  return nullptr;
}

std::size_t skip_ascii(std::string_view raw, std::size_t at) {
  for (std::uint64_t word = 0; at + sizeof word <= raw.size(); at += sizeof word) {
    std::memcpy(&word, raw.data() + at, sizeof word);
    if ((word & 0x8080808080808080) != 0) break;
  }
  while (at < raw.size() && U8_IS_SINGLE(raw[at])) ++at;
  return at;
}

// How bytes fare as UTF-8, apart from ASCII.
struct Census {
  std::uint64_t good = 0;
  std::uint64_t bad = 0;
  std::size_t first_bad = 0;
};

Census census_of(std::string_view raw) {
  Census census{.first_bad = raw.size()};
  const auto* bytes = bytes_of(raw).data();
  for (std::size_t at = 0; at < raw.size();) {
    if (U8_IS_SINGLE(bytes[at])) {
      at = skip_ascii(raw, at);
      continue;
    }
    const auto start = at;
    UChar32 character = 0;
    U8_NEXT(bytes, at, raw.size(), character);  // NOLINT(bugprone-inc-dec-in-conditions): within ICU's macro
    if (character >= 0) {
      ++census.good;
    } else if (census.bad++ == 0) {
      census.first_bad = start;
    }
  }
  return census;
}

// Without a last character that the next piece may complete.
std::string_view whole_characters(std::string_view raw) {
  for (std::size_t back = 1; back < U8_MAX_LENGTH && back <= raw.size(); ++back) {
    if (U8_IS_LEAD(raw[raw.size() - back])) return raw.substr(0, raw.size() - back);
  }
  return raw;
}

}  // namespace

void TextDecoder::CloseConverter::operator()(UConverter* converter) const { ucnv_close(converter); }

Result<> TextDecoder::feed(std::string_view raw, bool last, std::string& text) {
  do {
    const auto piece = raw.substr(0, narrow_evidence_bytes);
    raw.remove_prefix(piece.size());
    held_ += piece;
    held_.erase(0, TRY(decode(held_, last && raw.empty(), text)));
  } while (!raw.empty());
  // Windows-1252 forms a valid UTF-8 sequence only by rare chance, so more than a few mean a mixture.
  if (last && form_ == Form::windows && good_ * 20 >= bad_) return mixture(first_bad_line_);
  return {};
}

Result<std::size_t> TextDecoder::decode(std::string_view raw, bool last, std::string& text) {
  if (form_ == Form::unknown) {
    if (raw.size() < wide_evidence_bytes && !last) return 0;
    form_ = raw.starts_with(utf8_mark) ? Form::utf8 : Form::ascii;
    if (const char* wide = wide_encoding(raw)) use_converter(Form::wide, wide);
  }
  if (form_ == Form::wide) {
    TRY(convert(raw, last, text));
    return raw.size();
  }
  const auto used = form_ == Form::ascii ? TRY(decode_ascii(raw, last, text)) : 0;
  return form_ == Form::ascii ? used : used + TRY(decode_narrow(raw.substr(used), last, text));
}

// ASCII is the same in UTF-8 and Windows-1252, so the choice waits for the first byte that differs.
Result<std::size_t> TextDecoder::decode_ascii(std::string_view raw, bool last, std::string& text) {
  const auto used = skip_ascii(raw, 0);
  TRY(emit(raw.substr(0, used), text));
  const auto evidence = raw.substr(used, narrow_evidence_bytes);
  if (evidence.empty() || (evidence.size() < narrow_evidence_bytes && !last)) return used;
  const auto census = census_of(evidence.size() < narrow_evidence_bytes ? evidence : whole_characters(evidence));
  form_ = Form::utf8;
  if (census.bad > census.good) use_converter(Form::windows, "windows-1252");
  return used;
}

Result<std::size_t> TextDecoder::decode_narrow(std::string_view raw, bool last, std::string& text) {
  if (!last) raw = whole_characters(raw);
  const auto census = census_of(raw);
  if (form_ == Form::utf8) {
    // A zero byte says more about what is wrong than a stray one does.
    TRY(emit(raw.contains('\0') ? raw : raw.substr(0, census.first_bad), text));
    if (census.bad > 0) return mixture(line_);
    return raw.size();
  }
  TRY(convert(raw.substr(0, census.first_bad), false, text));
  if (bad_ == 0) first_bad_line_ = line_;
  TRY(convert(raw.substr(census.first_bad), last, text));
  good_ += census.good;
  bad_ += census.bad;
  return raw.size();
}

void TextDecoder::use_converter(Form form, const char* encoding) {
  UErrorCode status = U_ZERO_ERROR;
  converter_.reset(ucnv_open(encoding, &status));
  ucnv_setToUCallBack(converter_.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  INVARIANT(U_SUCCESS(status), "ICU lacks {}", encoding);
  form_ = form;
  encoding_ = encoding;
}

Result<> TextDecoder::convert(std::string_view raw, bool last, std::string& text) {
  std::u16string units(raw.size() + U16_MAX_LENGTH, u'\0');
  auto* end = units.data();
  const auto* next = raw.begin();
  UErrorCode status = U_ZERO_ERROR;
  ucnv_toUnicode(converter_.get(), &end, end + units.size(), &next, raw.end(), nullptr, static_cast<UBool>(last),
                 &status);
  const auto count = static_cast<std::int32_t>(end - units.data());
  std::string piece(3 * static_cast<std::size_t>(count), '\0');
  std::int32_t length = 0;
  UErrorCode ignored = U_ZERO_ERROR;  // the converter yields only whole characters, and there is room for any
  u_strToUTF8(piece.data(), 3 * count, &length, units.data(), count, &ignored);
  TRY(emit(std::string_view(piece).substr(0, length), text));
  if (U_FAILURE(status) == 0) return {};
  return fail(Cause::input, "{}:{}: this is not valid {}. Save the file again as UTF-8.", name_, line_, encoding_);
}

Result<> TextDecoder::emit(std::string_view piece, std::string& text) {
  while (!begun_ && piece.starts_with(utf8_mark)) piece.remove_prefix(utf8_mark.size());
  if (piece.empty()) return {};
  begun_ = true;
  // DOS tools append their mark to a file. Anywhere but at the end, it is text.
  if (after_end_mark_) text += dos_end_mark;
  if (after_return_ && piece.starts_with('\n')) piece.remove_prefix(1);
  after_return_ = piece.ends_with('\r');
  after_end_mark_ = piece.ends_with(dos_end_mark);
  if (after_end_mark_) piece.remove_suffix(1);
  const auto zero = piece.find('\0');
  const auto start = text.size();
  append_with_line_feeds(text, piece.substr(0, zero));
  line_ += count_line_feeds(std::string_view(text).substr(start));
  if (zero == std::string_view::npos) return {};
  return fail(Cause::input, "{}:{}: a zero byte: this is not plain text. Unpack it or save it as text.", name_, line_);
}

std::unexpected<Error> TextDecoder::mixture(std::uint64_t line) const {
  return fail(Cause::input, "{}:{}: this line is not UTF-8, though others are. Mend it, and save the file as UTF-8.",
              name_, line);
}

void append_with_line_feeds(std::string& to, std::string_view text) {
  for (auto end = text.find('\r'); end != std::string_view::npos; end = text.find('\r')) {
    to += text.substr(0, end);
    text.remove_prefix(end + 1);
    if (!text.starts_with('\n')) to += '\n';
  }
  to += text;
}

std::uint64_t count_line_feeds(std::string_view text) {
  std::uint64_t count = 0;
  for (auto at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) ++count;
  return count;
}

bool is_utf8(std::string_view text) { return census_of(text).bad == 0; }

}  // namespace potluck
