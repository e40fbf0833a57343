#include "parser.h"

#include <array>

namespace potluck::fuzz {

std::span<const Parser* const> parsers() {
  static constexpr std::array table{&message_parser, &ledger_parser,   &peer_parser,     &codec_parser,
                                    &payload_parser, &campaign_parser, &manifest_parser, &safetensors_parser,
                                    &idx_parser,     &csv_parser,      &document_parser, &tokenizer_parser,
                                    &template_parser};
  return table;
}

bool accepts(const Parser& parser, ByteView bytes) {
  const auto outcome = parser.read(bytes);
  require(outcome || !outcome.error().message.empty(), "a refusal has a message");
  return outcome.has_value();
}

}  // namespace potluck::fuzz
