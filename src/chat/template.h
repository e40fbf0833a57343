// The part of Jinja that chat templates use, rendered as transformers renders it.
#pragma once

#include "chat/builtins.h"

namespace potluck::jinja {

struct Node;

// Cheap to copy, and for any number of threads. Errors start with the line, as in "line 3: a tag is not closed".
class Template {
 public:
  static Result<Template> parse(std::string_view source);

  // A filter, test or function that is not supported fails here, and only if it is reached.
  Result<Text> render(Variables variables, std::uint64_t max_steps) const;

 private:
  explicit Template(std::shared_ptr<const Node> root) : root_(std::move(root)) {}

  std::shared_ptr<const Node> root_;
};

}  // namespace potluck::jinja
