#include "data/shards.h"

#include "base/text.h"
#include "base/wording.h"

namespace potluck {
namespace {

constexpr std::string_view shard_magic = "PLSHARD1";

std::size_t token_bytes(std::uint32_t vocabulary) {
  if (vocabulary <= 1U << 8) return 1;
  return vocabulary <= 1U << 16 ? 2 : 4;
}

Result<std::string> read_corpus(const CampaignFile& file) {
  std::uint64_t total = 0;
  for (const auto& path : file.data_paths()) {
    std::error_code missing;
    const auto size = std::filesystem::file_size(path, missing);
    total += missing ? 0 : size;
  }
  if (total > limits::text_bytes) {
    return file.blame("data.train", std::format("the text is {}, over the limit of {}. Use less of it.",
                                                say_bytes(total), say_bytes(limits::text_bytes)));
  }
  std::string corpus;
  for (const auto& path : file.data_paths()) {
    auto text = read_text(path, limits::text_bytes);
    if (!text) return file.blame("data.train", text.error().message);
    if (trimmed(*text).empty()) {
      return file.blame("data.train", std::format("{} is empty. Put text in it, or leave it out.", path.string()));
    }
    // Else one file's last word would run into the next one's first.
    if (!corpus.empty() && !corpus.ends_with('\n')) corpus += '\n';
    corpus = corpus.empty() ? std::move(*text) : std::move(corpus) + *text;
  }
  return corpus;
}

// Shards of even size, so that none is too short for a window.
Result<std::vector<Shard>> write_shards(const Tokenizer& tokenizer, std::string_view text, BlobSink& sink) {
  std::vector<Shard> shards;
  auto left = tokenizer.count(text);
  for (auto count = (left + limits::tokens_per_shard - 1) / limits::tokens_per_shard; count > 0; --count) {
    const auto size = left / count;
    const auto tokens = TRY(tokenizer.encode(tokenizer.take(text, size), "the data"));
    const auto hash = TRY(sink.put(encode_shard(tokens, tokenizer.spec().vocabulary())));
    shards.push_back({.hash = hash, .tokens = size});
    left -= size;
  }
  return shards;
}

}  // namespace

Result<DataSpec> prepare_data(const CampaignFile& file, BlobSink& open, BlobSink& restricted) {
  const auto corpus = TRY(read_corpus(file));
  const auto tokenizer = Tokenizer::covering(file.data.tokenizer, corpus);
  const auto total = tokenizer.count(corpus);
  // The nudge keeps a product that is whole on paper from rounding down.
  const auto trained = static_cast<std::uint64_t>(static_cast<double>(total) * (1 - file.data.holdout) + 1e-6);
  const auto window = std::uint64_t{file.model.context} + 1;
  if (trained < window || (file.data.holdout > 0 && total - trained < window)) {
    return file.blame("data.train",
                      std::format("the text is too short: it gives {} to train on and {} to hold out, and each part "
                                  "needs {}. Add text, or lower `context`.",
                                  say_count(trained, "token"), say_count(total - trained), say_count(window)));
  }
  std::string_view rest = corpus;
  auto train = TRY(write_shards(tokenizer, tokenizer.take(rest, trained), open));
  auto holdout = TRY(write_shards(tokenizer, rest, restricted));
  return DataSpec{.tokenizer = tokenizer.spec(), .train = std::move(train), .holdout = std::move(holdout)};
}

Bytes encode_shard(std::span<const Token> tokens, std::uint32_t vocabulary) {
  const auto width = token_bytes(vocabulary);
  auto bytes = copy_of(bytes_of(shard_magic));
  bytes.reserve(bytes.size() + width * tokens.size());
  for (const auto token : tokens) {
    for (std::size_t i = 0; i < width; ++i) bytes.push_back(static_cast<std::uint8_t>(token >> (8 * i)));
  }
  return bytes;
}

std::uint64_t shard_bytes(const Shard& shard, std::uint32_t vocabulary) {
  return shard_magic.size() + shard.tokens * token_bytes(vocabulary);
}

Result<Tokens> load_shard(BlobSource& blobs, const Shard& shard, std::uint32_t vocabulary) {
  const auto bytes = TRY(blobs.get(shard.hash, shard_bytes(shard, vocabulary)));
  const auto invalid = [&] { return fail(Cause::failed, "shard {} does not fit its manifest", shard.hash.brief()); };
  if (bytes.size() != shard_bytes(shard, vocabulary) || !text_of(bytes).starts_with(shard_magic)) return invalid();
  const auto width = token_bytes(vocabulary);
  Tokens tokens(shard.tokens);
  auto at = shard_magic.size();
  for (auto& token : tokens) {
    std::uint32_t id = 0;
    for (std::size_t i = 0; i < width; ++i) id |= std::uint32_t{bytes[at++]} << (8 * i);
    if (id >= vocabulary) return invalid();
    token = static_cast<Token>(id);
  }
  return tokens;
}

}  // namespace potluck
