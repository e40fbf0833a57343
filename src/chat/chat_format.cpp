#include "chat/chat_format.h"

#include <algorithm>

#include "base/text.h"
#include "base/wording.h"
#include "chat/template.h"
#include "chat/transcript.h"

namespace potluck {
namespace {

using jinja::Value;
using Origin = Transcript::Origin;

constexpr std::string_view chatml_template =
    R"({% for message in messages %}<|im_start|>{{ message['role'] ~ '\n' ~ message['content'] }}<|im_end|>{{ '\n' }})"
    R"({% endfor %}{% if add_generation_prompt %}<|im_start|>assistant{{ '\n' }}{% endif %})";

// The prompt stops before the space, which GPT-2 joins to the reply's first word.
constexpr std::string_view plain_template =
    R"({% if bos_token and bos_token != eos_token %}{{ bos_token }}{% endif %})"
    R"({% for message in messages %}{{ message['role'] | capitalize }}: {{ message['content'] | trim }})"
    R"({% if message['role'] == 'assistant' %}{{ eos_token }}{% endif %}{{ '\n' }})"
    R"({% endfor %}{% if add_generation_prompt %}Assistant:{% endif %})";

Result<Tokenizer> with_template(const Tokenizer& tokenizer) {
  if (!tokenizer.chat_template().empty()) return tokenizer;
  if (tokenizer.find("<|im_start|>") && tokenizer.find("<|im_end|>")) {
    return tokenizer.with_chat_template(chatml_template);
  }
  if (tokenizer.specials().eos) return tokenizer.with_chat_template(plain_template);
  return fail(Cause::input,
              "the tokenizer has no chat template and no token to end a reply with, so it cannot hold a conversation. "
              "Use one whose tokenizer_config.json has an eos_token.");
}

// What transformers gives a template, but for the conversation and the clock.
jinja::Variables settings_of(const Tokenizer& tokenizer) {
  jinja::Variables variables{{"tools", Value::none()}, {"documents", Value::none()}};
  const auto& [bos, eos, unk, pad, cls, sep, mask] = tokenizer.specials();
  const auto add = [&](const char* name, std::optional<Token> token) {
    if (token) variables[name] = Value::of(tokenizer.spelling(*token));
  };
  add("bos_token", bos);
  add("eos_token", eos);
  add("unk_token", unk);
  add("pad_token", pad);
  add("cls_token", cls);
  add("sep_token", sep);
  add("mask_token", mask);
  return variables;
}

struct Speller {
  jinja::Template source;
  jinja::Variables settings;

  Result<Transcript> spell(const Conversation& conversation, bool prompting, std::string_view name) const {
    std::uint64_t bytes = 0;
    for (const auto& [role, content] : conversation) bytes += role.size() + content.size();
    if (bytes > limits::chat_bytes || conversation.size() > limits::chat_messages) {
      return fail(Cause::input, "{}: {} in {} are over a conversation's limit of {} in {}. Split it.", name,
                  say_bytes(bytes), say_count(conversation.size(), "message"), say_bytes(limits::chat_bytes),
                  say_count(limits::chat_messages, "message"));
    }
    const jinja::Values keys{Value::of("role"), Value::of("content")};
    jinja::Values messages;
    for (const auto& [role, content] : conversation) {
      const auto origin = role == "assistant" ? jinja::from_reply : jinja::from_message;
      messages.push_back(Value::mapping(keys, {Value::of(role), Value::of(jinja::letters_of(content, origin))}));
    }
    auto variables = settings;
    variables["messages"] = Value::list(std::move(messages));
    variables["add_generation_prompt"] = Value::boolean(prompting);
    const auto steps = limits::template_steps + limits::template_steps_per_message * conversation.size() +
                       limits::template_steps_per_byte * bytes;
    const auto text = source.render(std::move(variables), steps);
    if (!text) return fail(Cause::input, "{}: the chat template stops at its {}.", name, text.error().message);
    return Transcript(*text);
  }
};

// Some tokenizers add a token such as <|im_end|> without calling it special.
std::optional<Token> first_control(const Tokenizer& tokenizer, std::string_view text) {
  for (text = text.substr(0, 2 * limits::control_token_bytes); !text.empty(); text.remove_prefix(1)) {
    for (auto word = text.substr(0, limits::control_token_bytes); !word.empty(); word.remove_suffix(1)) {
      const auto token = tokenizer.find(word);
      if (token && (tokenizer.is_special(*token) || (word.starts_with("<|") && word.ends_with("|>")))) return token;
    }
  }
  return std::nullopt;
}

// Learns from a short conversation how the template starts and ends a reply.
Result<TranscriptEncoder> study(const Speller& speller, Tokenizer tokenizer) {
  constexpr std::string_view name = "the tokenizer";
  const Conversation sample{{"user", "a"}, {"assistant", "b"}, {"user", "c"}, {"assistant", "d"}};
  const auto whole = TRY(speller.spell(sample, false, name));
  const auto prompt = TRY(speller.spell({sample.front()}, true, name));
  const std::string_view text = whole.text;
  const auto first = whole.find(Origin::reply, 0);
  if (first == text.size()) return fail(Cause::input, "the tokenizer's chat template leaves out the replies.");

  Tokens ends;
  const auto add = [&](std::optional<Token> token) {
    if (token && !std::ranges::contains(ends, *token)) ends.push_back(*token);
  };
  add(first_control(tokenizer, text.substr(first, whole.find(Origin::message, first) - first)));
  if (ends.empty()) {
    return fail(Cause::input,
                "the tokenizer's chat template ends a reply with no special token, so a model could not learn to stop. "
                "Put {{{{ eos_token }}}} after each reply.");
  }
  add(first_control(tokenizer, text.substr(whole.find(Origin::reply, first + 1))));
  add(tokenizer.specials().eos);

  const auto before = text.substr(0, first);
  const auto lead = before.starts_with(prompt.text) ? before.substr(prompt.text.size()) : "";
  return TranscriptEncoder(std::move(tokenizer), std::move(ends), std::string(trimmed(lead).empty() ? lead : ""));
}

}  // namespace

struct ChatFormat::State {
  Speller speller;
  TranscriptEncoder encoder;
};

Result<ChatFormat> ChatFormat::of(const Tokenizer& tokenizer) {
  auto chosen = TRY(with_template(tokenizer));
  auto source = jinja::Template::parse(chosen.chat_template());
  if (!source) return fail(Cause::input, "the tokenizer's chat template, {}.", source.error().message);
  Speller speller{.source = *std::move(source), .settings = settings_of(chosen)};
  auto encoder = TRY(study(speller, std::move(chosen)));
  return ChatFormat(std::make_shared<State>(std::move(speller), std::move(encoder)));
}

const Tokenizer& ChatFormat::tokenizer() const { return state_->encoder.tokenizer(); }

Result<ChatTokens> ChatFormat::encode(const Conversation& conversation, std::string_view name) const {
  return state_->encoder.encode_replies(TRY(state_->speller.spell(conversation, false, name)), name);
}

Result<Tokens> ChatFormat::prompt(const Conversation& conversation) const {
  constexpr std::string_view name = "the conversation";
  const auto transcript = TRY(state_->speller.spell(conversation, true, name));
  return state_->encoder.encode(transcript, 0, transcript.text.size(), name);
}

const Tokens& ChatFormat::reply_ends() const { return state_->encoder.reply_ends(); }

}  // namespace potluck
