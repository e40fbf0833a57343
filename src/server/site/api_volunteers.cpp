// The leaderboard, each volunteer's page, and badges.
#include <ranges>

#include "base/csv_cell.h"
#include "base/text.h"
#include "base/wording.h"
#include "reader/words.h"
#include "server/site/handlers.h"
#include "server/site/site.h"
#include "server/site/views.h"

namespace potluck {
namespace {

constexpr std::size_t page_places = 50;
constexpr std::uint64_t shown_days = 28;

struct Team {
  std::string name;
  std::uint64_t members = 0;
  std::uint64_t tokens = 0;
  std::uint64_t recent = 0;

  void fields(auto& field) {
    field("name", name);
    field("members", members);
    field("tokens", tokens);
    field("recent", recent);
  }
};

Result<const Board*> board_of(Call& call) {
  auto& board = call.site.boards[call.tenant->campaign().id];
  TRY(board.refresh(*call.tenant, date_now() / day_seconds, clock_now()));
  return &board;
}

const Contributor& contributor_at(const Tenant& tenant, const Board::Place& place) {
  return tenant.hub().contributors().at(place.key);
}

Json place_view(const Tenant& tenant, const Board::Place& place) {
  const auto& contributor = contributor_at(tenant, place);
  return {{"key", place.key.hex()},
          {"name", contributor.name},
          {"team", contributor.team},
          {"rank", place.rank},
          {"tokens", place.tokens},
          {"recent", place.recent},
          {"machines", tenant.hub().roster().count_machines(place.key)}};
}

std::vector<Team> best_teams(const Tenant& tenant, const Board& board, bool recent) {
  std::map<std::string, Team> teams;
  for (const auto& place : board.by_total) {
    const auto& name = contributor_at(tenant, place).team;
    if (name.empty()) continue;
    // The spelling of its best member stands for all.
    auto& team = teams.try_emplace(folded(name), name).first->second;
    ++team.members;
    team.tokens += place.tokens;
    team.recent += place.recent;
  }
  std::vector<Team> best(std::min(teams.size(), page_places));
  const auto credit = recent ? &Team::recent : &Team::tokens;
  std::ranges::partial_sort_copy(std::views::values(teams), best, std::greater(), credit, credit);
  return best;
}

// Null for a key without credit.
Result<const Board::Place*> named_place(Call& call) {
  const auto* board = TRY(board_of(call));
  const auto& places = board->by_total;
  const auto found = std::ranges::find(places, VolunteerKey::parse(call.names.front()), &Board::Place::key);
  return found == places.end() ? nullptr : &*found;
}

HttpResponse badge(const Tenant& tenant, std::string_view label, std::string_view value) {
  const auto name = shortened(well_formed(label), 40);
  const auto width_of = [](std::string_view text) { return 7 * count_characters(text) + 14; };
  const auto [left, right] = std::pair(width_of(name), width_of(value));
  auto response = HttpResponse::typed(
      "image/svg+xml",
      format_text(
          R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="20" role="img" aria-label="{1}: {2}">)"
          R"(<rect width="{0}" height="20" rx="3" fill="#3b3531"/><rect x="{3}" width="{4}" height="20" rx="3" fill="#b8430f"/>)"
          R"(<g fill="#fff" text-anchor="middle" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">)"
          R"(<text x="{5}" y="14">{1}</text><text x="{6}" y="14">{2}</text></g></svg>)",
          left + right, escaped(name), escaped(value), left, right, left / 2, left + right / 2));
  if (tenant.is_listed()) response.headers["Cache-Control"] = "max-age=300";
  return response;
}

}  // namespace

Outcome get_volunteers(Call& call) {
  const auto& tenant = *call.tenant;
  const auto& board = *TRY(board_of(call));
  const bool recent = call.request.parameter("order") == "recent";
  const auto sought = folded(well_formed(trimmed(call.request.parameter("search").value_or(""))));
  const auto offset = call.count("offset", 0);
  auto places = Json::array();
  std::uint64_t count = 0;
  for (const auto& place : recent ? board.by_recent : board.by_total) {
    const auto& each = contributor_at(tenant, place);
    if (!sought.empty() && !folded(each.name).contains(sought) && !folded(each.team).contains(sought) &&
        !place.key.hex().starts_with(sought))
      continue;
    if (count++ >= offset && places.size() < page_places) places.push_back(place_view(tenant, place));
  }
  return json_response(
      {{"count", count}, {"volunteers", places}, {"teams", json_of(best_teams(tenant, board, recent))}});
}

Outcome get_volunteers_csv(Call& call) {
  if (!call.site.exports.take(call.visitor.address)) return too_many();
  // Without the mark, Excel would not read the names as UTF-8.
  std::string text = "\uFEFFrank,key,name,team,units,credit,recent_credit\n";
  for (const auto* board = TRY(board_of(call)); const auto& place : board->by_total) {
    const auto& each = contributor_at(*call.tenant, place);
    text += format_text("{},{},{},{},{},{},{}\n", place.rank, place.key.hex(), csv_cell(each.name), csv_cell(each.team),
                        each.units, place.tokens, place.recent);
  }
  auto response = HttpResponse::typed("text/csv; charset=utf-8", text);
  response.headers["Content-Disposition"] = "attachment; filename=\"volunteers.csv\"";
  return response;
}

Outcome get_volunteer(Call& call) {
  const auto* place = TRY(named_place(call));
  if (place == nullptr) return no_such("volunteer with credit in this campaign");
  auto& tenant = *call.tenant;
  auto days = Json::array();
  const auto today = date_now() / day_seconds;
  for (auto day = today + 1 - shown_days; day <= today; ++day) {
    const auto tokens = TRY(tenant.chronicler->reader().work_on(day, place->key));
    days.push_back({{"date", day * day_seconds}, {"tokens", tokens}});
  }
  const auto& contributor = contributor_at(tenant, *place);
  const auto& pledges = tenant.page.pledges();
  auto view = place_view(tenant, *place);
  view.update({{"units", contributor.units},
               {"first_round", contributor.first_round.value},
               {"gpu_hours", gpu_hours(tenant.campaign(), place->tokens)},
               {"pledged_hours", pledges.contains(place->key) ? pledges.at(place->key) : 0.0},
               {"withdrawn", tenant.hub().members().has_withdrawn(place->key)},
               {"days", days}});
  return json_response(view);
}

Outcome get_volunteer_badge(Call& call) {
  const auto* place = TRY(named_place(call));
  if (place == nullptr) return no_such("volunteer with credit in this campaign");
  const auto counted = call.tenant->campaign().manifest.counted();
  return badge(*call.tenant, title_of(*call.tenant),
               format_text("#{} · {}", place->rank, say_count(place->tokens, counted)));
}

Outcome get_campaign_badge(Call& call) {
  const auto status = call.tenant->hub().status();
  const auto progress = format_text("{:.0f}% · {}", std::floor(100 * progress_of(*call.tenant, status)),
                                    say_count(status.volunteers, "machine"));
  return badge(*call.tenant, title_of(*call.tenant), status.state == State::finished ? "finished" : progress);
}

}  // namespace potluck
