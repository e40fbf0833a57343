#include "cli/sweep_report.h"

#include <algorithm>
#include <cmath>

#include "base/wording.h"

namespace potluck {
namespace {

using SweepRow = std::array<std::string, 10>;

std::string say_share(double share) { return format_text("{:.0f}%", std::floor(100 * share) + 0.0); }

std::string say_outcome(const SweepReport& report, const CellResult& result) {
  return result.loss ? say_share(report.kept(result).value_or(0)) : "diverged";
}

SweepRow row_of(const SweepReport& report, const CellResult& result) {
  const auto& cell = result.cell;
  SweepRow row{std::to_string(cell.steps), cell.say_keep(), cell.say_frozen()};
  if (!result.loss) {
    row.back() = format_text("diverged in round {}", result.rounds + 1);
    return row;
  }
  const auto kept = report.kept(result);
  const auto* note = report.holds(result) ? "holds" : "breaks";
  if (&result == report.leanest()) note = "least traffic that holds";
  return {row[0],
          row[1],
          row[2],
          say_bytes(result.up),
          say_bytes(result.down),
          say_ratio(report.ratio(result.up)),
          say_ratio(report.ratio(result.down)),
          format_text("{:.4f}", *result.loss),
          kept ? say_share(*kept) : "",
          kept ? note : ""};
}

// The first cell to break on the way from the best to less traffic. `further` picks the cells on that way.
template <class Further>
void add_break(std::vector<std::string>& breaks, const SweepReport& report, Further further) {
  const auto found = std::ranges::find_if(
      report.results, [&](const CellResult& result) { return further(result.cell) && !report.holds(result); });
  if (found == report.results.end()) return;
  breaks.push_back(format_text("{} ({})", found->cell.say(), say_outcome(report, *found)));
}

std::string say_breaks(const SweepReport& report, const GridCell& best) {
  std::vector<std::string> breaks;
  add_break(breaks, report,
            [&](GridCell cell) { return std::exchange(cell.steps, best.steps) > best.steps && cell == best; });
  add_break(breaks, report,
            [&](GridCell cell) { return std::exchange(cell.keep, best.keep) < best.keep && cell == best; });
  for (const auto by : {FrozenBy::round, FrozenBy::unit}) {
    add_break(breaks, report, [&](const GridCell& cell) {
      return cell.frozen > best.frozen && cell.by == by && cell.steps == best.steps && cell.keep == best.keep;
    });
  }
  std::string list;
  for (const auto& each : breaks) list += (list.empty() ? "" : "; ") + each;
  if (!list.empty()) return format_text("Changing one thing in the best cell, it first breaks at: {}.", list);

  const CellResult* first = nullptr;
  const auto rank = [](const CellResult& result) { return std::pair(result.loss.has_value(), result.traffic()); };
  for (const auto& result : report.results) {
    if (!report.holds(result) && (first == nullptr || rank(result) > rank(*first))) first = &result;
  }
  if (first == nullptr) return "No cell breaks. To find the edge, try more --steps, a lower --keep or more --frozen.";
  return format_text("Of the cells that break, the one with the most traffic is {} ({}).", first->cell.say(),
                     say_outcome(report, *first));
}

}  // namespace

const CellResult* SweepReport::best() const {
  const auto loss = [&](const CellResult& result) { return result.loss.value_or(start_loss); };
  const auto found = std::ranges::min_element(results, {}, loss);
  return found != results.end() && loss(*found) < start_loss ? &*found : nullptr;
}

const CellResult* SweepReport::leanest() const {
  const auto rank = [](const CellResult& result) { return std::pair(result.traffic(), result.loss); };
  const auto* found = best();
  for (const auto& result : results) {
    if (found != nullptr && rank(result) < rank(*found) && holds(result)) found = &result;
  }
  return found;
}

std::optional<double> SweepReport::kept(const CellResult& result) const {
  const auto* top = best();
  if (top == nullptr || !result.loss) return std::nullopt;
  return (start_loss - *result.loss) / (start_loss - top->loss.value_or(0));
}

std::string say_ratio(double ratio) {
  return ratio < 9.95 ? format_text("{:.1f}", ratio) : say_count(std::llround(std::min(ratio, 1e18)));
}

std::string sweep_table(const SweepReport& report) {
  std::vector<SweepRow> rows{
      {"Steps", "Keep", "Frozen", "Up", "Down", "Ratio up", "Ratio down", "Loss", "Gain", "Verdict"}};
  rows.reserve(report.results.size() + 1);
  for (const auto& result : report.results) rows.push_back(row_of(report, result));
  std::vector<std::string> lines(rows.size(), "|");
  std::string rule = "|";
  for (std::size_t column = 0; column < SweepRow().size(); ++column) {
    std::size_t width = 0;
    for (const auto& row : rows) width = std::max(width, row.at(column).size());
    const bool words = column + 1 == SweepRow().size();
    rule += std::string(width + 1, '-') + (words ? "-|" : ":|");
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto& text = rows[i].at(column);
      lines[i] += words ? format_text(" {:<{}} |", text, width) : format_text(" {:>{}} |", text, width);
    }
  }
  lines.insert(lines.begin() + 1, rule);
  std::string table;
  for (const auto& line : lines) table += line + "\n";
  return table + format_text(
                     "\nEach cell trains {}, from a held-out loss of {:.4f}. Traffic is one volunteer's, in payload "
                     "bytes only.",
                     report.length, report.start_loss);
}

std::string sweep_answer(const SweepReport& report) {
  const auto* best = report.best();
  const auto* lean = report.leanest();
  if (best == nullptr || lean == nullptr) {
    return "No cell ends below the starting loss. Try more --tokens, or a lower `learning_rate`.";
  }
  return format_text(
      "The best cell is {}, with a loss of {:.4f}.\n"
      "The least traffic that keeps {} of its gain is at {}: {}x less up and {}x less down, with a loss of {:.4f}.\n{}",
      best->cell.say(), best->loss.value_or(0), say_share(SweepReport::holding_share), lean->cell.say(),
      say_ratio(report.ratio(lean->up)), say_ratio(report.ratio(lean->down)), lean->loss.value_or(0),
      say_breaks(report, best->cell));
}

std::string sweep_csv(const SweepReport& report) {
  std::string text = "steps,keep,frozen,frozen_by,rounds,diverged,bytes_up,bytes_down,ratio_up,ratio_down,loss,gain\n";
  for (const auto& result : report.results) {
    const auto& cell = result.cell;
    text += format_text("{},{},{},{},{},{},", cell.steps, cell.say_keep(), cell.frozen,
                        cell.frozen > 0 ? name_of(cell.by) : "", result.rounds, !result.loss);
    const auto kept = report.kept(result);
    text += result.loss ? format_text("{},{},{:.2f},{:.2f},{},{}\n", result.up, result.down, report.ratio(result.up),
                                      report.ratio(result.down), *result.loss, kept ? format_text("{:.4f}", *kept) : "")
                        : ",,,,,\n";
  }
  return text;
}

}  // namespace potluck
