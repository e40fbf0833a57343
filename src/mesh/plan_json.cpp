#include "mesh/plan_json.h"

#include "base/json.h"

namespace potluck {

std::string print_averaging(const Averaging& averaging) { return print_record(averaging); }

Result<Averaging> parse_averaging(std::string_view text) { return parse_record<Averaging>(text, "the hub's plan"); }

}  // namespace potluck
