#include "protocol/messages.h"

#include "base/json.h"
#include "base/text.h"
#include "protocol/status.h"

namespace potluck {
namespace {

Bytes lease_input(const Scope& scope, const Unit& unit, const VolunteerKey& volunteer) {
  Bytes content;
  append_value(content, volunteer);
  append_value(content, std::array<std::uint64_t, 6>{unit.base.value, unit.round.value, unit.slot, unit.seed,
                                                     unit.steps, unit.batch});
  return signing_input(Purpose::lease, scope, content);
}

}  // namespace

Lease Lease::grant(const SecretKey& hub, const Scope& scope, const Unit& unit, const VolunteerKey& volunteer) {
  return {.unit = unit, .signature = hub.sign(lease_input(scope, unit, volunteer))};
}

bool Lease::holds(const HubKey& hub, const Scope& scope, const VolunteerKey& volunteer) const {
  return signature_holds(hub.bytes, lease_input(scope, unit, volunteer), signature);
}

Refusal Refusal::of(RefusalCode code, std::string_view message) {
  return {.code = std::string(name_of(code)), .message = shortened(well_formed(message), limits::note_bytes)};
}

template <class Message>
std::string print_message(const Message& message) {
  return print_record(message);
}

template <class Message>
Result<Message> parse_message(std::string_view text) {
  return parse_record<Message>(text, "the message");
}

template std::string print_message(const Request&);
template std::string print_message(const Contribution&);
template std::string print_message(const Reply&);
template std::string print_message(const Status&);
template Result<Request> parse_message(std::string_view);
template Result<Contribution> parse_message(std::string_view);
template Result<Reply> parse_message(std::string_view);
template Result<Status> parse_message(std::string_view);

}  // namespace potluck
