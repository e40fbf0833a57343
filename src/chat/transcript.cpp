#include "chat/transcript.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace potluck {
namespace {

using Origin = Transcript::Origin;

bool is_format(const Transcript& transcript, std::size_t at, std::size_t size) {
  return std::ranges::all_of(std::span(transcript.origins).subspan(at, size),
                             [](Origin origin) { return origin == Origin::format; });
}

}  // namespace

Transcript::Transcript(jinja::TextView letters) {
  for (const auto letter : letters) {
    auto origin = (letter & jinja::from_message) != 0 ? Origin::message : Origin::format;
    if ((letter & jinja::from_reply) != 0) origin = Origin::reply;
    text += to_utf8(jinja::code_of(letter));
    origins.resize(text.size(), origin);
  }
}

std::size_t Transcript::find(Origin origin, std::size_t start) const {
  return std::ranges::find(origins.begin() + start, origins.end(), origin) - origins.begin();
}

TranscriptEncoder::TranscriptEncoder(Tokenizer tokenizer, Tokens reply_ends, std::string lead)
    : tokenizer_(std::move(tokenizer)), reply_ends_(std::move(reply_ends)), lead_(std::move(lead)) {
  for (Token token = 0; std::cmp_less(token, tokenizer_.vocabulary()); ++token) {
    if (!tokenizer_.is_special(token) && !std::ranges::contains(reply_ends_, token)) continue;
    if (auto spelling = tokenizer_.spelling(token); !spelling.empty())
      controls_.push_back({std::move(spelling), token});
  }
  std::ranges::sort(controls_, {}, &Control::spelling);
}

// The longest that the text starts with.
const TranscriptEncoder::Control* TranscriptEncoder::control_at(std::string_view text) const {
  const Control* longest = nullptr;
  std::span<const Control> alike = controls_;
  for (std::size_t i = 0; i < std::min(text.size(), limits::control_token_bytes) && !alike.empty(); ++i) {
    const auto byte = [i](std::string_view word) { return i < word.size() ? int{bytes_of(word)[i]} : -1; };
    alike = std::ranges::equal_range(alike, byte(text), {}, [&](const Control& one) { return byte(one.spelling); });
    if (!alike.empty() && alike.front().spelling.size() == i + 1) longest = &alike.front();
  }
  return longest;
}

Result<Tokens> TranscriptEncoder::encode(const Transcript& transcript, std::size_t begin, std::size_t end,
                                         std::string_view name) const {
  const auto text = std::string_view(transcript.text).substr(0, end);
  Tokens tokens;
  auto done = begin;
  const auto encode_until = [&](std::size_t stop) -> Result<> {
    const auto part = text.substr(done, stop - done);
    const auto more = TRY(done == begin ? tokenizer_.encode(part, name) : tokenizer_.encode_rest(part, name));
    tokens.insert(tokens.end(), more.begin(), more.end());
    done = stop;
    return {};
  };
  std::map<Token, std::int64_t> spelt;  // by the template
  for (auto at = begin; at < end; ++at) {
    const auto* control = control_at(text.substr(at));
    if (control == nullptr) continue;
    if (is_format(transcript, at, control->spelling.size())) {
      ++spelt[control->token];
      continue;
    }
    // Cut in two, it is no longer a token's spelling.
    auto rest = text.substr(at);
    take_character(rest);
    TRY(encode_until(end - rest.size()));
  }
  TRY(encode_until(end));

  // A normalizer can make a special token of other text, and a spelling of one character cannot be cut.
  for (const auto token : tokens) {
    if (!tokenizer_.is_special(token) || token == tokenizer_.specials().unk || --spelt[token] >= 0) continue;
    return fail(Cause::input, "{}: a message has text that the tokenizer reads as its special token {}. Remove it.",
                name, printable(shortened(tokenizer_.spelling(token), 100)));
  }
  return tokens;
}

// Without a control, the place is the end of the text.
Result<TranscriptEncoder::Place> TranscriptEncoder::find_reply_end(const Transcript& transcript, std::size_t start,
                                                                   std::string_view name) const {
  const std::string_view text = transcript.text;
  for (auto at = start; at < text.size(); ++at) {
    if (transcript.origins[at] == Origin::message) {
      return fail(Cause::input, "{}: the chat template puts no token between a reply and the next message.", name);
    }
    const auto* control = transcript.origins[at] == Origin::format ? control_at(text.substr(at)) : nullptr;
    if (control != nullptr && std::ranges::contains(reply_ends_, control->token) &&
        is_format(transcript, at, control->spelling.size())) {
      return Place{.at = at, .control = control};
    }
  }
  return Place{.at = text.size()};
}

// A tokenizer cuts its text at control tokens. So the text from one reply's end to the next, with both, has the tokens
// that it has within the whole, and the work is linear. A reply starts at the first token that its prompt lacks.
Result<ChatTokens> TranscriptEncoder::encode_replies(const Transcript& transcript, std::string_view name) const {
  const std::string_view text = transcript.text;
  ChatTokens all;
  for (std::size_t begin = 0, done = 0; done < text.size();) {
    auto start = transcript.find(Origin::reply, done);
    const auto [at, control] = TRY(find_reply_end(transcript, start, name));
    const auto end = control != nullptr ? at + control->spelling.size() : at;
    const auto tokens = TRY(encode(transcript, begin, end, name));
    if (control != nullptr && (tokens.empty() || tokens.back() != control->token)) {
      return fail(Cause::input, "{}: the tokenizer does not read {} after a reply as one token.", name,
                  printable(control->spelling));
    }
    auto first_reply = tokens.size();
    if (start < text.size()) {
      if (text.substr(done, start - done).ends_with(lead_)) start -= lead_.size();
      first_reply = std::ranges::mismatch(tokens, TRY(encode(transcript, begin, start, name))).in1 - tokens.begin();
    }
    for (std::size_t i = done == 0 ? 0 : 1; i < tokens.size(); ++i) {
      all.tokens.push_back(tokens[i]);
      all.reply.push_back(i >= first_reply);
    }
    begin = at;
    done = end;
  }
  return all;
}

}  // namespace potluck
