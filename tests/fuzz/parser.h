// A parser under test, as libFuzzer and tests/cpp/parsers_test.cpp both see it.
#pragma once

#include <stdexcept>

#include "base/files.h"
#include "base/random.h"

namespace potluck::fuzz {

using Seeds = std::vector<Bytes>;

struct Parser {
  std::string_view name;

  // Yields the parser's refusal, if it refuses. Throws if what it takes lacks a property.
  Result<> (*read)(ByteView bytes);

  // Inputs that `read` takes.
  Seeds (*seeds)();
};

extern const Parser message_parser;
extern const Parser ledger_parser;
extern const Parser peer_parser;
extern const Parser codec_parser;
extern const Parser payload_parser;
extern const Parser campaign_parser;
extern const Parser manifest_parser;
extern const Parser safetensors_parser;
extern const Parser idx_parser;
extern const Parser csv_parser;
extern const Parser document_parser;
extern const Parser tokenizer_parser;
extern const Parser template_parser;

std::span<const Parser* const> parsers();

// Throws, too, for a refusal that has no message.
bool accepts(const Parser& parser, ByteView bytes);

// With one edit. Some change bytes, and some change a number or a word and leave the syntax whole.
Bytes mutant_of(ByteView bytes, Random& random);

// `property` says what should hold.
inline void require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error(format_text("it does not hold that {}", property));
}

template <class T>
T required(Result<T> result, std::string_view property) {
  if (!result) throw std::logic_error(format_text("it does not hold that {}: {}", property, result.error().message));
  return take_value(std::move(result));
}

// For a parser whose refusals have no words of their own.
inline Result<> refuse_unless(bool taken) { return taken ? Result<>() : fail(Cause::damaged, "it is refused"); }

}  // namespace potluck::fuzz
