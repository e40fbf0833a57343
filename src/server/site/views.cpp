#include "server/site/views.h"

#include <ranges>

#include "base/json.h"
#include "base/text.h"
#include "hub/forecast.h"
#include "unit/cost.h"

namespace potluck {
namespace {

constexpr std::size_t shown_classes = 20;

// For the estimate of energy: a core does 60 GFLOP/s on 20 W, and a GPU 10 TFLOP/s on 250 W.
constexpr double cpu_flops_per_joule = core_flops / 20;
constexpr double gpu_flops_per_joule = gpu_hour_flops / 3600 / 250;

std::uint64_t goal_tokens(const Manifest& manifest) {
  return manifest.goal.tokens.value_or(manifest.goal.rounds * manifest.tokens_per_round());
}

Json model_view(const Campaign& campaign) {
  const auto& [graph, base] = std::tie(campaign.graph, campaign.manifest.base);
  return {{"family", json_of(graph.model.family)},
          {"task", json_of(graph.model.task)},
          {"parameters", graph.size()},
          {"trained", graph.size(TensorKind::trained)},
          {"base", base ? Json(printable(base->name)) : Json()},
          {"base_licence", base ? printable(base->licence) : ""}};
}

Json data_view(const DataSpec& data) {
  const auto& classes = data.encoding.classes;
  auto shown = Json::array();
  for (const auto& name : std::views::take(classes, shown_classes))
    shown.push_back(shortened(printable(name), limits::name_bytes));
  return {{"kind", json_of(data.encoding.kind)}, {"counted", counted_as(data.encoding.kind)},
          {"source", json_of(data.source)},      {"tokens", data.train_tokens()},
          {"held_out", data.holdout_tokens()},   {"bytes", data.train_bytes()},
          {"shards", data.train.size()},         {"classes", shown},
          {"class_count", classes.size()}};
}

Json needs_view(const Campaign& campaign) {
  const auto cost = cost_of(campaign);
  const auto forecast = forecast_of(campaign, campaign.manifest.training.units_per_round);
  return {{"memory", cost.volunteer_memory},
          {"disk", cost.volunteer_disk},
          {"first_download", joining_of(campaign, forecast, 1).data_bytes + cost.weights},
          {"upload_rate", forecast.volunteer.up},
          {"download_rate", forecast.volunteer.down},
          {"hub_memory", hosting_memory(campaign)},
          {"hub_disk", cost.hub_disk},
          {"volunteers", campaign.manifest.training.units_per_round},
          {"seconds", forecast.rounds * forecast.round_seconds}};
}

Json totals_view(const Campaign& campaign, const Totals& totals) {
  const auto flops = flops_per_token(campaign);
  const auto joules = flops * (static_cast<double>(totals.gpu_tokens) / gpu_flops_per_joule +
                               static_cast<double>(totals.tokens - totals.gpu_tokens) / cpu_flops_per_joule);
  return {{"sent_bytes", totals.sent_bytes},
          {"plain_bytes", totals.batches * static_cast<double>(sizeof(float) * campaign.graph.size())},
          {"watt_hours", joules / 3600},
          {"started", totals.started}};
}

}  // namespace

std::string title_of(const Tenant& tenant) {
  const auto& title = tenant.page.story().title;
  return title.empty() ? printable(tenant.campaign().manifest.name) : title;
}

double progress_of(const Tenant& tenant, const Status& status) {
  // A goal of loss or accuracy may be met early.
  if (status.state == State::finished && !tenant.hub().members().wants_end()) return 1;
  const auto share = [](std::uint64_t done, std::uint64_t all) {
    return std::min(static_cast<double>(done) / static_cast<double>(all), 1.0);
  };
  return status.goal_tokens ? share(status.tokens, *status.goal_tokens) : share(status.round.value, status.goal_rounds);
}

double gpu_hours(const Campaign& campaign, std::uint64_t tokens) {
  return static_cast<double>(tokens) * flops_per_token(campaign) / gpu_hour_flops;
}

std::uint64_t hosting_memory(const Campaign& campaign) {
  const auto cost = cost_of(campaign);
  return cost.hub_memory + cost.evaluator_memory + (campaign.manifest.audits() ? cost.volunteer_memory : 0);
}

Json about_view(const Campaign& campaign) {
  const auto& manifest = campaign.manifest;
  const auto& recipe = manifest.training;
  auto goal = json_of(manifest.goal);
  goal["gpu_hours"] = gpu_hours(campaign, goal_tokens(manifest));
  return {{"name", printable(manifest.name)},
          {"licence", printable(manifest.licence)},
          {"model", model_view(campaign)},
          {"data", data_view(manifest.data)},
          {"needs", needs_view(campaign)},
          {"goal", goal},
          {"recipe",
           {{"learning_rate", recipe.optimizer.learning_rate},
            {"batch", recipe.batch},
            {"traffic", json_of(recipe.traffic)}}},
          {"admission", json_of(manifest.trust.admission)},
          {"visibility", json_of(manifest.trust.visibility)},
          {"audited", manifest.audits()},
          {"privacy",
           {{"secure_sum", manifest.has_secure_sum()},
            {"threshold", manifest.privacy.threshold},
            {"epsilon", manifest.privacy.epsilon}}},
          {"pledged_hours", manifest.policy.pledged_hours},
          {"releases", json_of(manifest.releases)}};
}

Json live_view(const Tenant& tenant) {
  const auto& hub = tenant.hub();
  const auto status = hub.status();
  const auto& totals = tenant.chronicler->totals();
  std::optional<double> speed;
  std::optional<double> seconds_left;
  if (status.state == State::running && status.volunteers > 0 && status.round_seconds > 0) {
    const auto seconds = status.round_seconds.value_or(1);
    speed = static_cast<double>(totals.last_tokens) / seconds;
    seconds_left = seconds * static_cast<double>(status.goal_rounds - std::min(status.goal_rounds, status.round.value));
  }
  return {{"state", json_of(status.state)},
          {"message", json_of(status.message)},
          {"paused_by_owner", hub.members().wants_pause()},
          {"approval", json_of(tenant.tenancy.approval)},
          {"round", status.round.value},
          {"goal_rounds", status.goal_rounds},
          {"tokens", status.tokens},
          {"progress", progress_of(tenant, status)},
          {"seconds_left", json_of(seconds_left)},
          {"tokens_per_second", json_of(speed)},
          {"machines", status.volunteers},
          {"gpus", status.gpus},
          {"contributors", hub.count_contributors()},
          {"loss", json_of(status.loss)},
          {"accuracy", json_of(status.accuracy)},
          {"pledged_hours", tenant.page.pledged()},
          {"delivered_hours", gpu_hours(tenant.campaign(), hub.count_credit())},
          {"audits_passed", status.trust.passed},
          {"audits_failed", status.trust.failed},
          {"releases", hub.chain().release().number},
          {"swaps", hub.chain().tree() ? hub.chain().swap().number() : 0},
          {"totals", totals_view(tenant.campaign(), totals)},
          {"entries", totals.entries},
          {"evaluations", totals.evaluations},
          {"edition", tenant.page.edition()},
          {"term", hub.chain().scope().term.value},
          {"revision", tenant.campaign().revision.number}};
}

Json card_view(const Tenant& tenant) {
  const auto& campaign = tenant.campaign();
  return {{"id", campaign.id.hex()},
          {"title", title_of(tenant)},
          {"summary", tenant.page.story().summary},
          {"picture", json_of(tenant.page.picture_hash())},
          {"listed", tenant.is_listed()},
          {"model", model_view(campaign)},
          {"data", data_view(campaign.manifest.data)},
          {"live", live_view(tenant)}};
}

}  // namespace potluck
