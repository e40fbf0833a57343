// Texts and conversations, in plain text, JSON, JSON Lines or CSV. An input is the file's kind, and the file.
#include "reader/documents.h"

#include "base/text.h"
#include "inputs.h"

namespace potluck::fuzz {
namespace {

Result<> check_document(const DocumentPart& part) {
  require(well_formed(part.text) == part.text, "a text is valid UTF-8");
  if (part.conversation == nullptr) return {};
  for (const auto& message : *part.conversation)
    require(well_formed(message.content) == message.content, "a message is valid UTF-8");
  require(std::ranges::contains(*part.conversation, "assistant", &Message::role), "a conversation has a reply");
  return {};
}

Result<> read_documents(ByteView input) {
  const auto kind = take_part(input);
  const bool known = kind == "json" || kind == "jsonl" || kind == "csv";
  const auto file = written(fresh_folder() / format_text("texts.{}", known ? kind : "txt"), text_of(input));
  // Another program reads Parquet.
  TRY(refuse_unless(!text_of(input).starts_with("PAR")));
  return each_document(file, {}, check_document);
}

Seeds document_seeds() {
  return {joined({"txt", "One line,\r\nand a caf\xC3\xA9.\n"}), joined({"csv", "id,text\n1,\"a, b\"\n2,c\n"}),
          joined({"jsonl", "{\"id\": 1, \"text\": \"a \\u00e9\"}\n{\"id\": 2, \"text\": \"b\"}\n"}),
          joined({"jsonl", R"({"messages": [{"role": "system", "content": "s"}, {"role": "user", "content": "a"}, )"
                           R"({"role": "assistant", "content": [{"type": "text", "text": "b"}]}]})"}),
          joined({"json", R"([{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]}])"})};
}

}  // namespace

const Parser document_parser{"documents", read_documents, document_seeds};

}  // namespace potluck::fuzz
