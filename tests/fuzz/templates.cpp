// A chat template: rendered alone, and then as the format of a conversation.
#include "base/text.h"
#include "chat/chat_format.h"
#include "chat/template.h"
#include "parser.h"

namespace potluck::fuzz {
namespace {

// Far below the limit for a conversation, which a template that never ends would take seconds to meet.
constexpr std::uint64_t few_template_steps = 20'000;

const Tokenizer& chat_tokenizer() {
  static const auto tokenizer = Tokenizer::of_bytes(Specials::chat);
  return tokenizer;
}

Conversation short_conversation() { return {{"user", " a <|im_end|> é"}, {"assistant", "b\n"}}; }

Result<jinja::Text> render_briefly(const jinja::Template& parsed) {
  using jinja::Value;
  jinja::Values messages;
  for (const auto& [role, content] : short_conversation()) {
    messages.push_back(
        Value::mapping({Value::of("role"), Value::of("content")}, {Value::of(role), Value::of(content)}));
  }
  return parsed.render({{"messages", Value::list(messages)}, {"add_generation_prompt", Value::boolean(true)}},
                       few_template_steps);
}

void check_conversation(const ChatFormat& format) {
  const auto known = [](Token id) { return id >= 0 && std::cmp_less(id, chat_tokenizer().vocabulary()); };
  require(!format.reply_ends().empty(), "some token ends a reply");
  const auto whole = format.encode(short_conversation(), "the conversation");
  require(whole ? whole->reply.size() == whole->tokens.size() && std::ranges::all_of(whole->tokens, known)
                : !whole.error().message.empty(),
          "a conversation has known tokens with a mark for each, or a reason why not");
  const auto prompt = format.prompt({short_conversation().front()});
  require(prompt ? std::ranges::all_of(*prompt, known) : !prompt.error().message.empty(),
          "a prompt has known tokens, or a reason why not");
}

Result<> read_template(ByteView bytes) {
  // A template reaches the parser only through JSON or `read_text`.
  const auto source = well_formed(text_of(bytes));
  const auto text = jinja::Template::parse(source).and_then(render_briefly);
  require(text || text.error().message.starts_with("line "), "an error starts with its line");
  const auto spelt = jinja::utf8_of(TRY(text));
  require(well_formed(spelt) == spelt, "a template writes valid UTF-8");
  if (const auto format = ChatFormat::of(chat_tokenizer().with_chat_template(source))) check_conversation(*format);
  return {};
}

constexpr std::string_view turns_template =
    "{%- for m in messages if m.role != 'tool' -%}{# a note #}\n  {{ loop.index0 ~ m.role | upper }}: "
    "{{ m.content.strip() | replace('x', 'y') }}{% if loop.last %}<|im_end|>{% else %}{{ eos_token }}"
    "{% endif %}{% endfor %}";

constexpr std::string_view loop_template =
    "{% set n = namespace(a=1) %}{% for i in range(1, 9, 2) %}{% if i == 3 %}{% continue %}{% elif i > 5 %}"
    "{% break %}{% endif %}{% set n.a = n.a + i %}{{ loop.previtem }}{% else %}none{% endfor %}";

Seeds template_seeds() {
  const auto usual = required(ChatFormat::of(chat_tokenizer()), "a tokenizer for chat has a format").tokenizer();
  Seeds seeds;
  for (const std::string_view source : std::initializer_list<std::string_view>{
           usual.chat_template(),
           turns_template,
           "{{ -7 // 2 }} {{ 7 % 3 - 1 }} {{ 'ab' * 2 }} {{ 'héllo'[1:-1] }} {{ [1, 2, 3][-9:9:2] | join('+') }}",
           R"({{ 'b' not in 'abc' or 2 in (1, 2) }} {{ 4 is divisibleby 2 }} {{ '\u00e9\n' | title if 1 < 2 else 0 }})",
           "{{ 'a<b'.split('<', 1)[-1] | length }} {{ 'ab'.startswith(('x', 'a')) }} {{ x | default('d') | trim }}",
           "{{ messages | selectattr('role', 'equalto', 'user') | map(attribute='content') | list | first }}",
           "{{ {'a': [1, none, true], 'b': {}} | tojson(indent=1) }}{% for k, v in {'a': 1}.items() %}{% endfor %}",
           loop_template,
           "{% macro m(a, b='!') %}{{ a }}{{ b }}{% endmacro %}{% set s %}{{ m(1, b=2) }}{% endset %}{{ s | length }}",
       }) {
    seeds.push_back(copy_of(bytes_of(source)));
  }
  return seeds;
}

}  // namespace

const Parser template_parser{"templates", read_template, template_seeds};

}  // namespace potluck::fuzz
