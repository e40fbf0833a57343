// What people ask of a hub's tree, and what they hear back. docs/formats.md has the bytes.
#pragma once

#include "tree/niche_tree.h"
#include "tree/tree_model.h"

namespace potluck {

enum class OfferKind { plant, add, undo };
constexpr auto names_of(OfferKind) { return std::to_array<std::string_view>({"plant", "add", "undo"}); }

struct TreeOffer {
  static constexpr std::uint64_t least_held_out_bytes = 8 * passage_bytes;
  static constexpr std::uint64_t held_out_bytes = 32 * limits::KiB;
  static constexpr std::uint64_t most_bytes = TreeExpert::most_bytes + limits::MiB;

  std::uint32_t format = 1;
  OfferKind kind = OfferKind::add;
  BlobHash nonce;    // so that the same is judged again when it is offered again
  BlobHash weights;  // of the base
  std::string niche;
  std::optional<BlobHash> sitting;  // to undo, so that nobody undoes more by sending it again
  std::uint64_t counted = 0;        // the size of `counts`: none, or one for each of a key's counters
  std::uint64_t held_out_size = 0;

  // These follow the record, in this order.
  std::vector<std::uint64_t> counts;
  std::string held_out;
  Bytes expert;

  void fields(auto& field) {
    field("format", format, Range{1, 1});
    field("kind", kind);
    field("nonce", nonce);
    field("weights", weights);
    field("niche", niche, Range{0, NichePath::deepest * (Niche::name_bytes + 1)});
    field("sitting", sitting);
    field("counted", counted, Range{0, key_bytes});
    field("held_out_size", held_out_size, Range{0, held_out_bytes});
  }

  Bytes encode();
  static Result<TreeOffer> parse(ByteView bytes);
};

// Some of an offer's bytes follow it. Without any, it asks for news.
struct OfferPart {
  static constexpr std::uint64_t most_bytes = limits::MiB;

  BlobHash offer;
  std::uint64_t size = 0;
  std::uint64_t offset = 0;

  void fields(auto& field) {
    field("offer", offer);
    field("size", size, Range{1, TreeOffer::most_bytes});
    field("offset", offset);
  }
};

struct OfferNews {
  std::uint64_t received = 0;
  std::optional<bool> taken;  // once it is judged
  std::string message;

  void fields(auto& field) {
    field("received", received);
    field("taken", taken);
    field("message", message);
  }
};

}  // namespace potluck
