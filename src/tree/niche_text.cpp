#include "tree/niche_text.h"

#include "base/wording.h"
#include "reader/documents.h"
#include "reader/paths.h"

namespace potluck {
namespace {

constexpr std::uint64_t stretch_bytes = 1024;
constexpr std::uint64_t longest_character = 4;

Result<std::uint64_t> size_of(std::span<const std::string> names, const std::stop_token& stop) {
  std::uint64_t size = 0;
  TRY(each_text(
      names,
      [&](std::string_view text) -> Result<> {
        size += text.size();
        return {};
      },
      stop));
  return size;
}

// Whole characters, from the bytes between `first` and `size`.
Result<std::string> stretches_of(std::span<const std::string> names, std::uint64_t first, std::uint64_t size,
                                 const std::stop_token& stop) {
  constexpr auto count = TreeOffer::held_out_bytes / (stretch_bytes + longest_character);
  const auto stride = std::max(stretch_bytes, (size - first + count - 1) / count);
  std::string kept;
  std::uint64_t at = 0;
  bool keeping = false;
  const auto keep = [&](std::string_view text) -> Result<> {
    for (const char byte : text) {
      if ((byte & 0xC0) != 0x80) keeping = at >= first && at < size && (at - first) % stride < stretch_bytes;
      if (keeping) kept += byte;
      ++at;
    }
    return {};
  };
  TRY(each_text(names, keep, stop));
  return kept;
}

}  // namespace

Result<> each_text(std::span<const std::string> names, const std::function<Result<>(std::string_view)>& visit,
                   const std::stop_token& stop) {
  const auto take = [&](const DocumentPart& part) -> Result<> {
    if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
    if (part.conversation != nullptr) {
      for (const auto& turn : *part.conversation) TRY(visit(turn.content + "\n"));
    }
    TRY(visit(part.text));
    return part.row && part.last && !part.text.empty() ? visit("\n") : Result<>();
  };
  for (const auto files = TRY(expand_paths({}, names)); const auto& file : files) TRY(each_document(file, {}, take));
  return {};
}

Result<> describe_niche(TreeOffer& offer, std::span<const std::string> data, std::span<const std::string> held_out,
                        const std::stop_token& stop) {
  const bool holds_out = offer.kind != OfferKind::plant;
  const auto size = TRY(size_of(data, stop));
  const auto counted = holds_out && held_out.empty() ? size - size / 10 : size;
  if (counted < TreeOffer::least_held_out_bytes) {
    return fail(Cause::input, "--data has {} of text, and a key needs at least {}.", say_bytes(counted),
                say_bytes(TreeOffer::least_held_out_bytes));
  }
  offer.counts.assign(key_bytes, 0);
  const auto count = [&, left = counted](std::string_view text) mutable -> Result<> {
    text = text.substr(0, left);
    left -= text.size();
    for (const auto run : runs_in(text)) ++offer.counts[run];
    return {};
  };
  TRY(each_text(data, count, stop));
  if (!holds_out) return {};
  offer.held_out = TRY(held_out.empty() ? stretches_of(data, counted, size, stop)
                                        : stretches_of(held_out, 0, TRY(size_of(held_out, stop)), stop));
  if (offer.held_out.size() >= TreeOffer::least_held_out_bytes) return {};
  return fail(Cause::input, "{} has {} of text, and a niche needs at least {} that is held out.",
              held_out.empty() ? "the last tenth of --data" : "--held-out", say_bytes(offer.held_out.size()),
              say_bytes(TreeOffer::least_held_out_bytes));
}

}  // namespace potluck
