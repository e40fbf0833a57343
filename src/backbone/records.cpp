#include "backbone/records.h"

#include "base/json.h"

namespace potluck {

std::string print_note(const BackboneNote& note) { return print_record(note); }
std::string print_offer(const Offer& offer) { return print_record(offer); }
Result<BackboneNote> parse_note(std::string_view text) { return parse_record<BackboneNote>(text, "backbone.json"); }
Result<Offer> parse_offer(std::string_view text) { return parse_record<Offer>(text, "the backbone's offer"); }

}  // namespace potluck
