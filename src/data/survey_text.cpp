// The first stage for text: what kind it is, and its tokenizer.
#include "base/text.h"
#include "base/wording.h"
#include "data/holdout.h"
#include "data/limits.h"
#include "data/preparation.h"
#include "data/texts.h"

namespace potluck {
namespace {

using VisitText = std::function<Result<>(std::string_view)>;

// What a chat format adds to the messages, beside special tokens.
constexpr std::string_view chat_words = "system\nuser\nassistant\ntool\n";

struct TextSurvey {
  bool conversations = false;
  bool rows = false;
  std::uint64_t training_bytes = 0;  // in the files of `train`
  HeldConversations keys;
  std::vector<bool> characters;  // empty unless the tokenizer is to be made of them

  void see(std::string_view text, bool training) {
    training_bytes += training ? text.size() : 0;
    while (!characters.empty() && !text.empty()) characters.at(take_character(text)) = true;
  }

  void see(const TextPart& part, bool training) {
    const auto& document = part.document;
    rows = rows || document.row;
    if (part.needs_break && !part.beside_row) see("\n", false);
    see(document.text, training);
    if (document.conversation == nullptr) return;
    if (!std::exchange(conversations, true)) see(chat_words, false);
    if (training) keys.count(HeldConversations::key_of(*document.conversation));
    for (const auto& message : *document.conversation) see(message.content, training);
  }
};

Result<TextSurvey> read_all(const Preparation& job) {
  const auto& choice = job.file.data.tokenizer;
  TextSurvey survey;
  if (!job.given && (choice.empty() || choice == "chars")) survey.characters.resize(0x110000);
  for (const auto* source : {&job.train, &job.test}) {
    if (source->paths.empty()) continue;
    const bool training = source == &job.train;
    const TextFiles files{.keys = job.file.data, .paths = source->paths, .report = job.reporter("reading the text")};
    TRY(job.blamed(*source, each_part(files, [&](const TextPart& part) -> Result<> {
      if (!training && survey.conversations != (part.document.conversation != nullptr)) {
        return fail(Cause::input, "{}: `train` and `test` must both have conversations, or both plain text.",
                    part.place());
      }
      survey.see(part, training);
      return {};
    })));
  }
  return survey;
}

// The text before the held-out share of its bytes, or the conversations that are not held out.
Result<> each_learning_part(const Preparation& job, const TextSurvey& survey, const VisitText& visit) {
  const auto bytes = static_cast<std::uint64_t>(static_cast<double>(survey.training_bytes) * (1 - job.holdout()));
  const auto threshold = survey.keys.threshold(job.holdout());
  const auto stride = bytes / limits::learning_bytes + 1;
  std::uint64_t seen = 0;
  const auto offer = [&](std::string_view text) {
    const bool taken = seen / limits::MiB % stride == 0;
    seen += text.size();
    return taken && !text.empty() ? visit(text) : Result<>();
  };
  const TextFiles files{.keys = job.file.data, .paths = job.train.paths, .report = job.reporter("learning tokens")};
  return each_part(files, [&](const TextPart& part) -> Result<> {
    const auto& [text, conversation, last, row, line, bytes_read] = part.document;
    if (conversation != nullptr) {
      if (HeldConversations::key_of(*conversation) < threshold) return {};
      for (const auto& message : *conversation) TRY(offer(message.role + '\n' + message.content + '\n'));
      return {};
    }
    auto size = std::min<std::uint64_t>(text.size(), bytes - std::min(bytes, seen));
    while (size < text.size() && (text[size] & 0xC0) == 0x80) ++size;  // to the end of a character
    return offer(text.substr(0, size));
  });
}

Result<Tokenizer> make_tokenizer(const Preparation& job, const TextSurvey& survey) {
  const auto& keys = job.file.data;
  auto specials = survey.rows || keys.tokenizer == "bpe" ? Specials::end : Specials::none;
  if (survey.conversations) specials = Specials::chat;
  if (job.file.model.task == Task::masked) specials = Specials::masked;
  if (keys.tokenizer == "bytes") return Tokenizer::of_bytes(specials);
  if (keys.tokenizer == "bpe") {
    const auto parts = [&](const VisitText& visit) { return each_learning_part(job, survey, visit); };
    return Tokenizer::train(parts, keys.vocabulary, specials);
  }
  std::string alphabet;
  for (char32_t character = 0; character < survey.characters.size(); ++character) {
    if (survey.characters[character]) alphabet += to_utf8(character);
  }
  return Tokenizer::of_characters([&](const VisitText& visit) { return visit(alphabet); }, specials);
}

Result<> check_keys(const CampaignFile& file, const TextSurvey& survey) {
  if (survey.conversations && file.model.task != Task::next_token) {
    return file.blame("data.train", format_text("conversations need the task `next_token`, and this model's is `{}`. "
                                                "Use plain text, or a model such as `gpt2` or `llama`.",
                                                name_of(file.model.task)));
  }
  for (const std::string key : {"column", "header"}) {
    if (survey.rows || survey.conversations || !file.settings.contains("data." + key)) continue;
    return file.blame("data." + key, format_text("`{}` has no effect on plain text files. Remove it.", key));
  }
  return {};
}

Result<> check_tokenizer(const Preparation& job, const Tokenizer& tokenizer) {
  const auto& file = job.file;
  const auto& choice = file.data.tokenizer;
  const auto name = printable(shortened(choice.empty() && job.given ? file.from : choice, 200));
  const auto& specials = tokenizer.specials();
  for (const auto& [token, role] : {std::pair(specials.mask, "mask_token"), std::pair(specials.cls, "cls_token"),
                                    std::pair(specials.sep, "sep_token")}) {
    if (token || file.model.task != Task::masked) continue;
    return file.blame("data.tokenizer",
                      format_text("the tokenizer `{}` has no {}, which the task `masked` needs. Use one that has, "
                                  "such as BERT's, or \"bpe\".",
                                  name, role));
  }
  return {};
}

}  // namespace

Result<Reading> survey_text(const Preparation& job) {
  if (job.given) TRY(check_tokenizer(job, *job.given));
  const auto survey = TRY(read_all(job));
  TRY(check_keys(job.file, survey));
  auto tokenizer = TRY(job.given ? Result<Tokenizer>(*job.given) : job.blamed(job.train, make_tokenizer(job, survey)));
  if (survey.conversations) {
    const auto format = ChatFormat::of(tokenizer);
    if (!format) return job.file.blame("data.tokenizer", format.error().message);
    tokenizer = format->tokenizer();
  }
  const auto rows = job.file.model.vocabulary;
  if (job.base != nullptr && rows > 0 && tokenizer.vocabulary() > rows) {
    return job.file.blame("data.tokenizer",
                          format_text("the tokenizer does not match the model: it has {}, and the model has {}. Use "
                                      "the one that the model was trained with.",
                                      say_count(tokenizer.vocabulary(), "token"), say_count(rows)));
  }
  return Reading{.encoding = {.kind = survey.conversations ? DataKind::conversations : DataKind::text,
                              .tokenizer = describe(tokenizer)},
                 .tokenizer = std::move(tokenizer)};
}

}  // namespace potluck
