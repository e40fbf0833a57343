#include "cli/plan_file.h"

#include <algorithm>

#include "base/text.h"
#include "base/wording.h"
#include "reader/cells.h"
#include "reader/rows.h"
#include "reader/words.h"
#include "spec/quantity.h"

namespace potluck {
namespace {

constexpr std::size_t peer_name_bytes = 100;
constexpr double most_number = 1e15;  // of samples or bytes a second
constexpr double megabit_bytes = 125'000;
constexpr std::string_view usual_header = "name,speed,up,down";

enum PeerField {
  name_field,
  speed_field,
  up_field,
  down_field,
  reachable_field,
  trusted_field,
  receives_field,
  peer_fields
};

// As `heading_key` spells them. The first is the one that messages use.
constexpr std::array<std::array<std::string_view, 4>, peer_fields> heading_spellings{
    {{"name", "peer", "volunteer", "host"},
     {"speed", "samples/s"},
     {"up", "upload", "uplink", "upstream"},
     {"down", "download", "downlink", "downstream"},
     {"reachable"},
     {"trusted"},
     {"receives"}}};
constexpr auto words_for_yes = std::to_array<std::string_view>({"yes", "y", "true", "1"});
constexpr auto words_for_no = std::to_array<std::string_view>({"no", "n", "false", "0"});
constexpr auto words_for_total = std::to_array<std::string_view>({"total", "totals", "total:", "grand total", "sum"});

struct PeerColumn {
  std::size_t place = 0;
  double unit = 1;  // for a link, in bytes a second
};

struct PeerRow {
  std::uint64_t line = 0;
  std::array<std::string, peer_fields> cells;
};

std::optional<PeerField> field_named(std::string_view heading) {
  auto key = heading_key(heading);
  if (key.ends_with('?') || key.ends_with(':')) key.pop_back();
  const auto* const found =
      std::ranges::find_if(heading_spellings, [&](auto words) { return std::ranges::contains(words, key); });
  if (key.empty() || found == heading_spellings.end()) return std::nullopt;
  return static_cast<PeerField>(found - heading_spellings.begin());
}

// "Up (Gbit/s)" and "up_gbps" are each a field and its unit.
std::optional<std::pair<PeerField, std::string>> split_heading(std::string_view heading) {
  if (const auto field = field_named(heading)) return std::pair(*field, "");
  for (auto at = heading.size(); at-- > 1;) {
    const auto field =
        std::string_view(" _-([,").contains(heading[at]) ? field_named(heading.substr(0, at)) : std::nullopt;
    if (!field) continue;
    std::string unit(heading.substr(at + 1));
    std::erase_if(unit, [](char c) { return std::string_view(" ()[]").contains(c); });
    if (unit.starts_with("in")) unit.erase(0, 2);
    if (*field == up_field || *field == down_field || (*field == speed_field && folded(unit).ends_with("/s")))
      return std::pair(*field, unit);
  }
  return std::nullopt;
}

class PeerFile {
 public:
  explicit PeerFile(Rows& rows) : rows_(rows) {}

  Result<std::vector<Planned>> read() {
    TRY(find_columns());
    std::vector<PeerRow> all;
    while (TRY(rows_.next())) {
      if (all.size() == Averaging::most_peers) {
        return fail(Cause::input, "{}:{}: a plan is for at most {} peers.", rows_.name, rows_.line,
                    say_count(Averaging::most_peers));
      }
      all.push_back(take_row());
    }
    if (all.empty()) return fail(Cause::input, "{} has no peers. Write a row for each under its header.", rows_.name);
    if (std::ranges::contains(words_for_total, folded(all.back().cells[name_field]))) {
      return refuse(all.back(), name_field, "If that row adds up the others, remove it. If it is a peer, rename it.");
    }
    std::vector<Planned> peers;
    peers.reserve(all.size());
    for (const auto& row : all) peers.push_back(TRY(peer_of(row)));
    return peers;
  }

 private:
  Result<> find_columns() {
    std::vector<std::string> unknown;
    for (std::size_t place = 0; place < rows_.headings.size(); ++place) {
      const auto& heading = rows_.headings[place];
      const auto split = split_heading(heading);
      if (!split) {
        unknown.push_back(heading);
        continue;
      }
      const auto& [field, unit] = *split;
      if (columns_.at(field)) {
        return fail(Cause::input, "{} has two columns for `{}`. Remove one.", rows_.name,
                    heading_spellings.at(field)[0]);
      }
      const auto bits = parse_bits_a_second("1 " + unit);
      if (field != speed_field && !unit.empty() && !bits) {
        return fail(Cause::input, "{}: the unit in the heading {} is not clear. Write it as `{} (Mbit/s)`.", rows_.name,
                    say_cell(heading), heading_spellings.at(field)[0]);
      }
      columns_.at(field) = {.place = place, .unit = bits ? *bits / 8 : megabit_bytes};
    }
    for (const auto field : {speed_field, up_field, down_field}) {
      if (columns_.at(field)) continue;
      return fail(Cause::input, "{} has no column `{}`. Its first row should be like `{}`, and has {}.", rows_.name,
                  heading_spellings.at(field)[0], usual_header, say_cells(rows_.headings));
    }
    if (!unknown.empty()) warn_once(format_text("{}: left out unknown columns: {}", rows_.name, say_cells(unknown)));
    return {};
  }

