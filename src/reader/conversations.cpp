#include "reader/conversations.h"

#include "base/json.h"
#include "base/text_decoder.h"
#include "reader/words.h"

namespace potluck {
namespace {

constexpr auto roles = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"system", "system"},          {"developer", "system"},        {"user", "user"},     {"human", "user"},
    {"prompter", "user"},          {"assistant", "assistant"},     {"gpt", "assistant"}, {"chatgpt", "assistant"},
    {"bing", "assistant"},         {"bard", "assistant"},          {"bot", "assistant"}, {"model", "assistant"},
    {"ai", "assistant"},           {"function_call", "assistant"}, {"tool", "tool"},     {"function", "tool"},
    {"function_response", "tool"}, {"observation", "tool"},        {"ipython", "tool"},
});

const Json& first_member(const Json& object, std::initializer_list<std::string_view> keys) {
  for (const auto key : keys) {
    if (const auto& value = member_of(object, key); !value.is_null()) return value;
  }
  return member_of(object, *keys.begin());
}

Result<std::string> role_of(const Json& role, std::size_t number) {
  if (!role.is_string()) {
    return fail(Cause::input, "message {} has no `role` or `from`. Give each message a role and content.", number);
  }
  const auto& word = role.get_ref<const std::string&>();
  const auto key = folded(word);
  for (const auto& [spelling, meaning] : roles) {
    if (spelling == key) return std::string(meaning);
  }
  return fail(Cause::input, "message {} has the unknown role {}. Use system, user, assistant or tool.", number,
              say_cell(word));
}

Result<std::string> content_of(const Json& content, std::size_t number) {
  std::string text;
  if (content.is_number() || content.is_boolean()) return print_json(content);
  const auto add = [&](const Json& part) -> Result<> {
    const auto& words = part.is_object() ? member_of(part, "text") : part;
    if (!words.is_string()) {
      return fail(Cause::input, "message {} has a part that is not text, such as an image. Remove that part.", number);
    }
    append_with_line_feeds(text, words.get_ref<const std::string&>());
    return {};
  };
  if (content.is_array()) {
    for (const auto& part : content) TRY(add(part));
  } else if (!content.is_null()) {
    TRY(add(content));
  }
  return text;
}

}  // namespace

const Json& member_of(const Json& object, std::string_view key) {
  static const Json absent;
  if (!object.is_object()) return absent;
  if (const auto found = object.find(key); found != object.end()) return *found;
  const auto wanted = heading_key(key);
  for (auto at = object.begin(); at != object.end(); ++at) {
    if (heading_key(at.key()) == wanted) return *at;
  }
  return absent;
}

Result<std::optional<Conversation>> conversation_of(const Json& messages) {
  Conversation conversation;
  const auto add = [&](const Json& role, const Json& content) -> Result<> {
    const auto number = conversation.size() + 1;
    auto name = TRY(role_of(role, number));
    auto text = TRY(content_of(content, number));
    conversation.push_back({std::move(name), std::move(text)});
    return {};
  };
  const auto role_in = [](const Json& json) { return &first_member(json, {"role", "from"}); };
  const auto content_in = [](const Json& json) { return &first_member(json, {"content", "value", "text"}); };
  if (messages.is_array()) {
    for (const auto& message : messages) {
      if (!first_member(message, {"tool_calls", "function_call"}).empty()) return std::nullopt;
      TRY(add(*role_in(message), *content_in(message)));
    }
    return conversation;
  }
  // Hugging Face's `Sequence` stores a list of structs as a struct of lists.
  const auto& speakers = *role_in(messages);
  const auto& contents = *content_in(messages);
  if (!speakers.is_array() || !contents.is_array() || speakers.size() != contents.size()) {
    return fail(Cause::input, "this is neither text nor a list of messages. Set `column` to one that is.");
  }
  for (std::size_t i = 0; i < speakers.size(); ++i) TRY(add(speakers[i], contents[i]));
  return conversation;
}

}  // namespace potluck
