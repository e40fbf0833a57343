#include "tokenizer/pipeline.h"

#include "tokenizer/characters.h"
#include "tokenizer/limits.h"

namespace potluck::tokenizing {
namespace {

// Older files do not say.
Result<std::string_view> model_type(const Node& model) {
  if (!model["type"].absent()) return model["type"].text();
  if (model["vocab"].is_list()) return "Unigram";
  if (model["merges"].stated()) return "BPE";
  return model["max_input_chars_per_word"].stated() ? "WordPiece" : "WordLevel";
}

Result<> read_model(const Node& node, Pipeline& pipeline) {
  if (!node.is_object()) {
    return fail(Cause::input, "{} has no `model`, so it is not a tokenizer.json. Give that file, or its folder.",
                node.file_name());
  }
  const auto type = TRY(model_type(node));
  if (type != "BPE" && type != "WordPiece" && type != "Unigram") return node.unsupported("model", type);
  pipeline.vocabulary = TRY(Vocabulary::read(node["vocab"]));
  if (type == "BPE") {
    pipeline.kind = "bpe";
    pipeline.model = TRY(read_bpe(node, pipeline.vocabulary));
  } else if (type == "WordPiece") {
    pipeline.kind = "wordpiece";
    pipeline.model = TRY(read_wordpiece(node, pipeline.vocabulary));
  } else {
    pipeline.kind = "unigram";
    pipeline.model = TRY(read_unigram(node, pipeline.vocabulary));
  }
  return {};
}

// `chars` and `bytes` are byte-pair encodings with no merges, which is how tokenizer.json spells them.
std::string_view exact_kind(const Pipeline& pipeline) {
  if (!pipeline.model->is_alphabet() || !pipeline.normalizer.empty() || pipeline.pre_tokenizer.has_steps()) {
    return pipeline.kind;
  }
  if (!pipeline.pre_tokenizer.leaves_bytes()) return "chars";
  for (Token byte = 0; byte < 256; ++byte) {
    if (pipeline.vocabulary.find(visible_byte(static_cast<std::uint8_t>(byte))) != byte) return pipeline.kind;
  }
  return "bytes";
}

Result<> add_to_frame(const Node& id, std::uint32_t vocabulary, Tokens& side) {
  if (side.size() >= limits::frame_tokens) {
    return id.broken(format_text("puts more than {} tokens beside a text", limits::frame_tokens));
  }
  side.push_back(static_cast<Token>(TRY(id.count_below(vocabulary))));
  return {};
}

Result<Frame> read_template(const Node& node, std::uint32_t vocabulary) {
  Frame frame;
  int texts = 0;
  TRY(node["single"].for_each_item([&](const Node& piece) -> Result<> {
    if (piece["Sequence"].stated()) {
      ++texts;
      return {};
    }
    return node["special_tokens"][TRY(piece["SpecialToken"]["id"].text())]["ids"].for_each_item(
        [&](const Node& id) { return add_to_frame(id, vocabulary, texts == 0 ? frame.before : frame.after); });
  }));
  if (texts != 1) return node["single"].broken("does not hold the text exactly once");
  return frame;
}

Result<Frame> read_frame(const Node& node, std::uint32_t vocabulary) {
  Frame whole;
  for (const auto& step : TRY(node.steps("processors"))) {
    const auto type = TRY(step["type"].text());
    Frame frame;
    if (type == "TemplateProcessing") {
      frame = TRY(read_template(step, vocabulary));
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      TRY(add_to_frame(step["cls"].at(1), vocabulary, frame.before));
      TRY(add_to_frame(step["sep"].at(1), vocabulary, frame.after));
    } else if (type != "ByteLevel") {  // which changes only offsets
      return step.unsupported("post-processor", type);
    }
    whole.before.insert_range(whole.before.begin(), frame.before);
    whole.after.append_range(frame.after);
  }
  return whole;
}

}  // namespace

Result<std::shared_ptr<Pipeline>> Pipeline::read(const Node& file) {
  auto pipeline = std::make_shared<Pipeline>();
  pipeline->name = file.file_name();
  pipeline->normalizer = TRY(Normalizer::read(file["normalizer"]));
  pipeline->pre_tokenizer = TRY(PreTokenizer::read(file["pre_tokenizer"]));
  pipeline->decoder = TRY(Decoder::read(file["decoder"]));
  TRY(read_model(file["model"], *pipeline));
  pipeline->kind = exact_kind(*pipeline);
  if (const auto added = file["added_tokens"]; !added.absent()) {
    TRY(added.for_each_item([&](const Node& token) -> Result<> {
      return pipeline->added.add(TRY(AddedToken::read(token)), pipeline->vocabulary, token);
    }));
  }
  pipeline->frame = TRY(read_frame(file["post_processor"], pipeline->size()));
  return pipeline;
}

std::optional<Token> Pipeline::find(std::string_view spelling) const {
  const auto* token = added.find(spelling);
  return token != nullptr ? token->id : vocabulary.find(spelling);
}

std::string_view Pipeline::spelling(Token token) const {
  const auto* found = added.find(token);
  return found != nullptr ? found->content : vocabulary.spelling(token);
}

}  // namespace potluck::tokenizing
