// A campaign's immutable description. Its id is the hash of its text, which the owner signs in the first ledger entry.
#pragma once

#include "base/error.h"
#include "base/ids.h"
#include "spec/base_spec.h"
#include "spec/data_spec.h"
#include "spec/graph.h"
#include "spec/privacy_policy.h"
#include "spec/recipe.h"
#include "spec/trust_policy.h"

namespace potluck {

// The campaign ends after `rounds`, or sooner once the held-out loss or accuracy is reached.
struct Goal {
  std::uint64_t rounds = 1;
  std::optional<std::uint64_t> tokens;  // in place of `rounds`, where a round's size follows the crowd
  std::optional<double> loss;
  std::optional<double> accuracy;

  void fields(auto& field) {
    field("rounds", rounds, Range{1, limits::rounds});
    field("tokens", tokens, Range{1, 9e15});
    field("loss", loss, Range{0, 100});
    field("accuracy", accuracy, Range{0, 1});
  }

  std::uint64_t most_rounds() const { return tokens ? limits::rounds : rounds; }
  bool reached(RoundIndex rounds_done, std::uint64_t tokens_done) const {
    return rounds_done.value >= most_rounds() || (tokens && tokens_done >= *tokens);
  }
};

// Who makes each step: the hub, or a trusted volunteer, from the hub's sum or from the contributions themselves.
enum class Stepping { hub, summed, direct };
constexpr auto names_of(Stepping) { return std::to_array<std::string_view>({"hub", "summed", "direct"}); }

// How the hub runs a campaign. At the fixed pace only `summed`, which rounds each mean, changes any round's weights.
struct Policy {
  static constexpr std::size_t most_prompts = 4;

  std::uint32_t lease_seconds = 15;
  double speed_limit = 32;  // the most work that one machine gets in a round, in multiples of the median machine's
  std::uint32_t checkpoint_every = 10;
  std::uint32_t keep_checkpoints = 4;
  std::uint32_t evaluate_every = 1;  // 0: only at the end
  std::string prompt;
  std::vector<std::string> prompts;  // more of them, for the site
  double pledged_hours = 0;          // the GPU-hours that must be pledged before it starts
  Stepping stepper = Stepping::hub;

  void fields(auto& field) {
    field("lease_seconds", lease_seconds, Range{1, 3600});
    field("speed_limit", speed_limit, Range{1, 10'000});
    field("checkpoint_every", checkpoint_every, Range{1, 10'000});
    field("keep_checkpoints", keep_checkpoints, Range{2, 100'000});
    field("evaluate_every", evaluate_every, Range{0, limits::rounds});
    field("prompt", prompt, Range{0, limits::note_bytes});
    field("prompts", prompts, Range{0, most_prompts});
    field("pledged_hours", pledged_hours, Range{0, 1e9});
    field("stepper", stepper);
  }
};

enum class Access { everyone, contributors };
constexpr auto names_of(Access) { return std::to_array<std::string_view>({"public", "contributors"}); }

// The weights that are kept for people to take away.
struct ReleasePolicy {
  std::uint32_t every = 0;  // rounds; 0: only at the end
  std::uint32_t keep = 10;
  Access access = Access::everyone;
  std::uint64_t credit = 1;  // the tokens of accepted work that make a contributor

  void fields(auto& field) {
    field("every", every, Range{0, limits::rounds});
    field("keep", keep, Range{1, 100});
    field("access", access);
    field("credit", credit, Range{1, 9e15});
  }

  bool is_restricted() const { return access == Access::contributors; }
};

struct Manifest {
  static constexpr std::uint32_t current_format = 1;

  std::uint32_t format = current_format;
  std::optional<std::string> needs;  // the oldest Potluck that can take part; every format keeps this field
  std::string name;
  std::string licence;  // of the data and the model, as the owner states it
  OwnerKey owner;
  HubKey hub;
  ModelSpec model;  // completed
  std::optional<BaseSpec> base;
  DataSpec data;
  Recipe training;
  Goal goal;
  Policy policy;
  TrustPolicy trust;
  PrivacyPolicy privacy;
  ReleasePolicy releases;

  void fields(auto& field) {
    field("format", format);
    field("needs", needs, Range{1, 20});
    field("name", name, Range{1, limits::name_bytes});
    field("licence", licence, Range{0, 200});
    field("owner", owner);
    field("hub", hub);
    field("model", model);
    field("base", base);
    field("data", data);
    field("training", training);
    field("goal", goal);
    field("policy", policy);
    field("trust", trust);
    field("privacy", privacy);
    field("releases", releases);
  }

  // No other machine can redo the units of a codec with memory, those on data that it lacks, or those that hosts took
  // part in.
  bool audits() const {
    return trust.audit_rate > 0 && !has_memory(training.upload) && data.is_at_hub() && !model.hosted;
  }

  bool has_secure_sum() const { return training.upload == CodecKind::masked; }
  // A member's training loss would tell of its data.
  bool hides_training_loss() const { return has_secure_sum() || privacy.is_differential(); }

  // What these counts call tokens.
  std::string_view counted() const { return counted_as(data.encoding.kind); }
  std::uint64_t tokens_per_sample() const { return data.encoding.kind == DataKind::text ? model.context : 1; }
  std::uint64_t samples_per_unit() const { return std::uint64_t{training.local_steps} * training.batch; }
  std::uint64_t tokens_per_unit() const { return samples_per_unit() * tokens_per_sample(); }
  std::uint64_t samples_per_round() const { return samples_per_unit() * training.units_per_round; }
  std::uint64_t tokens_per_round() const { return tokens_per_unit() * training.units_per_round; }

  // The counts above are the recipe's. At the elastic pace a unit is sized to its machine, up to this.
  std::uint64_t most_samples_per_unit() const;

  // Whether the weights that `rounds_done` rounds have made are due an evaluation.
  bool evaluates_after(std::uint64_t rounds_done) const {
    return rounds_done == goal.rounds || (policy.evaluate_every > 0 && rounds_done % policy.evaluate_every == 0);
  }
};

// A relation between fields that does not hold, and the key of campaign.toml that is to blame.
struct Conflict {
  std::string key;
  std::string message;
};

std::optional<Conflict> find_conflict(const Manifest& manifest);

// Whether the model takes the inputs that the encoding makes, and yields the outputs that it names.
bool fits(const ModelSpec& model, const Encoding& encoding);

// `build_graph`, with Cause::input in place of its exception.
Result<Graph> checked_graph(const ModelSpec& model);

// Which of its owner's amendments a campaign stands at.
struct Revision {
  std::uint64_t number = 0;
  BlobHash order;  // the hash of the envelope that ordered it
  TermIndex term;  // in which that was signed
};

// A manifest that has passed every check, with what follows from it.
struct Campaign {
  CampaignId id;
  std::string manifest_text;
  Manifest manifest;
  Graph graph;
  Revision revision;  // after an amendment, the manifest is the amended one, and the id stays

  static Result<Campaign> parse(std::string manifest_text);
  static Result<Campaign> from(const Manifest& manifest);
};

}  // namespace potluck
