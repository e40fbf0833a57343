// Loss against the traffic ratio, as SVG: one panel for each direction. Colour is the steps, shape what is frozen, and
// a line joins the cells that differ only in `keep`.
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <ranges>
#include <set>

#include "base/text.h"
#include "base/wording.h"
#include "cli/sweep_report.h"

namespace potluck {
namespace {

// Okabe and Ito's, which stay apart under the common kinds of colour blindness. The faintest come last.
constexpr std::array<std::string_view, limits::sweep_values> colours{"#0072B2", "#D55E00", "#009E73", "#CC79A7",
                                                                     "#000000", "#E69F00", "#56B4E9", "#F0E442"};
constexpr std::string_view ink = "#333333";

// Regular polygons. `turn` is where the first corner points, in turns from straight up.
struct Outline {
  int corners = 0;
  double turn = 0;
  double radius = 0;
};
constexpr std::array<Outline, limits::sweep_values> outlines{
    {{16, 0, 4.5}, {4, 0.125, 5.5}, {3, 0, 6}, {4, 0, 6}, {3, 0.5, 6}, {3, 0.25, 6}, {3, 0.75, 6}, {5, 0, 5.5}}};

constexpr double plot_width = 960;
constexpr double panel_width = 410;
constexpr double left_margin = 76;
constexpr double panel_gap = 36;
constexpr double panel_top = 72;
constexpr double panel_bottom = 432;
constexpr double line_height = 22;

struct Point {
  double x = 0;
  double y = 0;
};

struct Axis {
  double low = 0;
  double high = 1;
  double from = 0;  // in pixels
  double to = 1;

  double at(double value) const { return from + (to - from) * (std::clamp(value, low, high) - low) / (high - low); }
};

std::string xml_escaped(std::string_view text) {
  const auto shown = printable(text);
  std::string safe;
  for (std::string_view rest = shown; !rest.empty();) {
    const auto c = take_character(rest);
    if (c == '<' || c == '>' || c == '&') {
      safe += format_text("&#{};", static_cast<int>(c));
    } else if (c != 0xFFFE && c != 0xFFFF) {  // XML has no way to spell these two
      safe += to_utf8(c);
    }
  }
  return safe;
}

// 1, 2 or 5 times a power of ten, for five to ten ticks.
double tick_step(double span) {
  const auto power = std::pow(10.0, std::floor(std::log10(span / 5)));
  if (span / power > 20) return 5 * power;
  return span / power > 10 ? 2 * power : power;
}

std::string say_power(double exponent, double times) {
  const auto value = times * std::pow(10.0, exponent);
  if (exponent < 0) return format_text("{:.1g}", value);
  return exponent < 6 ? say_count(std::llround(value)) : format_text("{}e{}", times, exponent);
}

class Plot {
 public:
  explicit Plot(const SweepReport& report) : report_(report), lean_(report.leanest()) {
    auto low = report.start_loss;
    double high = 0;
    for (const auto& result : report.results) {
      steps_.insert(result.cell.steps);
      keeps_.insert(result.cell.keep);
      frozen_.insert(result.cell.frozen);
      if (!result.loss) continue;
      lines_[{result.cell.steps, result.cell.frozen, result.cell.by}].push_back(&result);
      low = std::min(low, *result.loss);
      // One wild cell would flatten all the others.
      high = std::max(high, std::min(*result.loss, report.start_loss));
    }
    if (lean_ != nullptr) edge_ = report.start_loss - SweepReport::holding_share * (report.start_loss - low);
    high = std::max({high, low, edge_});
    const auto margin = std::max({0.06 * (high - low), 1e-3 * high, 1e-6});
    loss_ = {.low = low - margin, .high = high + margin, .from = panel_bottom, .to = panel_top};
  }

  std::string draw() && {
    const auto title = format_text("{}: loss against traffic", xml_escaped(report_.name));
    text({left_margin, 30}, title, R"(font-size="18" font-weight="bold")");
    text({left_margin, 52},
         format_text("Each cell trains {}, from a loss of {:.3f}. Lower and further right is better.", report_.length,
                     report_.start_loss));
    text({-(panel_top + panel_bottom) / 2, 20}, "Held-out loss",
         R"svg(transform="rotate(-90)" text-anchor="middle")svg");
    panel(left_margin, "up", &CellResult::up);
    panel(left_margin + panel_width + panel_gap, "down", &CellResult::down);
    legend();
    // The background is opaque, so that the plot reads on a dark page too.
    return format_text(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                       R"(role="img" font-family="sans-serif" font-size="13" fill="{2}">)"
                       "\n<title>{3}</title>\n"
                       R"(<rect width="{0}" height="{1}" rx="6" fill="#ffffff"/>)"
                       "\n{4}</svg>\n",
                       plot_width, pen_.y, ink, title, body_);
  }

