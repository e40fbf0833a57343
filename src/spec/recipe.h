// How a campaign trains: the [training] table with every default filled in. C++20, for the engine's own build.
#pragma once

#include <array>
#include <cstdint>

#include "base/fields.h"
#include "base/limits.h"

namespace potluck {

enum class Rule { local, sync };
constexpr auto names_of(Rule) { return std::to_array<std::string_view>({"local", "sync"}); }

enum class Pace { elastic, fixed };
constexpr auto names_of(Pace) { return std::to_array<std::string_view>({"elastic", "fixed"}); }

// Whether a volunteer starts on the next round before it has this one's step.
enum class Overlap { automatic, never, always };
constexpr auto names_of(Overlap) { return std::to_array<std::string_view>({"auto", "never", "always"}); }

enum class Traffic { low, full, minimal };
constexpr auto names_of(Traffic) { return std::to_array<std::string_view>({"low", "full", "minimal"}); }

// Who shares one choice of frozen layers.
enum class FrozenBy { round, unit };
constexpr auto names_of(FrozenBy) { return std::to_array<std::string_view>({"round", "unit"}); }

enum class OptimizerKind { muon, adamw, lamb, sgd, sign };
constexpr auto names_of(OptimizerKind) {
  return std::to_array<std::string_view>({"muon", "adamw", "lamb", "sgd", "sign"});
}

// The numbers are part of the payload format.
enum class CodecKind : std::uint8_t { dense32, dense16, dense8, ternary, subset, dgc, demo, powersgd, masked };
constexpr auto names_of(CodecKind) {
  return std::to_array<std::string_view>(
      {"dense32", "dense16", "dense8", "ternary", "subset", "dgc", "demo", "powersgd", "masked"});
}

// As an upload's codec, each of these carries what it left out from one unit to the next, so no other machine can redo
// its units.
constexpr bool has_memory(CodecKind kind) { return kind >= CodecKind::dgc && kind <= CodecKind::powersgd; }

enum class Precision { automatic, float32, bfloat16, float16 };
constexpr auto names_of(Precision) {
  return std::to_array<std::string_view>({"auto", "float32", "bfloat16", "float16"});
}

// Runs within each unit under the rule `local`, and at the stepper under `sync`.
struct OptimizerSpec {
  OptimizerKind kind = OptimizerKind::muon;
  double learning_rate = 3e-3;
  double muon_scale = 0.6;  // the root mean square of a hidden matrix's update, in learning rates
  double momentum = 0.9;
  double beta2 = 0.99;
  double weight_decay = 0.1;
  double clip = 1;  // the gradient's largest norm; 0 for none
  double warmup = 0.1;
  double final_rate = 0.1;

  static constexpr double epsilon = 1e-8;
  static constexpr int newton_schulz_steps = 5;
  static constexpr std::array<double, 3> newton_schulz{3.4445, -4.775, 2.0315};
  static constexpr double newton_schulz_epsilon = 1e-7;

  void fields(auto& field) {
    field("optimizer", kind);
    field("learning_rate", learning_rate, Range{1e-9, 100});
    field("muon_scale", muon_scale, Range{1e-3, 100});
    field("momentum", momentum, Range{0, 0.9999});
    field("beta2", beta2, Range{0, 0.99999});
    field("weight_decay", weight_decay, Range{0, 10});
    field("clip", clip, Range{0, 1e6});
    field("warmup", warmup, Range{0, 1});
    field("final_rate", final_rate, Range{0, 1});
  }
};

struct Recipe {
  Rule rule = Rule::local;
  Pace pace = Pace::elastic;
  double round_seconds = 0;  // 0: the time in which the mean machine does `local_steps`
  Overlap overlap = Overlap::automatic;
  Traffic traffic = Traffic::low;
  std::uint64_t uplink = 0;  // each volunteer's, in bits a second; 0 for no budget
  std::uint64_t downlink = 0;
  std::uint64_t hub_traffic = 0;  // in and out together, in bytes a month
  std::uint32_t units_per_round = 4;
  std::uint32_t batch = 12;
  std::uint32_t local_steps = 50;  // batches in a unit, under either rule
  std::uint64_t seed = 0;
  Precision precision = Precision::automatic;
  OptimizerSpec optimizer;
  double outer_rate = 1.3;
  double outer_momentum = 0.4;
  CodecKind upload = CodecKind::ternary;
  CodecKind download = CodecKind::ternary;
  std::uint32_t upload_keep = 1024;  // of each 4,096 values
  std::uint32_t download_keep = 1024;
  std::uint32_t upload_bits = 1;  // for each value of a `subset`
  std::uint32_t download_bits = 4;
  std::uint32_t rank = 4;           // of `powersgd`
  std::uint32_t codec_warmup = 0;   // the rounds in which `dgc` keeps more
  double memory_decay = 0.999;      // of `demo`
  std::uint32_t frozen_layers = 0;  // that each unit leaves as they are
  FrozenBy frozen_by = FrozenBy::round;
  std::uint32_t in_flight = 16;  // with hosted experts: the batches that a volunteer has under way at once
  double expert_seconds = 10;    // after which an expert is late, and is left out

  void fields(auto& field) {
    field("rule", rule);
    field("pace", pace);
    field("round_seconds", round_seconds, Range{0, 86'400});
    field("overlap", overlap);
    field("traffic", traffic);
    field("uplink", uplink, Range{0, 1e12});
    field("downlink", downlink, Range{0, 1e12});
    field("hub_traffic", hub_traffic, Range{0, 9e15});
    field("units_per_round", units_per_round, Range{1, limits::units_per_round});
    field("batch", batch, Range{1, 65'536});
    field("local_steps", local_steps, Range{1, 100'000});
    field("seed", seed, Range{0, (1ULL << 53) - 1});
    field("precision", precision);
    optimizer.fields(field);
    field("outer_rate", outer_rate, Range{1e-3, 100});
    field("outer_momentum", outer_momentum, Range{0, 0.9999});
    field("upload", upload);
    field("download", download);
    field("upload_keep", upload_keep, Range{1, 4096});
    field("download_keep", download_keep, Range{1, 4096});
    field("upload_bits", upload_bits, Range{1, 8});
    field("download_bits", download_bits, Range{1, 8});
    field("rank", rank, Range{1, 256});
    field("codec_warmup", codec_warmup, Range{0, limits::rounds});
    field("memory_decay", memory_decay, Range{0, 1});
    field("frozen_layers", frozen_layers, Range{0, limits::layers});
    field("frozen_by", frozen_by);
    field("in_flight", in_flight, Range{1, 256});
    field("expert_seconds", expert_seconds, Range{0.1, 600});
  }
};

// The defaults that go with these three choices.
Recipe preset_recipe(Rule rule, Traffic traffic, OptimizerKind optimizer);

// Rises in a line over the warm-up, then falls along a cosine. The same bits on any machine.
double learning_rate_at(const OptimizerSpec& optimizer, double step, std::uint64_t total_steps);

}  // namespace potluck
