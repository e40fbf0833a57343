#include "trust/examiner.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/text.h"
#include "data/batches.h"
#include "ledger/trail.h"
#include "unit/evaluate.h"
#include "unit/showcase.h"
#include "update/merge.h"

namespace potluck {
namespace {

constexpr std::uint64_t sampled_tokens = 8192;
// Of a request, so that its other fields have room.
constexpr std::size_t finding_bytes = limits::message_bytes - 4 * limits::KiB;

// A hub recalls a scattered contribution only for a key that it trusts.
class Recalling final : public BlobSource {
 public:
  Recalling(BlobSource& blobs, BlobSource& restricted) : blobs_(blobs), restricted_(restricted) {}

 protected:
  Result<Bytes> read(const BlobHash& hash, std::uint64_t max_bytes) override {
    auto bytes = blobs_.get(hash, max_bytes);
    return bytes || bytes.error().cause != Cause::missing ? bytes : restricted_.get(hash, max_bytes);
  }

 private:
  BlobSource& blobs_;
  BlobSource& restricted_;
};

std::optional<double> finite_loss(const Score& score) {
  return score.tokens > 0 && std::isfinite(score.loss()) ? std::optional(score.loss()) : std::nullopt;
}

Result<Score> score_probes(EngineProcess& engine, const Manifest& manifest, const Tokenizer& tokenizer,
                           std::span<const std::string> probes, const std::stop_token& stop) {
  Score score;
  const std::size_t context = manifest.model.context;
  for (const auto& probe : probes) {
    // One that the tokenizer cannot spell has no loss under any candidate.
    const auto tokens = tokenizer.encode(probe, "a probe").value_or(Tokens());
    for (std::size_t start = 0; start + 1 < tokens.size(); start += context) {
      Batch batch;
      add_window(batch, std::span(tokens).subspan(start, std::min(context + 1, tokens.size() - start)));
      score += TRY(engine.evaluate(batch, stop));
    }
  }
  return score;
}

// Every draft gets the same batches, so differences between drafts are far more exact than their losses.
Result<Score> score_sample(EngineProcess& engine, const Manifest& manifest, BlobSource& held_out,
                           const std::stop_token& stop) {
  std::uint64_t tokens = 0;
  TRY(each_held_out_batch(manifest, held_out, [&](const Batch& batch, auto) -> Result<> {
    tokens += batch.samples * manifest.tokens_per_sample();
    return {};
  }));
  const auto stride = std::max<std::uint64_t>(tokens / sampled_tokens, 1);
  engine.reload();
  Score score;
  std::uint64_t seen = 0;
  TRY(each_held_out_batch(manifest, held_out, [&](const Batch& batch, auto) -> Result<> {
    if (seen++ % stride == 0) score += TRY(engine.evaluate(batch, stop));
    return {};
  }));
  return score;
}

}  // namespace

double distance_between(std::span<const float> a, std::span<const float> b) {
  double apart = 0;
  double sizes = 0;
  for (const auto& [x, y] : std::views::zip(a, b)) {
    apart += (double{x} - y) * (double{x} - y);
    sizes += double{x} * x + double{y} * y;
  }
  return sizes == 0 ? 0 : apart / sizes;
}

Finding failed_finding(const Errand& errand, const Error& error) {
  const auto cause = error.cause;
  return {.number = errand.number,
          .problem = shortened(well_formed(error.message), limits::note_bytes),
          .hopeless = cause == Cause::missing || cause == Cause::damaged || cause == Cause::not_finite};
}

Result<EngineProcess*> Examiner::engine_at(std::span<const Entry> path, BlobSource& blobs,
                                           const std::stop_token& stop) {
  auto& engine = engine_ ? *engine_ : engine_.emplace(TRY(EngineProcess::create(campaign_.graph, options_)));
  engine.reach_experts(dispatcher_);
  TRY(engine.start(stop));
  TRY(follow_path(campaign_, path, blobs, engine.weights(), held_, options_.threads));
  return &engine;
}

Finding Examiner::run(const Errand& errand, BlobSource& blobs, BlobSource& restricted, const std::stop_token& stop) {
  Finding finding{.number = errand.number};
  Result<> done;
  if (errand.audit) {
    Recalling recalling(blobs, restricted);
    done = audit(errand, *errand.audit, recalling, finding, stop);
  } else if (errand.evaluate) {
    done = evaluate(errand, blobs, restricted, finding, stop);
  } else {
    done = score(errand, blobs, restricted, finding, stop);
  }
  return done ? finding : failed_finding(errand, done.error());
}

Result<> Examiner::evaluate(const Errand& errand, BlobSource& blobs, BlobSource& restricted, Finding& finding,
                            const std::stop_token& stop) {
  const auto& manifest = campaign_.manifest;
  auto& scorer = *TRY(engine_at(errand.path, blobs, stop));
  const auto tokenizer = TRY(tokenizer_of(manifest, blobs));
  auto found = evaluate_campaign(scorer, manifest, restricted, tokenizer, errand.path.back().round, stop);
  if (found ? !std::isfinite(found->loss.value_or(0)) : found.error().cause == Cause::not_finite) {
    finding.diverged = true;
    return {};
  }
  auto& evaluation = finding.evaluation.emplace(TRY(std::move(found)));
  // The site's examples are the first manifest's.
  const auto showcase = Showcase::load(manifest, blobs, tokenizer).value_or(Showcase());
  if (!showcase.examples.empty() && campaign_.revision.number == 0) {
    evaluation.guesses = Oracle{scorer, manifest, tokenizer, stop}.answer(showcase).value_or(std::vector<Guess>());
  }
  while (print_message(Request{.finding = finding}).size() > finding_bytes) {
    if (std::exchange(evaluation.guesses, {}).empty())
      evaluation.sample = shortened(evaluation.sample, evaluation.sample.size() / 2);
  }
  return {};
}

Result<UnitResult> Examiner::redo_otherwise(const Unit& unit, std::span<const float> weights, ByteView after,
                                            BlobSource& blobs, Precision first, const std::stop_token& stop) {
  auto options = options_;
  options.precision = first == Precision::float32 ? Precision::bfloat16 : Precision::float32;
  auto& twin = twin_ ? *twin_ : twin_.emplace(TRY(EngineProcess::create(campaign_.graph, options)));
  std::ranges::copy(weights, twin.weights().begin());
  CodecMemory memory;
  return UnitRunner(campaign_, twin, options.threads).run(unit, after, blobs, memory, stop);
}

Result<> Examiner::audit(const Errand& errand, const Contribution& claimed, BlobSource& blobs, Finding& finding,
                         const std::stop_token& stop) {
  const auto& unit = claimed.lease.unit;
  if (!allows(campaign_, unit)) return fail(Cause::failed, "the campaign's manifest does not allow that unit");
  auto& first = *TRY(engine_at(errand.path, blobs, stop));
  const auto format = PayloadFormat::upload(campaign_.graph, campaign_.manifest.training, options_.threads);
  Bytes after;
  if (const auto hash = unit.after()) {
    after = TRY(blobs.get(*hash, format.max_bytes()));
    if (!format.fits({unit.round.value - 1}, after)) {
      finding.distance = 1;  // no honest volunteer builds on that
      return {};
    }
  }
  CodecMemory memory;
  const auto own = TRY(UnitRunner(campaign_, first, options_.threads).run(unit, after, blobs, memory, stop));
  finding.arithmetic = own.arithmetic;
  finding.payload = own.payload.ref.hash;
  finding.distance = 0;
  if (own.payload.ref == claimed.payload) return {};
  const auto payload = TRY(blobs.get(claimed.payload.hash, format.max_bytes()));
  TRY(format.check(unit.round, claimed.payload, payload));
  const auto theirs = decoded(format, unit.round, payload);
  const auto ours = decoded(format, unit.round, own.payload.bytes);
  const auto distance = distance_between(theirs, ours);
  finding.distance = distance;
  if (!errand.pair) return {};
  // A machine that lacks the other precision still has a finding.
  if (const auto other = redo_otherwise(unit, first.weights(), after, blobs, own.arithmetic.precision, stop)) {
    const auto others = decoded(format, unit.round, other->payload.bytes);
    finding.spread = distance_between(ours, others);
    finding.distance = std::min(distance, distance_between(theirs, others));
  }
  return {};
}

Result<> Examiner::score(const Errand& errand, BlobSource& blobs, BlobSource& restricted, Finding& finding,
                         const std::stop_token& stop) {
  const auto& manifest = campaign_.manifest;
  auto& scorer = *TRY(engine_at(errand.path, restricted, stop));
  finding.loss = finite_loss(TRY((errand.quick ? score_sample : score_held_out)(scorer, manifest, restricted, stop)));
  if (errand.probes.empty() || manifest.model.task != Task::next_token) return {};
  if (const auto tokenizer = TRY(tokenizer_of(manifest, blobs))) {
    finding.probe_loss = finite_loss(TRY(score_probes(scorer, manifest, *tokenizer, errand.probes, stop)));
  }
  return {};
}

}  // namespace potluck
