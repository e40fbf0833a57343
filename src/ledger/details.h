// What an entry's header commits to by hash.
#pragma once

#include "protocol/messages.h"

namespace potluck {

struct MergedContribution {
  Signed contribution;
  double scale = 1;  // its weight in the mean, so that a replay needs no judgement

  void fields(auto& field) {
    field("contribution", contribution);
    field("scale", scale, Range{0, 1});
  }
};

struct RoundDetails {
  std::vector<MergedContribution> merged;  // by slot

  void fields(auto& field) { field("merged", merged, Range{1, limits::units_per_round}); }
};

// For a term too.
struct CheckpointDetails {
  std::optional<BlobHash> state;  // the stepper's; without it, zeros

  void fields(auto& field) { field("state", state); }
};

struct Evaluation {
  RoundIndex round;
  std::optional<double> loss;
  std::optional<double> accuracy;
  std::string sample;

  void fields(auto& field) {
    field("round", round);
    field("loss", loss);
    field("accuracy", accuracy);
    field("sample", sample);
  }

  bool meets(const Goal& goal) const {
    return (goal.loss && loss && *loss <= *goal.loss) || (goal.accuracy && accuracy && *accuracy >= *goal.accuracy);
  }
};

struct EndDetails {
  std::string reason;

  void fields(auto& field) { field("reason", reason); }
};

template <class Details>
std::string print_details(const Details& details);

// Both fail unless the text is what the entry commits to.
Result<> check_details(const Entry& entry, std::string_view text);
template <class Details>
Result<Details> parse_details(const Entry& entry, std::string_view text);

}  // namespace potluck