 private:
  void text(Point at, std::string_view words, std::string_view style = "") {
    body_ += format_text("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", at.x, at.y, style, words);
  }

  void line(Point a, Point b, std::string_view colour, std::string_view dashes = "none") {
    body_ += format_text(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}" stroke-dasharray="{}"/>)"
                         "\n",
                         a.x, a.y, b.x, b.y, colour, dashes);
  }

  void marker(Point at, const GridCell& cell, std::string_view colour, std::string_view tip = "") {
    const auto& outline = outlines.at(std::distance(frozen_.begin(), frozen_.find(cell.frozen)));
    std::string corners;
    for (int i = 0; i < outline.corners; ++i) {
      const auto angle = 2 * std::numbers::pi * (outline.turn + static_cast<double>(i) / outline.corners);
      corners += format_text("{:.1f},{:.1f} ", at.x + outline.radius * std::sin(angle),
                             at.y - outline.radius * std::cos(angle));
    }
    body_ += format_text(R"(<polygon points="{}" fill="{}" stroke="{}" stroke-width="1.5">{}</polygon>)"
                         "\n",
                         corners, cell.by == FrozenBy::unit ? "#ffffff" : colour, colour,
                         tip.empty() ? "" : format_text("<title>{}</title>", tip));
  }

  void ring(Point at) {
    body_ += format_text(R"(<circle cx="{:.1f}" cy="{:.1f}" r="10" fill="none" stroke="{}" stroke-width="1.5"/>)"
                         "\n",
                         at.x, at.y, ink);
  }

  std::string_view colour_of(std::uint32_t steps) const {
    return colours.at(std::distance(steps_.begin(), steps_.find(steps)));
  }

  // In powers of ten, and the same for both panels.
  Axis ratio_axis(double left) const {
    std::set<double> powers;
    for (const auto* result : lines_ | std::views::values | std::views::join) {
      powers.insert({std::log10(report_.ratio(result->up)), std::log10(report_.ratio(result->down))});
    }
    if (powers.empty()) powers.insert(1);
    const auto span = *powers.rbegin() - *powers.begin();
    const auto margin = std::max(0.06 * span, (1 - span) / 2);
    return {.low = *powers.begin() - margin, .high = *powers.rbegin() + margin, .from = left, .to = left + panel_width};
  }

  void grid(const Axis& ratio) {
    const auto step = tick_step(loss_.high - loss_.low);
    const auto digits = std::max(0, -static_cast<int>(std::floor(std::log10(step) + 1e-9)));
    for (auto i = std::llround(std::ceil(loss_.low / step)); static_cast<double>(i) * step <= loss_.high; ++i) {
      const auto value = static_cast<double>(i) * step;
      line({ratio.from, loss_.at(value)}, {ratio.to, loss_.at(value)}, "#e4e4e4");
      if (ratio.from > left_margin) continue;
      text({ratio.from - 7, loss_.at(value) + 4}, format_text("{:.{}f}", value, digits), R"(text-anchor="end")");
    }
    const bool narrow = ratio.high - ratio.low < 2.2;
    for (auto power = static_cast<int>(std::floor(ratio.low)); power <= ratio.high; ++power) {
      for (const double times : {1, 2, 5}) {
        const auto value = power + std::log10(times);
        if (value < ratio.low || value > ratio.high) continue;
        const auto x = ratio.at(value);
        line({x, panel_top}, {x, panel_bottom}, times == 1 ? "#d0d0d0" : "#eeeeee");
        if (times == 1 || narrow) text({x, panel_bottom + 18}, say_power(power, times), R"(text-anchor="middle")");
      }
    }
    line({ratio.from, panel_top}, {ratio.from, panel_bottom}, ink);
    line({ratio.from, panel_bottom}, {ratio.to, panel_bottom}, ink);
  }

