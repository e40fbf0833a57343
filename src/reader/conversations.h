// Conversations in JSON: `messages` with role and content, or ShareGPT's with from and value.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/conversation.h"
#include "base/error.h"

namespace potluck {

// The value of this key, or of one that differs in case or spaces. Null if there is none, or `object` is no object.
const nlohmann::json& member_of(const nlohmann::json& object, std::string_view key);

// Nothing if it calls tools, which a Message cannot hold. An error's message lacks the file and the line.
Result<std::optional<Conversation>> conversation_of(const nlohmann::json& messages);

}  // namespace potluck
