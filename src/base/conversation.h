// A conversation, however its file spelt it.
#pragma once

#include <string>
#include <vector>

namespace potluck {

struct Message {
  std::string role;  // "system", "user", "assistant" or "tool"
  std::string content;
};

using Conversation = std::vector<Message>;

}  // namespace potluck
