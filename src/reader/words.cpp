#include "reader/words.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"

namespace potluck {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

std::string normalized(std::string_view text, const icu::Normalizer2* (*form)(UErrorCode&)) {
  UErrorCode status = U_ZERO_ERROR;
  const auto* normalizer = form(status);
  INVARIANT(U_SUCCESS(status), "ICU lacks a normal form: {}", u_errorName(status));
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  normalizer->normalizeUTF8(0, text, sink, nullptr, status);
  return result;
}

std::string single_spaced(std::string_view text) {
  std::string result;
  bool gap = false;
  while (!text.empty()) {
    const auto before = text;
    const auto character = static_cast<UChar32>(take_character(text));
    if (character == 0x200B || character == 0xFEFF) continue;  // spaces of no width
    if (u_isUWhiteSpace(character) != 0) {
      gap = !result.empty();
    } else {
      if (std::exchange(gap, false)) result += ' ';
      result += before.substr(0, before.size() - text.size());
    }
  }
  return result;
}

}  // namespace

std::string tidied(std::string_view text) {
  return is_ascii(text) ? single_spaced(text) : single_spaced(normalized(text, icu::Normalizer2::getNFCInstance));
}

std::string folded(std::string_view text) {
  if (is_ascii(text)) return ascii_lowered(single_spaced(text));
  return single_spaced(normalized(text, icu::Normalizer2::getNFKCCasefoldInstance));
}

std::string heading_key(std::string_view heading) {
  auto key = folded(heading);
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return key;
}

ColumnNames::ColumnNames(std::span<const std::string> headings) : count_(headings.size()) {
  for (std::size_t i = 0; i < count_; ++i) {
    exact_.emplace(headings[i], i);
    // Else "-1" would find column 1, and "1-3" column 13.
    if (!parse_count(headings[i])) alike_.emplace(heading_key(headings[i]), i);
  }
}

std::optional<std::size_t> ColumnNames::find(const std::string& name) const {
  if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
  if (const auto found = alike_.find(heading_key(name)); found != alike_.end()) return found->second;
  const auto number = parse_count(name).value_or(0);
  return number >= 1 && number <= count_ ? std::optional(number - 1) : std::nullopt;
}

std::string kind_of_file(const std::filesystem::path& file) {
  const auto last = ascii_lowered(file.extension().string());
  const bool packed = last == ".gz" || last == ".gzip" || last == ".zst" || last == ".zstd";
  return packed ? ascii_lowered(file.stem().extension().string()) : last;
}

std::string say_file(const std::filesystem::path& file) { return printable(file.string()); }

std::string say_cell(std::string_view text) {
  constexpr std::size_t shown_bytes = 60;
  return format_text("\"{}{}\"", printable(shortened(text, shown_bytes)), text.size() > shown_bytes ? "..." : "");
}

std::string say_cells(std::span<const std::string> texts) {
  const auto shown = texts.first(std::min<std::size_t>(texts.size(), 20));
  std::string list;
  for (const auto& text : shown) list += (list.empty() ? "" : ", ") + say_cell(text);
  if (shown.size() < texts.size()) list += format_text(" and {} more", say_count(texts.size() - shown.size()));
  return list;
}

void warn_once(const std::string& line) {
  static std::mutex mutex;
  static std::set<std::size_t> said;
  const std::scoped_lock lock(mutex);
  if (said.insert(std::hash<std::string>()(line)).second) log_warning(line);
}

void LineCount::warn(std::string_view file, std::string_view what) const {
  if (count > 0) warn_once(format_text("{}:{}: {} ({} in all)", file, first_line, what, say_count(count)));
}

}  // namespace potluck
