#include "tokenizer/tokenizer.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"
#include "tokenizer/encoder.h"
#include "tokenizer/settings.h"

namespace potluck::tokenizing {
namespace {

// As a file of it would read. JSON has a bare CR only between values.
void tidy_json(std::string& json) {
  if (json.starts_with("\xEF\xBB\xBF")) json.erase(0, 3);
  if (json.contains('\r')) std::erase(json, '\r');
}

}  // namespace
}  // namespace potluck::tokenizing

namespace potluck {

using namespace tokenizing;

Result<Tokenizer> Tokenizer::assemble(std::string json, std::span<const Node> configs, std::string_view name) {
  const auto file = TRY(Node::parse(json, name));
  auto pipeline = TRY(Pipeline::read(file));
  pipeline->json = std::move(json);
  Tokenizer tokenizer;
  tokenizer.settings_ = std::make_shared<const Settings>(TRY(Settings::read(configs, *pipeline)));
  TRY(pipeline->added.finish(pipeline->normalizer, file["added_tokens"]));
  tokenizer.pipeline_ = std::move(pipeline);
  return tokenizer;
}

Result<Tokenizer> Tokenizer::from_json(std::string json, std::string config, std::string_view name) {
  tidy_json(json);
  tidy_json(config);
  const std::array configs{
      TRY(Node::parse(config.empty() ? "{}" : config, format_text("the configuration of {}", name)))};
  return assemble(std::move(json), configs, name);
}

const std::string& Tokenizer::json() const { return pipeline_->json; }
const std::string& Tokenizer::config() const { return settings_->json; }
std::string_view Tokenizer::kind() const { return pipeline_->kind; }
std::uint32_t Tokenizer::vocabulary() const { return pipeline_->size(); }
const SpecialTokens& Tokenizer::specials() const { return settings_->specials; }
std::optional<Token> Tokenizer::find(std::string_view spelling) const { return pipeline_->find(spelling); }
std::string Tokenizer::spelling(Token token) const { return std::string(pipeline_->spelling(token)); }
const std::string& Tokenizer::chat_template() const { return settings_->chat_template; }

bool Tokenizer::is_special(Token token) const {
  const auto* added = pipeline_->added.find(token);
  if (added == nullptr) return false;
  const auto& [bos, eos, unk, pad, cls, sep, mask] = specials();
  return added->special || std::ranges::contains(std::array{bos, eos, unk, pad, cls, sep, mask}, std::optional(token));
}

Tokenizer Tokenizer::with_chat_template(std::string_view jinja) const {
  auto settings = std::make_shared<Settings>(*settings_);
  settings->set_chat_template(jinja);
  auto changed = *this;
  changed.settings_ = std::move(settings);
  return changed;
}

Encoder& Tokenizer::encoder() const {
  if (!encoder_.held) encoder_.held = std::make_shared<Encoder>(*pipeline_);
  return *encoder_.held;
}

Result<Tokens> Tokenizer::encode_at(Place place, std::string_view text, std::string_view name,
                                    std::uint64_t first_line) const {
  auto output = TRY(encoder().encode(text, place, {name, first_line}));
  if (output.dropped > 0 && !pipeline_->warned_of_dropping.test_and_set()) {
    log_warning(format_text("{}: left out {} that {} has no token for. Any more will be left out too.", name,
                            say_count(output.dropped, pipeline_->pre_tokenizer.leaves_bytes() ? "byte" : "character"),
                            pipeline_->name));
  }
  return std::move(output.tokens);
}

Result<Tokens> Tokenizer::encode(std::string_view text, std::string_view name) const {
  return encode_start(text, name, 1);
}

Result<Tokens> Tokenizer::encode_start(std::string_view text, std::string_view name, std::uint64_t first_line) const {
  return encode_at(Place::start, text, name, first_line);
}

Result<Tokens> Tokenizer::encode_rest(std::string_view text, std::string_view name, std::uint64_t first_line) const {
  return encode_at(Place::resumed, text, name, first_line);
}

std::size_t Tokenizer::cut(std::string_view start) const { return encoder().cut(start); }

Tokens Tokenizer::framed(const Tokens& tokens) const {
  auto all = pipeline_->frame.before;
  all.append_range(tokens);
  all.append_range(pipeline_->frame.after);
  return all;
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  Decoder::Pieces spellings;
  for (const auto token : tokens) {
    const auto* added = pipeline_->added.find(token);
    const auto spelling = added != nullptr && added->normalized ? added->normal_content : pipeline_->spelling(token);
    if (!spelling.empty()) spellings.emplace_back(spelling);
  }
  return pipeline_->decoder.decode(std::move(spellings));
}

}  // namespace potluck
