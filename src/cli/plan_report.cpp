#include "cli/plan_report.h"

#include <cmath>

#include "base/text.h"
#include "base/wording.h"
#include "cli/output.h"

namespace potluck {
namespace {

constexpr std::size_t most_listed_peers = 40;
constexpr std::size_t listed_busiest = 10;
constexpr std::size_t most_named_peers = 3;
constexpr std::size_t shown_name_bytes = 32;
constexpr double as_busy = 0.995;  // as the busiest
constexpr auto kind_words =
    std::to_array<std::string_view>({"A parameter server", "All-reduce", "BytePS", "A mixture"});
constexpr auto scheme_words = std::to_array<std::string_view>({"adaptive", "all-reduce", "one server"});

using PeerIndexes = std::vector<std::size_t>;

// Plans differ by less than `say_seconds` shows.
std::string say_time(double seconds) {
  if (seconds >= 999.5) return say_seconds(seconds);
  return seconds < 0.9995 ? format_text("{:.3g} ms", 1000 * seconds) : format_text("{:.3g} s", seconds);
}

std::string say_size(double bytes) { return say_bytes(rounded_count(bytes)); }

std::string say_slices(const PlanReview::Peer& peer) {
  if (peer.end == peer.first) return "-";
  return peer.end == peer.first + 1 ? std::to_string(peer.end) : format_text("{}-{}", peer.first + 1, peer.end);
}

class PlanPrinter {
 public:
  PlanPrinter(const Averaging& averaging, const PlanReview& review) : averaging_(averaging), review_(review) {}

  void print_summary() const {
    const auto aggregators = those([](const auto& peer) { return peer.end > peer.first; }).size();
    const auto senders = computing(Computing::yes).size();
    const auto& groups = review_.plan.groups;
    print_line(format_text("{}{}: of {}, {} {} and {} {}", kind_words.at(static_cast<std::size_t>(review_.kind)),
                           groups.size() > 1 ? " in groups" : "", say_count(review_.peers.size(), "peer"),
                           say_count(senders), senders == 1 ? "computes" : "compute", say_count(aggregators),
                           aggregators == 1 ? "aggregates" : "aggregate"));
    print_row("vector",
              format_text("{}; a contribution has {}, and the result {}", say_count(averaging_.slices, "slice"),
                          say_size(averaging_.contribution_bytes), say_size(averaging_.result_bytes)));
    print_row("hops", say_hops());
    const auto sliced = say_time(review_.averaging_seconds);
    const auto ideal = say_time(review_.plan.seconds);
    print_row("averaging", sliced == ideal ? sliced : format_text("{}, or {} with finer slices", sliced, ideal));
    if (averaging_.samples > 0) {
      print_row("computing",
                format_text("{} for {}, while the last round is averaged", say_time(review_.computing_seconds),
                            say_count(static_cast<std::uint64_t>(std::ceil(averaging_.samples)), "sample")));
    }
    print_limit();
    print_idle();
  }

  void print_other(const PlanReview& other) const {
    const double round = review_.round_seconds();
    auto text = say_time(other.round_seconds()) + (averaging_.samples > 0 ? " a round" : "");
    if (round > 0) text += format_text(", {:.2f} times as long", other.round_seconds() / round);
    print_row(scheme_words.at(static_cast<std::size_t>(other.scheme)), text);
  }

  void print_peers(bool everyone) const {
    auto listed = those([](const auto&) { return true; });
    print_line("");
    if (!everyone && listed.size() > most_listed_peers) {
      std::ranges::stable_sort(listed, std::greater(), [&](std::size_t i) { return review_.peers[i].seconds; });
      listed.resize(listed_busiest);
      print_line(format_text("The {} busiest. --all lists every peer.", listed_busiest));
    }
    using Cells = std::array<std::string, 7>;
    std::vector<Cells> table{{"peer", "computes", "group", "aggregates", "sends", "takes in", "busy"}};
    for (const auto i : listed) {
      const auto& peer = review_.peers[i];
      table.push_back({name(i), peer.computing == Computing::yes ? "yes" : "no",
                       peer.group ? std::to_string(*peer.group + 1) : "-", say_slices(peer), say_size(peer.bytes.up),
                       say_size(peer.bytes.down), say_time(peer.seconds)});
    }
    std::array<std::size_t, Cells().size()> widths{};
    for (const auto& row : table) {
      for (std::size_t c = 0; c < row.size(); ++c) widths.at(c) = std::max(widths.at(c), count_characters(row.at(c)));
    }
    for (const auto& row : table) {
      std::string line;
      for (std::size_t c = 0; c < row.size(); ++c) {
        if (table[0].at(c) == "group" && review_.hops == 1) continue;
        line += c == 0 ? format_text("  {:<{}}", row[0], widths[0]) : format_text("  {:>{}}", row.at(c), widths.at(c));
      }
      print_line(line);
    }
  }

