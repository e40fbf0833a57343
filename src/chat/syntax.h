// A template's words, and the tree that they make.
#pragma once

#include "chat/value.h"

namespace potluck::jinja {

struct Word {
  // `{{` is the sign "{{", `{%` is "{%", and whatever closes either is "%}".
  enum class Kind { text, name, literal, sign, end };

  Kind kind = Kind::end;
  std::string spelling;  // of a name or a sign
  Value value;           // of text or a literal
  int line = 0;
};

struct Node {
  // With the parts that each has.
  enum class Kind {
    literal,
    variable,
    list,       // items
    mapping,    // keys and items in turn
    attribute,  // subject; `value` is the name
    item,       // subject, key
    slice,      // subject, start, stop, step
    negation,   // operand
    binary,     // left, right
    choice,     // condition, then, otherwise; both as a tag and as an expression
    call,       // arguments
    method,     // subject, arguments
    filter,     // subject, arguments
    test,       // subject, arguments
    keyword,    // the argument that `name` names
    block,      // statements; as an expression, it yields what they write
    print,      // expression
    loop,       // target, list, condition, body, otherwise
    set,        // target, expression
    macro,      // body, and a keyword for each parameter with its default
    jump,       // `name` is break or continue
  };

  Kind kind = Kind::literal;
  std::string name;
  Value value;
  std::vector<Node> parts;
  int line = 0;
  int depth = 1;
};

// Both throw Failure, and leave `line` at the place.
std::vector<Word> split_words(std::string_view source, int& line);
Node parse_words(const std::vector<Word>& words, int& line);

}  // namespace potluck::jinja