  void panel(double left, std::string_view direction, std::uint64_t CellResult::* bytes) {
    const auto ratio = ratio_axis(left);
    grid(ratio);
    text({left + panel_width / 2, panel_bottom + 40},
         format_text("Traffic ratio {} (payload bytes only, log scale)", direction), R"(text-anchor="middle")");
    const auto place = [&](const CellResult* result) {
      return Point{ratio.at(std::log10(report_.ratio(result->*bytes))), loss_.at(result->loss.value_or(0))};
    };
    for (const auto& results : lines_ | std::views::values) {
      const auto& cell = results.front()->cell;
      for (std::size_t i = 1; i < results.size(); ++i) {
        line(place(results[i - 1]), place(results[i]), colour_of(cell.steps),
             cell.by == FrozenBy::unit ? "2 3" : "none");
      }
    }
    for (const auto* result : lines_ | std::views::values | std::views::join) {
      marker(place(result), result->cell, colour_of(result->cell.steps),
             format_text("{}: loss {:.4f}, {}x less {}", result->cell.say(), result->loss.value_or(0),
                         say_ratio(report_.ratio(result->*bytes)), direction));
    }
    if (lean_ == nullptr) return;
    line({ratio.from, loss_.at(edge_)}, {ratio.to, loss_.at(edge_)}, ink, "8 4");
    ring(place(lean_));
  }

  void new_row() { pen_ = {left_margin, pen_.y + line_height}; }

  // Writes a label, and yields where its symbol goes.
  Point entry(std::string_view label) {
    const auto room = 48 + 7 * static_cast<double>(label.size());
    if (pen_.x + room > plot_width && pen_.x > left_margin) new_row();
    text({pen_.x + 28, pen_.y}, label);
    return {std::exchange(pen_.x, pen_.x + room) + 10, pen_.y - 4.5};
  }

  void note(std::string_view words) {
    text(pen_, words);
    new_row();
  }

  void legend() {
    for (const auto steps : steps_) {
      const auto at = entry(say_count(steps, "step"));
      body_ += format_text("<path d=\"M{:.1f} {:.1f}h20\" stroke=\"{}\" stroke-width=\"6\"/>\n", at.x - 10, at.y,
                           colour_of(steps));
    }
    new_row();
    std::set<std::pair<std::uint32_t, FrozenBy>> listed;
    for (const auto& result : report_.results) {
      const auto& cell = result.cell;
      if (!listed.emplace(cell.frozen, cell.by).second) continue;
      marker(entry(cell.frozen == 0 ? "nothing frozen" : "frozen " + cell.say_frozen()), cell, ink);
    }
    new_row();
    if (lean_ != nullptr) {
      const auto at = entry(format_text("{:.0f}% of the best gain", 100 * SweepReport::holding_share));
      line({at.x - 10, at.y}, {at.x + 10, at.y}, ink, "8 4");
      ring(entry("least traffic that keeps it: " + lean_->cell.say()));
      new_row();
    }
    notes();
  }

  void notes() {
    std::string keeps;
    for (const auto keep : keeps_ | std::views::reverse)
      keeps += (keeps.empty() ? "" : ", ") + GridCell{.keep = keep}.say_keep();
    note(format_text("Values kept of each 4,096, along each line from the left: {}.", keeps));
    std::uint64_t diverged = 0;
    std::uint64_t above = 0;
    for (const auto& result : report_.results) {
      diverged += result.loss ? 0 : 1;
      above += result.loss > loss_.high ? 1 : 0;
    }
    if (above > 0) note(format_text("On the top edge: {} that ended above the start.", say_count(above, "cell")));
    if (diverged > 0) note(format_text("Not drawn: {} that diverged.", say_count(diverged, "cell")));
  }

  const SweepReport& report_;
  const CellResult* lean_;
  std::set<std::uint32_t> steps_;
  std::set<std::uint32_t> keeps_;
  std::set<std::uint32_t> frozen_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, FrozenBy>, std::vector<const CellResult*>> lines_;
  double edge_ = 0;  // the highest loss that holds
  Axis loss_;
  Point pen_{left_margin, panel_bottom + 74};  // where the legend goes on
  std::string body_;
};

}  // namespace

std::string sweep_plot(const SweepReport& report) { return Plot(report).draw(); }

}  // namespace potluck