  PeerRow take_row() {
    PeerRow row{.line = rows_.line};
    for (std::size_t field = 0; field < peer_fields; ++field) {
      if (const auto& column = columns_.at(field)) row.cells.at(field) = tidied(rows_.cells[column->place].text);
    }
    for (const auto field : {speed_field, up_field, down_field}) {
      const auto number = parse_number(row.cells.at(field));
      points_ |= number.with_point && !number.with_comma;
      commas_ |= number.with_comma && !number.with_point;
    }
    return row;
  }

  std::unexpected<Error> refuse(const PeerRow& row, PeerField field, std::string_view why) const {
    const auto& cell = row.cells.at(field);
    return fail(Cause::input, "{}:{}: `{}` is {}. {}", rows_.name, row.line, heading_spellings.at(field)[0],
                cell.empty() ? "empty" : say_cell(cell), why);
  }

  // Nothing if it is not a number. The file's other numbers settle whether "1,500" has decimals.
  Result<std::optional<double>> number_in(const PeerRow& row, PeerField field, std::string_view text) const {
    const auto number = parse_number(text);
    if (!number.ambiguous()) return number.with_point ? number.with_point : number.with_comma;
    if (points_ != commas_) return points_ ? number.with_point : number.with_comma;
    return refuse(row, field, "That may have decimals or a thousands separator. Write it like 1500 or 1.5.");
  }

  Result<double> speed_in(const PeerRow& row) const {
    const auto number = TRY(number_in(row, speed_field, row.cells[speed_field]));
    if (number && *number >= 0 && *number <= most_number) return *number;
    return refuse(row, speed_field, "Write the samples a second, or 0 for a peer that does not compute.");
  }

  // In bytes a second.
  Result<double> rate_in(const PeerRow& row, PeerField field) const {
    const std::string_view cell = row.cells.at(field);
    auto unit = columns_.at(field).value_or(PeerColumn()).unit;
    auto number = TRY(number_in(row, field, cell));
    if (const auto at = cell.find_first_not_of("0123456789., "); !number && at != std::string_view::npos) {
      const auto bits = parse_bits_a_second(format_text("1 {}", cell.substr(at)));
      if (bits) number = TRY(number_in(row, field, trimmed(cell.substr(0, at))));
      unit = bits.value_or(0) / 8;
    }
    if (number && *number * unit >= 1 && *number * unit <= most_number) return *number * unit;
    return refuse(row, field, "Write a rate from 8 bit/s to 8 Pbit/s, such as 20 for 20 Mbit/s, or `1 Gbit/s`.");
  }

  Result<bool> flag_in(const PeerRow& row, PeerField field) const {
    if (!columns_.at(field)) return true;
    const auto word = folded(row.cells.at(field));
    if (std::ranges::contains(words_for_yes, word)) return true;
    if (std::ranges::contains(words_for_no, word)) return false;
    return refuse(row, field, "Write yes or no.");
  }

  Result<Planned> peer_of(const PeerRow& row) const {
    Planned peer{.name = row.cells[name_field].empty() ? format_text("line {}", row.line)
                                                       : shortened(row.cells[name_field], peer_name_bytes)};
    peer.speed = TRY(speed_in(row));
    peer.up = TRY(rate_in(row, up_field));
    peer.down = TRY(rate_in(row, down_field));
    const bool is_reachable = TRY(flag_in(row, reachable_field));
    peer.may_aggregate = TRY(flag_in(row, trusted_field)) && is_reachable;
    // A peer that does not compute has no use for the result, unless the file says so.
    peer.receives = columns_[receives_field] ? TRY(flag_in(row, receives_field)) : peer.speed > 0;
    return peer;
  }

  Rows& rows_;
  std::array<std::optional<PeerColumn>, peer_fields> columns_;
  bool points_ = false;  // some number can only have a decimal point
  bool commas_ = false;
};

}  // namespace

Result<std::vector<Planned>> read_peers(const fs::path& file) {
  const auto rows = TRY(open_csv(file, {.header = true}));
  return PeerFile(*rows).read();
}

}  // namespace potluck
