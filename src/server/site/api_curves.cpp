// A campaign's curves: for the charts, and as files.
#include "server/site/handlers.h"
#include "server/site/parts.h"
#include "server/site/site.h"
#include "server/site/tensorboard.h"
#include "server/site/views.h"

namespace potluck {
namespace {

constexpr std::uint64_t drawn_points = 300;
constexpr std::uint64_t exported_points = 200'000;

// Four digits are more than a chart shows, and a third of the bytes.
Json rounded(std::optional<double> value) {
  return value ? Json(std::strtod(format_text("{:.4g}", *value).c_str(), nullptr)) : Json();
}

// Over a second at least, as rounds are dated in batches. `before` moves on with each stretch.
std::optional<double> speed_since(RoundPoint& before, const RoundPoint& after) {
  if (before.date != 0 && std::abs(after.date - before.date) < 1) return std::nullopt;
  const auto start = std::exchange(before, after);
  if (start.date == 0 || after.date < start.date) return std::nullopt;
  return static_cast<double>(after.tokens - start.tokens) / (after.date - start.date);
}

struct Curves {
  std::vector<RoundPoint> rounds;
  std::vector<EvaluationPoint> evaluations;
};

std::string csv_of(const Curves& curves) {
  std::map<std::uint64_t, std::pair<const RoundPoint*, const EvaluationPoint*>> rows;
  for (const auto& each : curves.rounds) rows[each.round].first = &each;
  for (const auto& each : curves.evaluations) rows[each.round].second = &each;
  const auto cell = [](std::optional<double> value) { return value ? format_text("{}", *value) : ""; };
  std::string text = "round,date,tokens,volunteers,training_loss,loss,accuracy\n";
  for (const auto& [round, row] : rows) {
    const auto [point, evaluation] = row;
    const std::chrono::sys_seconds date{
        std::chrono::seconds(std::llround(point != nullptr ? point->date : evaluation->date))};
    text += format_text("{},{},", round, date.time_since_epoch().count() == 0 ? "" : format_text("{:%FT%TZ}", date));
    text += point == nullptr ? ",,,"
                             : format_text("{},{},{},", point->tokens, point->volunteers, cell(point->training_loss));
    text += evaluation == nullptr ? ",\n" : format_text("{},{}\n", cell(evaluation->loss), cell(evaluation->accuracy));
  }
  return text;
}

std::string events_of(const Curves& curves) {
  EventFile file(static_cast<double>(date_now()));
  for (const auto& each : curves.rounds) {
    if (each.training_loss) file.add("loss/training", each.round, each.date, *each.training_loss);
    file.add("volunteers", each.round, each.date, static_cast<double>(each.volunteers));
  }
  for (const auto& each : curves.evaluations) {
    if (each.loss) file.add("loss/held_out", each.round, each.date, *each.loss);
    if (each.accuracy) file.add("accuracy/held_out", each.round, each.date, *each.accuracy);
  }
  return std::string(text_of(file.bytes));
}

Outcome export_curves(Call& call, std::string_view type, std::string_view ending, std::string (*print)(const Curves&)) {
  if (!call.site.exports.take(call.visitor.address)) return too_many();
  return call.offload(call.site.reading, [=, folder = call.tenant->shell->folder()](const std::stop_token&) -> Outcome {
    auto chronicle = TRY(Chronicle::open(folder->chronicle_path(), Database::Mode::read));
    Curves curves{.rounds = TRY(chronicle.rounds(exported_points))};
    curves.evaluations = TRY(chronicle.evaluations(exported_points));
    auto response = HttpResponse::typed(type, print(curves));
    response.headers["Content-Disposition"] =
        format_text("attachment; filename=\"potluck-{}.{}\"", folder->campaign.id.brief(), ending);
    return response;
  });
}

}  // namespace

Result<HttpResponse> curves_response(Chronicle& chronicle) {
  const auto none = Json::array();
  Json training{{"round", none}, {"loss", none}, {"volunteers", none}, {"tokens_per_second", none}};
  RoundPoint before;
  for (const auto points = TRY(chronicle.rounds(drawn_points)); const auto& each : points) {
    training["round"].push_back(each.round);
    training["loss"].push_back(rounded(each.training_loss));
    training["volunteers"].push_back(each.volunteers);
    training["tokens_per_second"].push_back(rounded(speed_since(before, each)));
  }
  Json held_out{{"round", none}, {"loss", none}, {"accuracy", none}};
  for (const auto points = TRY(chronicle.evaluations(drawn_points)); const auto& each : points) {
    held_out["round"].push_back(each.round);
    held_out["loss"].push_back(rounded(each.loss));
    held_out["accuracy"].push_back(rounded(each.accuracy));
  }
  return json_response({{"training", training}, {"held_out", held_out}});
}

Outcome get_curves(Call& call) { return curves_response(call.tenant->chronicler->reader()); }

Outcome get_curves_csv(Call& call) { return export_curves(call, "text/csv; charset=utf-8", "csv", csv_of); }

// TensorBoard takes any file with `tfevents` in its name.
Outcome get_tensorboard(Call& call) { return export_curves(call, "application/octet-stream", "tfevents", events_of); }

}  // namespace potluck
