// Text and conversations, from files to spools and from spools to shards.
#include "base/wording.h"
#include "data/batches.h"
#include "data/holdout.h"
#include "data/limits.h"
#include "data/preparation.h"
#include "data/texts.h"

namespace potluck {
namespace {

using Key = HeldConversations::Key;

// In the spool, a conversation is whole, and follows its key.
Result<> encode_conversations(const TextFiles& files, const Tokenizer& tokenizer, Spool& spool) {
  const auto format = TRY(ChatFormat::of(tokenizer));
  std::uint64_t seen = 0;
  return each_part(files, [&](const TextPart& part) -> Result<> {
    const auto* conversation = part.document.conversation;
    if (seen++ < spool.items() || conversation == nullptr) return {};
    const auto encoded = TRY(format.encode(*conversation, part.place()));
    Bytes item;
    append_value(item, HeldConversations::key_of(*conversation));
    append_conversation(item, encoded, tokenizer.vocabulary());
    return spool.add(item);
  });
}

Result<> encode_text(const Preparation& job, const Reading& reading, const Source& source, Spool& spool) {
  if (!reading.tokenizer) stop_on_bug("text has no tokenizer");
  const auto& tokenizer = *reading.tokenizer;
  const TextFiles files{.keys = job.file.data, .paths = source.paths, .report = job.reporter("tokenizing")};
  if (reading.encoding.kind == DataKind::conversations) return encode_conversations(files, tokenizer, spool);
  Bytes item;
  TextEncoder encoder(tokenizer, job.file.model.task, spool.items(), [&](const Tokens& tokens) {
    item.clear();
    append_tokens(item, tokens, tokenizer.vocabulary());
    return spool.add(item);
  });
  return each_part(files, [&](const TextPart& part) { return encoder.add(part); });
}

Result<> each_spooled(Spool& spool, const ShardLayout& layout, const Report& report,
                      const std::function<Result<>(Key, ByteView)>& visit) {
  for (SpoolReader reader(spool); !reader.ended();) {
    const auto key = ByteReader(TRY(reader.take(sizeof(Key)))).read<Key>();
    const auto size = layout.first_bytes(TRY(reader.peek(sizeof(std::uint32_t))));
    const auto sample = TRY(reader.take(size));
    TRY(visit(key, sample));
    TRY(report(reader.share()));
  }
  return {};
}

Result<> cut_conversations(const Preparation& job, Cutting& cutting) {
  const auto layout = ShardLayout::of(cutting.spec.encoding, job.file.model.context, false);
  HeldConversations keys;
  TRY(each_spooled(cutting.train, layout, job.reporter("counting"), [&](Key key, ByteView) {
    keys.count(key);
    return Result<>();
  }));
  const auto threshold = keys.threshold(job.holdout());
  auto training = TRY(Pile::create(job.folder, layout));
  auto held_out = TRY(Pile::create(job.folder, layout));
  ConversationFitter fitter(layout.context);
  for (auto* spool : {&cutting.train, &cutting.test}) {
    TRY(each_spooled(*spool, layout, job.reporter("sorting"), [&](Key key, ByteView whole) -> Result<> {
      auto& pile = spool == &cutting.test || key < threshold ? held_out : training;
      for (const auto& part : fitter.fit(unpack_conversation(whole, layout.vocabulary))) {
        Bytes sample;
        append_conversation(sample, part, layout.vocabulary);
        TRY(pile.add(sample));
      }
      return {};
    }));
  }
  cutting.warnings = fitter.warnings();
  return job.deal_both(training, held_out, cutting.sink, cutting.spec);
}

// Shards of even size, so that none is too short for a window.
Result<std::vector<Shard>> write_running_text(SpoolReader& reader, std::uint64_t tokens, const ShardLayout& layout,
                                              BlobSink& sink, const Report& report) {
  std::vector<Shard> shards;
  auto left = tokens;
  for (auto count = (tokens + limits::running_text_tokens - 1) / limits::running_text_tokens; count > 0; --count) {
    const auto size = left / count;
    auto shard = copy_of(bytes_of(layout.magic()));
    append(shard, TRY(reader.take(size * layout.sample_bytes)));
    const auto hash = TRY(sink.put(shard));
    shards.push_back({.hash = hash, .bytes = shard.size(), .tokens = size});
    left -= size;
    TRY(report(1 - static_cast<double>(left) / static_cast<double>(tokens)));
  }
  return shards;
}

// Each window starts at the last token of the one before. The last starts earlier, so that it ends with the text.
Result<> write_windows(const Preparation& job, SpoolReader& reader, std::uint64_t tokens, Cutting& cutting) {
  const auto layout = ShardLayout::of(cutting.spec.encoding, job.file.model.context, true);
  const auto width = token_bytes(layout.vocabulary);
  const auto report = job.reporter("cutting windows");
  auto pile = TRY(Pile::create(job.folder, layout));
  for (auto left = tokens - 1 - layout.context;;) {
    TRY(pile.add(TRY(reader.peek(layout.sample_bytes))));
    if (left == 0) break;
    const auto stride = std::min<std::uint64_t>(left, layout.context);
    TRY(reader.take(stride * width));
    left -= stride;
    TRY(report(1 - static_cast<double>(left) / static_cast<double>(tokens)));
  }
  TRY(reader.take(layout.sample_bytes));
  return job.deal_training(pile, false, cutting.sink, cutting.spec);
}

Result<> cut_text(const Preparation& job, Cutting& cutting) {
  if (cutting.spec.encoding.kind == DataKind::conversations) return cut_conversations(job, cutting);
  const auto layout = ShardLayout::of(cutting.spec.encoding, job.file.model.context, false);
  const bool tested = !job.test.names.empty();
  const auto total = cutting.train.bytes() / layout.sample_bytes;
  // The nudge keeps a product that is whole on paper from rounding down.
  const auto trained = static_cast<std::uint64_t>(static_cast<double>(total) * (1 - job.holdout()) + 1e-6);
  const auto held = tested ? cutting.test.bytes() / layout.sample_bytes : total - trained;
  const auto window = std::uint64_t{layout.context} + 1;
  if (trained < window || ((tested || job.holdout() > 0) && held < window)) {
    return job.file.blame(tested && trained >= window ? "data.test" : "data.train",
                          format_text("the text is too short: it gives {} to train on and {} to hold out, and each "
                                      "part needs {}. Add text, {}or lower `context`.",
                                      say_count(trained, "token"), say_count(held), say_count(window),
                                      !tested && trained >= 2 * window ? "raise `holdout`, " : ""));
  }
  SpoolReader train(cutting.train);
  SpoolReader test(cutting.test);
  if (trained <= limits::running_text_tokens) {
    cutting.spec.train = TRY(write_running_text(train, trained, layout, cutting.sink, job.reporter("writing shards")));
  } else {
    TRY(write_windows(job, train, trained, cutting));
  }
  const auto report = job.reporter("writing held-out shards");
  cutting.spec.holdout = TRY(write_running_text(tested ? test : train, held, layout, cutting.sink, report));
  return {};
}

}  // namespace

const Stages text_stages{.survey = survey_text, .encode = encode_text, .cut = cut_text};

}  // namespace potluck
