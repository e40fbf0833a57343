#include "server/site/trials.h"

#include "base/alarm.h"
#include "base/priority.h"
#include "base/text.h"
#include "data/samples.h"
#include "image/decode.h"
#include "mixture/saved_expert.h"
#include "server/page.h"
#include "unit/evaluate.h"
#include "unit/unit_runner.h"

namespace potluck {
namespace {

constexpr Duration trial_time = std::chrono::seconds(30);
constexpr Duration idle_time = std::chrono::seconds(60);
constexpr std::uint64_t most_pixels = 16'000'000;
constexpr std::size_t table_bytes = 64 * limits::KiB;
constexpr std::size_t most_rows = 20;

// The readers name the file, whose path is the hub's own business.
Error as_visitors(Error error, const fs::path& file) {
  if (error.cause == Cause::cancelled || error.cause == Cause::failed) return error;
  for (std::size_t at = 0; (at = error.message.find(file.string())) != std::string::npos;)
    error.message.replace(at, file.string().size(), "your input");
  return {Cause::input, std::move(error.message)};
}

}  // namespace

Trials::Trials(fs::path scratch, Device device) : scratch_(std::move(scratch)), device_(device) {
  // The engines that the queue's thread starts inherit it.
  queue_.post([](const std::stop_token&) { lower_priority_a_little(); });
}

WorkQueue& Trials::use_queue(Time now) {
  used_ = now;
  return queue_;
}

void Trials::advance(Time now) {
  if (used_ && now - *used_ > idle_time && queue_.post([this](const std::stop_token&) { loaded_.reset(); }))
    used_.reset();
}

Result<Trials::Loaded*> Trials::load(const std::shared_ptr<const CampaignFolder>& folder, const Release& release) {
  if (loaded_ && loaded_->folder == folder && loaded_->weights == release.weights) return loaded_.get();
  loaded_.reset();
  const auto& campaign = folder->campaign;
  auto blobs = folder->blobs();
  auto tokenizer = TRY(tokenizer_of(campaign.manifest, blobs));
  const WholeModel model(campaign);
  auto engine = TRY(engine_for(model.campaign(), device_, 1));
  TRY(model.load(blobs, release.weights, engine.weights()));
  TRY(model.add_experts(experts_in(folder->experts_path(), campaign.id), engine.weights()));
  loaded_ = std::make_unique<Loaded>(folder, release.weights, std::move(tokenizer), std::move(engine));
  return loaded_.get();
}

Result<std::vector<Guess>> Trials::label(const Oracle& oracle, ByteView input) const {
  const auto& manifest = oracle.manifest;
  const bool image = manifest.model.input == Input::images;
  if (!image && input.size() > table_bytes)
    return fail(Cause::input, "the rows are over the limit of {} bytes.", table_bytes);
  const auto type = image ? TRY(picture_type(input)) : "text/csv";
  const auto file = fs::absolute(scratch_) / ("input." + type.substr(type.find('/') + 1));
  TRY(make_folder(scratch_));
  TRY(write_file(file, input, {.durable = false}));
  std::vector<Guess> guesses;
  const auto read = [&]() -> Result<> {
    if (image && TRY(decode_image(file, Decode::header)).shape.pixels() > most_pixels) {
      return fail(Cause::input, "the picture is over the limit of 16 million pixels.");
    }
    return each_file_batch(manifest.model, {.encoding = manifest.data.encoding}, {.train = {file.string()}}, false,
                           oracle.stop, [&](const Batch& batch, auto) -> Result<> {
                             if (guesses.size() + batch.samples > most_rows)
                               return fail(Cause::input, "the limit is {} rows.", most_rows);
                             guesses.append_range(TRY(oracle.label(batch)));
                             return {};
                           });
  };
  const auto done = read();
  remove_quietly(file);
  if (!done) return std::unexpected(as_visitors(done.error(), file));
  return guesses;
}

Result<std::vector<Guess>> Trials::run(const std::shared_ptr<const CampaignFolder>& folder, const Release& release,
                                       ByteView input, const std::stop_token& stop) {
  const auto& manifest = folder->campaign.manifest;
  const bool text = manifest.model.input == Input::text;
  if (manifest.model.task == Task::swav)
    return fail(Cause::input, "this model learns without labels, so it has no answers to give.");
  if (text && input.size() > limits::note_bytes)
    return fail(Cause::input, "the text is over the limit of {} bytes.", limits::note_bytes);
  auto& loaded = *TRY(load(folder, release));
  const Alarm cut_off(trial_time, stop);
  const Oracle oracle{loaded.engine, manifest, loaded.tokenizer, cut_off.token()};
  const auto seed = ByteReader(unpredictable<BlobHash>().bytes).read<std::uint64_t>();
  auto guesses = text ? oracle.answer(well_formed(text_of(input)), seed).transform([](Guess guess) {
    return std::vector{std::move(guess)};
  })
                      : label(oracle, input);
  if (guesses || guesses.error().cause != Cause::cancelled) return guesses;
  return fail(Cause::input, "the hub is too slow to answer in 30 s. Download the release, and run it yourself.");
}

}  // namespace potluck
