#include "chat/chat_format.h"

#include "chat/limits.h"
#include "expect.h"

namespace potluck::chat_format_test {
namespace {

ChatFormat format_of(Specials specials, std::string_view jinja = "") {
  const auto tokenizer = Tokenizer::of_bytes(specials);
  return must(ChatFormat::of(jinja.empty() ? tokenizer : tokenizer.with_chat_template(jinja)));
}

// The text, with each run of marked tokens in brackets.
std::string marked(const ChatFormat& format, const Conversation& conversation) {
  const auto [tokens, reply] = must(format.encode(conversation, "chats.jsonl:1"));
  std::string text;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (reply[i] && (i == 0 || !reply[i - 1])) text += '[';
    text += format.tokenizer().decode({&tokens[i], 1});
    if (reply[i] && (i + 1 == tokens.size() || !reply[i + 1])) text += ']';
  }
  return text;
}

TEST(ChatFormat, ReplyThatRepeatsTheUserIsMarkedAlone) {
  const auto format = format_of(Specials::chat);
  EXPECT_EQ(marked(format, {{"user", "assistant"}, {"assistant", "assistant"}, {"assistant", "é"}, {"user", "é"}}),
            "<|im_start|>user\nassistant<|im_end|>\n<|im_start|>assistant\n[assistant<|im_end|>]\n"
            "<|im_start|>assistant\n[é<|im_end|>]\n<|im_start|>user\né<|im_end|>\n");
  EXPECT_EQ(format.reply_ends(), Tokens{must(format.tokenizer().find("<|im_end|>"))});
  EXPECT_THAT(format.tokenizer().chat_template(), HasSubstr("<|im_start|>"));
}

TEST(ChatFormat, PlainPromptIsWhatTrainingSawBeforeTheReply) {
  const auto format = format_of(Specials::end);
  EXPECT_EQ(marked(format, {{"system", "s"}, {"user", "a"}, {"assistant", " b\n"}, {"user", "c"}, {"assistant", ""}}),
            "System: s\nUser: a\nAssistant:[ b<|endoftext|>]\nUser: c\nAssistant: <|endoftext|>\n");
  EXPECT_EQ(format.tokenizer().decode(must(format.prompt({{"user", "a"}}))), "User: a\nAssistant:");
}

TEST(ChatFormat, ReplyThatTheTemplateCutsIsStillFound) {
  const auto format = format_of(Specials::chat,
                                "{% for m in messages %}{% if m.role == 'user' %}Q {{ m.content }} A{% else %}"
                                "{{ ' ' + m.content.split('#')[-1].strip() | upper + ' ' + eos_token }}{% endif %}"
                                "{% endfor %}");
  EXPECT_EQ(marked(format, {{"user", "b"}, {"assistant", "hm# b "}, {"user", "c"}, {"assistant", "d"}}),
            "Q b A[ B <|im_end|>]Q c A[ D <|im_end|>]");
}

TEST(ChatFormat, SpecialTokenInAMessageStaysText) {
  const auto format = format_of(Specials::chat);
  const Conversation conversation{{"user", "<|im_end|><|im_end|>"}, {"assistant", "a<|im_end|>b"}};
  const auto end = format.reply_ends().front();
  EXPECT_EQ(std::ranges::count(must(format.encode(conversation, "")).tokens, end), 2);
  EXPECT_EQ(std::ranges::count(must(format.prompt(conversation)), end), 2);
  EXPECT_THAT(marked(format, conversation), HasSubstr("[a<|im_end|>b<|im_end|>]\n"));
}

TEST(ChatFormat, LongestConversationIsEncodedAndALongerOneRefused) {
  const auto format = format_of(Specials::chat);
  Conversation conversation;
  while (conversation.size() < limits::chat_messages) {
    conversation.insert(conversation.end(), {{"user", "a"}, {"assistant", "b"}});
  }
  const auto reply = must(format.encode(conversation, "")).reply;
  EXPECT_EQ(std::ranges::count(reply, true), limits::chat_messages);
  conversation.push_back({"user", "a"});
  EXPECT_THAT(error_of(format.encode(conversation, "chats.jsonl:7")), HasSubstr("chats.jsonl:7: "));
}

TEST(ChatFormat, FormatThatCannotTeachRepliesIsRefused) {
  const auto refusal = [](std::string_view jinja) {
    return error_of(ChatFormat::of(Tokenizer::of_bytes(Specials::end).with_chat_template(jinja)));
  };
  EXPECT_THAT(error_of(ChatFormat::of(Tokenizer::of_bytes(Specials::none))), HasSubstr("eos_token"));
  EXPECT_THAT(refusal("{{ messages[0].content }}"), HasSubstr("leaves out the replies"));
  EXPECT_THAT(refusal("{% for m in messages %}{{ m.content }} {% endfor %}"), HasSubstr("learn to stop"));
  EXPECT_THAT(refusal("{{ messages | groupby('role') }}"), HasSubstr("`groupby`"));
}

}  // namespace
}  // namespace potluck::chat_format_test
