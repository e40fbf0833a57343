// What a sweep found, as tables, a plot and an answer.
#pragma once

#include "cli/sweep_grid.h"

namespace potluck {

struct CellResult {
  GridCell cell;
  CampaignId campaign;         // what the cell ran
  std::optional<double> loss;  // held out; none if it diverged
  std::uint64_t rounds = 0;    // that it finished
  std::uint64_t up = 0;        // one volunteer's payloads, in bytes
  std::uint64_t down = 0;

  void fields(auto& field) {
    field("cell", cell);
    field("campaign", campaign);
    field("loss", loss, Range{0, 1e39});
    field("rounds", rounds);
    field("up", up, Range{0, 9e18});
    field("down", down, Range{0, 9e18});
  }

  std::uint64_t traffic() const { return up + down; }
};

struct SweepReport {
  // A cell holds if it keeps this share of the best cell's gain.
  static constexpr double holding_share = 0.9;

  std::string name;
  std::string length;  // "3,072,000 tokens"
  double start_loss = 0;
  double dense_bytes = 0;           // 4 × parameters × one volunteer's batches
  std::vector<CellResult> results;  // in the grid's order

  double ratio(std::uint64_t bytes) const { return dense_bytes / std::max(1.0, static_cast<double>(bytes)); }

  // Both are null unless some cell ended below the starting loss.
  const CellResult* best() const;
  const CellResult* leanest() const;  // of those that hold, the one with the least traffic

  // Its share of the best cell's gain. None if it diverged, or if there is no best.
  std::optional<double> kept(const CellResult& result) const;
  bool holds(const CellResult& result) const { return kept(result).value_or(0) >= holding_share; }
};

// Markdown, in columns that line up on a terminal too.
std::string sweep_table(const SweepReport& report);

// One sentence on each line.
std::string sweep_answer(const SweepReport& report);

std::string sweep_csv(const SweepReport& report);
std::string sweep_plot(const SweepReport& report);

std::string say_ratio(double ratio);  // "3.2", "1,237"

}  // namespace potluck
