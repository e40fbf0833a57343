#include "privacy/accountant.h"

#include <cmath>
#include <ranges>

namespace potluck {
namespace {

// Of the Gaussian, in deviations. What lies beyond is under 1e-31 of the integral.
constexpr double reach_deviations = 12;

// A round that must begin again spends the budget too, so one in this many may.
constexpr std::uint64_t rounds_per_spare = 50;

std::vector<double> orders() {
  std::vector<double> all;
  for (int tenths = 11; tenths < 110; ++tenths) all.push_back(tenths / 10.0);
  for (int order = 11; order < 64; ++order) all.push_back(order);
  all.insert(all.end(), {128, 256, 512, 1024});
  return all;
}

double log_sum(double a, double b) { return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b))); }

// log E[(1 - q + q exp((2z - 1) / 2σ²))^α] / (α - 1), for z from N(0, σ²). On so smooth an integrand the trapezoid
// rule is exact to rounding, at whole and fractional orders alike.
double divergence(double order, double sampling, double noise) {
  const auto variance = noise * noise;
  const auto spacing = std::min(noise, variance) / 3;
  const auto points = static_cast<int>((order + 2 * reach_deviations * noise) / spacing);
  double moment = -1e300;
  double mass = 0;
  for (int i = 0; i <= points; ++i) {
    const auto z = i * spacing - reach_deviations * noise;
    const auto density = -z * z / (2 * variance);
    const auto ratio = log_sum(std::log1p(-sampling), std::log(sampling) + (2 * z - 1) / (2 * variance));
    moment = log_sum(moment, density + order * ratio);
    mass += std::exp(density);
  }
  // Never less than its rounding error, which a long campaign would multiply.
  return (std::max(moment - std::log(mass), 0.0) + 1e-13) / (order - 1);
}

}  // namespace

Accountant::Accountant(const PrivacyPolicy& policy) : policy_(policy) {
  for (const auto order : orders()) divergences_.emplace_back(order, divergence(order, policy.sampling, policy.noise));
}

double Accountant::epsilon_after(std::uint64_t attempts) const {
  if (attempts == 0) return 0;
  double least = HUGE_VAL;
  for (const auto& [order, each] : divergences_) {
    least = std::min(least, static_cast<double>(attempts) * each + std::log1p(-1 / order) -
                                std::log(policy_.delta * order) / (order - 1));
  }
  return std::max(least, 0.0);
}

std::uint64_t Accountant::most_attempts() const {
  const auto counts = std::views::iota(std::uint64_t{1}, limits::rounds + 1);
  const auto fits = [this](std::uint64_t attempts) { return epsilon_after(attempts) <= policy_.epsilon; };
  return static_cast<std::uint64_t>(std::ranges::partition_point(counts, fits) - counts.begin());
}

Result<> fit_privacy(CampaignFile& file) {
  auto& policy = file.privacy.policy;
  if (!policy.is_differential()) return {};
  if (file.settings.contains("privacy.noise")) {
    const Accountant accountant(policy);
    const auto most = accountant.most_attempts();
    if (!file.settings.contains("goal.rounds")) file.goal.rounds = most;
    if (most > 0) return {};
    return file.blame("privacy.noise", format_text("one round would spend an epsilon of {:.3g}. Raise `noise`, or "
                                                   "leave it out.",
                                                   accountant.epsilon_after(1)));
  }
  const auto rounds = file.goal.rounds.value_or(1);
  const auto too_little = [&](int thousandths) {
    policy.noise = thousandths / 1000.0;
    return Accountant(policy).epsilon_after(rounds + rounds / rounds_per_spare + 1) > policy.epsilon;
  };
  constexpr auto range = PrivacyPolicy::noise_range;
  const auto choices = std::views::iota(static_cast<int>(1000 * range.low), static_cast<int>(1000 * range.high));
  const auto least = std::ranges::partition_point(choices, too_little);
  if (least == choices.end()) {
    return file.blame("privacy.epsilon", "no noise keeps to so small a budget. Raise `epsilon`, or lower `rounds`.");
  }
  policy.noise = *least / 1000.0;
  return {};
}

}  // namespace potluck
