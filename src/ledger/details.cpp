#include "ledger/details.h"

#include "base/json.h"

namespace potluck {

template <class Details>
std::string print_details(const Details& details) {
  return print_record(details);
}

Result<> check_details(const Entry& entry, std::string_view text) {
  if (hash_of(bytes_of(text)) == entry.details) return {};
  return fail(Cause::damaged, "the details of ledger entry {} do not match their hash", entry.index.value);
}

template <class Details>
Result<Details> parse_details(const Entry& entry, std::string_view text) {
  TRY(check_details(entry, text));
  return parse_record<Details>(text, format_text("ledger entry {}: details", entry.index.value));
}

template std::string print_details(const RoundDetails&);
template std::string print_details(const CheckpointDetails&);
template std::string print_details(const Evaluation&);
template std::string print_details(const EndDetails&);
template std::string print_details(const TrustDetails&);
template std::string print_details(const HealDetails&);
template std::string print_details(const AmendmentDetails&);
template std::string print_details(const SwapDetails&);
template Result<SwapDetails> parse_details(const Entry&, std::string_view);
template Result<AmendmentDetails> parse_details(const Entry&, std::string_view);
template Result<TrustDetails> parse_details(const Entry&, std::string_view);
template Result<HealDetails> parse_details(const Entry&, std::string_view);
template Result<RoundDetails> parse_details(const Entry&, std::string_view);
template Result<CheckpointDetails> parse_details(const Entry&, std::string_view);
template Result<Evaluation> parse_details(const Entry&, std::string_view);
template Result<EndDetails> parse_details(const Entry&, std::string_view);

}  // namespace potluck