 private:
  PeerIndexes those(const auto& wanted) const {
    PeerIndexes places;
    for (std::size_t i = 0; i < review_.peers.size(); ++i) {
      if (wanted(review_.peers[i])) places.push_back(i);
    }
    return places;
  }

  PeerIndexes computing(Computing which) const {
    return those([&](const auto& peer) { return peer.computing == which; });
  }

  std::string name(std::size_t i) const {
    const auto& given = averaging_.peers[i].name;
    return given.empty() ? format_text("peer {}", i + 1) : shortened(printable(given), shown_name_bytes);
  }

  // "a, b, c and 5 more"
  std::string names(const PeerIndexes& places) const {
    std::string list;
    const auto named = std::min(places.size(), most_named_peers);
    for (std::size_t i = 0; i < named; ++i) {
      if (i > 0) list += i + 1 == places.size() ? " and " : ", ";
      list += name(places[i]);
    }
    return named == places.size() ? list : format_text("{} and {} more", list, say_count(places.size() - named));
  }

  std::string say_hops() const {
    if (review_.hops == 1) return "1";
    const auto size = [](const Plan::Group& group) { return group.senders.size(); };
    const auto& groups = review_.plan.groups;
    const auto [least, most] = std::ranges::minmax_element(groups, {}, size);
    return format_text("{}, from {} of {}{} senders", review_.hops, say_count(groups.size(), "group"),
                       size(*least) == size(*most) ? "" : say_count(size(*least)) + " to ", say_count(size(*most)));
  }

  void print_limit() const {
    if (review_.computing_seconds >= review_.averaging_seconds) {
      return print_row("limit", averaging_.samples > 0 ? "the speed of those who compute" : "none: nothing is sent");
    }
    const double busy = as_busy * review_.averaging_seconds;
    std::array<PeerIndexes, 3> full;  // up, down, both
    for (std::size_t i = 0; i < review_.peers.size(); ++i) {
      const bool up = review_.peers[i].bytes.up / averaging_.peers[i].up >= busy;
      const bool down = review_.peers[i].bytes.down / averaging_.peers[i].down >= busy;
      if (up || down) full.at((up ? 1 : 0) + (down ? 2 : 0) - 1).push_back(i);
    }
    constexpr auto links = std::to_array<std::string_view>({"uplink", "downlink", "link"});
    std::string_view label = "limit";
    for (std::size_t way = 0; way < full.size(); ++way) {
      const auto& places = full.at(way);
      if (places.empty()) continue;
      const auto holds = [&](std::size_t i) { return review_.peers[i].end > review_.peers[i].first; };
      print_row(std::exchange(label, ""),
                format_text("the {}{} of {}{}", links.at(way), places.size() > 1 ? "s" : "", names(places),
                            std::ranges::any_of(places, holds) ? "" : ", even with nothing to aggregate"));
    }
  }

  void print_idle() const {
    std::string_view label = "not sending";
    const auto print = [&](Computing which, std::string_view why) {
      const auto places = computing(which);
      if (!places.empty()) print_row(std::exchange(label, ""), format_text("{}: {}", names(places), why));
    };
    print(Computing::cannot, "cannot compute");
    print(Computing::slow_uplink, "one upload would take longer than a round");
    print(Computing::no_room, "one more contribution would lengthen the round");
  }

  const Averaging& averaging_;
  const PlanReview& review_;
};

}  // namespace

void print_plan(const Averaging& averaging, const PlanReview& review, std::span<const PlanReview> others,
                bool everyone) {
  const PlanPrinter report(averaging, review);
  report.print_summary();
  for (const auto& other : others) report.print_other(other);
  report.print_peers(everyone);
}

}  // namespace potluck
