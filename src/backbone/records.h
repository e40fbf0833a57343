// What a backbone writes and sends as JSON. docs/backbones.md describes each field.
#pragma once

#include "mesh/node.h"
#include "protocol/entry.h"

namespace potluck {

// It marks a backbone's folder.
struct BackboneNote {
  std::uint32_t format = 1;
  CampaignId campaign;
  std::uint16_t port = 0;  // this and the next stand in for a port 0, so that its addresses stay
  std::uint16_t peer_port = 0;
  std::optional<Entry> promotion;          // once this is on the disk, the backbone is the hub
  std::optional<std::vector<Peer>> known;  // at its promotion, if it had peer links

  void fields(auto& field) {
    field("format", format, Range{1, 1});
    field("campaign", campaign);
    field("port", port);
    field("peer_port", peer_port);
    field("promotion", promotion);
    field("known", known);
  }
};

// How a backbone would become the hub. Nothing but the term can be checked.
struct Offer {
  std::uint32_t format = 1;
  Entry term;  // not signed
  bool hears_hub = false;
  bool has_data = false;
  bool has_held_out = false;
  bool has_peer_links = false;

  void fields(auto& field) {
    field("format", format, Range{1, 1});
    field("term", term);
    field("hears_hub", hears_hub);
    field("has_data", has_data);
    field("has_held_out", has_held_out);
    field("has_peer_links", has_peer_links);
  }
};

inline constexpr std::string_view promotion_route = "promotion";

std::string print_note(const BackboneNote& note);
std::string print_offer(const Offer& offer);
Result<BackboneNote> parse_note(std::string_view text);
Result<Offer> parse_offer(std::string_view text);

}  // namespace potluck
