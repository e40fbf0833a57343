#include "chat/template.h"

#include <random>

#include "expect.h"

namespace potluck::jinja::template_test {
namespace {

// What it writes, or else its error.
std::string rendered(std::string_view source) {
  const auto text = Template::parse(source).and_then([](const Template& parsed) { return parsed.render({}, 100'000); });
  return text ? utf8_of(*text) : text.error().message;
}

std::string times(int count, std::string_view part) {
  std::string all;
  while (count-- > 0) all += part;
  return all;
}

// Each result is the one that Python's jinja2 gives with transformers' settings.
void expect_all(std::initializer_list<std::array<std::string_view, 2>> cases) {
  for (const auto& [source, wanted] : cases) EXPECT_EQ(rendered(source), wanted) << source;
}

TEST(Template, WhiteSpaceAroundTagsGoes) {
  expect_all({
      {"a\n  {% if true %}\n  b\n  {% endif %}\nc\n", "a\n  b\nc"},
      {"a {% if true %} b{% endif %}\n  {{ 1 }}\n\n", "a  b  1\n"},
      {"a \n {{- 1 -}} \n b {#- c -#} d\r\n  {# e #}\r\nf", "a1bd\nf"},
      {"  {%+ if true +%}\n{ }{% endif %}{{ {'a': {'b': '}}'}}.a.b }}", "  \n{ }}}"},
  });
}

TEST(Template, ExpressionsAreAsInPython) {
  expect_all({
      {"{{ -7 // 2 }} {{ -7 % 3 }} {{ 1 + 2 * 3 }} {{ 'ab' * 2 ~ 1 }}", "-4 2 7 abab1"},
      {"{{ not 1 == 2 and 'x' or 'y' }}{{ 'z' if nothing }}{{ 1 if [] else 2 if none else 3 }}", "x3"},
      {"{{ 'héllo'[1:-1] }} {{ 'abc'[::-1] }} {{ [1, 2, 3][-9:9:2] | join('+') }} {{ 'abc'[-1] }}", "éll cba 1+3 c"},
      {"{{ 'b' not in 'abc' }} {{ 2 in (1, 2) }} {{ 'k' in {'k': 0} }} {{ 'a' <= 'b' }}", "False True True True"},
      {"{{ x is defined }} {{ none is not none }} {{ 4 is divisibleby 2 }} {{ 1 is string }}",
       "False False True False"},
      {R"({{ 'a\tb\u00e9\d' "\"" }})", "a\tbé\\d\""},
  });
}

TEST(Template, FiltersAndMethodsAreAsInPython) {
  expect_all({
      {R"({{ ' \u00a0a b\n' | trim | title }}|{{ 'xxaxx'.lstrip('x') }}|{{ 'éA' | capitalize }})", "A B|axx|Éa"},
      {"{{ 'a<b<c'.split('<', 1)[-1] }} {{ ' a  b '.split() | length }} {{ 'aXa' | replace('a', '') }}", "b<c 2 X"},
      {"{{ 'ab'.startswith(('x', 'a')) }} {{ 'ab'.endswith('a') }} {{ x | default('d') }}", "True False d"},
      {"{{ [{'r': 'a'}, {'r': 'b'}, {}] | selectattr('r', 'equalto', 'b') | map(attribute='r') | first }}", "b"},
      {R"({{ {'a': [1, none, true], 'é': '"\n'} | tojson }})", R"({"a": [1, null, true], "é": "\"\n"})"},
      {"{{ {'a': [1], 'b': []} | tojson(indent=1) }}", "{\n \"a\": [\n  1\n ],\n \"b\": []\n}"},
      {"{% for k, v in {'a': 1}.items() %}{{ k }}{{ v }}{% endfor %}{{ {}.get('a', 2) }}", "a12"},
  });
}

TEST(Template, OnlyANamespaceOutlivesALoop) {
  expect_all({
      {"{% set a = 1 %}{% set n = namespace(a=1) %}{% for i in range(3) %}{% set a = a + i %}{% set n.a = n.a + i %}"
       "{{ a }}{% endfor %}{{ a }}{{ n.a }}",
       "12314"},
      {"{% for i in range(9) if i is odd %}{% if i == 3 %}{% continue %}{% elif i > 5 %}{% break %}{% endif %}"
       "{{ loop.index }}{{ loop.previtem }}{{ loop.last }} {% endfor %}{% for i in x %}{% else %}none{% endfor %}",
       "1False 33False none"},
      {"{% macro m(a, b='!') %}{{ a }}{{ b }}{{ i }}{% endmacro %}{% for i in [1] %}{{ m(i) ~ m(b=2, a=3) }}{% endfor "
       "%}"
       "{% set s %}x{{ 1 }}{% endset %}{{ s }}",
       "1!32x1"},
  });
}

TEST(Template, WhatIsNotSupportedIsNamedWithItsLine) {
  EXPECT_EQ(rendered("\n{% include 'a' %}"), "line 2: the tag `include` is not supported");
  EXPECT_EQ(rendered("\n\n{{ 'a' | wordwrap }}"), "line 3: the filter `wordwrap` is not supported");
  EXPECT_THAT(rendered("{{ 'a'.zfill(3) }}"), HasSubstr("`zfill`"));
  EXPECT_THAT(rendered("{{ [] | tojson(sort_keys=true) }}"), HasSubstr("sort_keys"));
  EXPECT_THAT(rendered("{{ strftime_now('%Y') }}"), HasSubstr("`strftime_now`"));
  EXPECT_THAT(rendered("{% if a %}"), HasSubstr("`endif` is missing"));
  EXPECT_EQ(rendered("{{ raise_exception('no') }}"), "line 1: it says \"no\"");
  EXPECT_EQ(rendered("{% if strftime_now is defined %}{{ 1 | wordwrap }}{% endif %}fine"), "fine");
}

TEST(Template, EndlessWorkMeetsALimit) {
  const std::string again = "{% set n = namespace(x='ab') %}{% for i in range(99) %}{% set n.x = ";
  for (const auto& source : std::vector<std::string>{
           "{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}",
           "{{ range(9223372036854775807) }}",
           "{{ 'ab' * 9223372036854775807 }}",
           "{{ [1] | tojson(indent=999999999999) }}",
           "{{ 'a' * 999 + 'b' in 'a' * 9999 }}",
           again + "n.x + n.x %}{% endfor %}",
           again + "[n.x] %}{% endfor %}",
           again + "[n.x, n.x] if i < 30 else n.x | tojson %}{% endfor %}",
           "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
           "{{" + times(50'000, "(") + "}}",
           "{{" + times(50'000, "- ") + "}}",
           "{{" + times(50'000, "not ") + "}}",
           "{{ 1" + times(50'000, "+1") + "}}",
           times(20'000, "{% if 1 %}"),
           "{% if 0 %}" + times(20'000, "{% elif 0 %}"),
           times(300'000, "a"),
       }) {
    EXPECT_THAT(rendered(source), HasSubstr("over the limit")) << source.substr(0, 100);
  }
}

TEST(Template, JumbledTemplatesEndInTextOrAnError) {
  const std::vector<std::string> words{
      "{{", "}}",   "{%", "%}",  "{#",     "#}",   "-",  "(",     ")",   "[",    "]",     "{",    "}",  ":",
      ",",  "|",    ".",  "'a'", "'\\",    "1",    "x",  " if ",  "for", " in ", " is ",  "set",  "=",  " not ",
      "~",  "loop", "*",  "map", "select", "last", "[]", "items", "%",   "0",    "split", "join", "{}", "tojson"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  int whole = 0;
  for (int i = 0; i < 30'000; ++i) {
    std::string source = "{{ ";
    for (auto count = 1 + random() % 7; count > 0; --count) source += words[random() % words.size()];
    if (!rendered(source + " }}").starts_with("line 1: ")) ++whole;
  }
  EXPECT_GT(whole, 1000);
}

}  // namespace
}  // namespace potluck::jinja::template_test
