// Who has done how much, and what that earns them.
#include <ranges>

#include "hub/hub.h"

namespace potluck {

void Hub::add_credit(const Entry& entry, const RoundDetails& details) {
  for (const auto& [submission, merged] : std::views::zip(std::views::values(last_round_), details.merged)) {
    if (merged.scale == 0) continue;
    const auto key = submission.volunteer();
    auto& contributor = contributors_[key];
    contributor.key = key;
    if (auto name = roster_.name_of(key); !name.empty()) contributor.name = std::move(name);
    if (auto team = roster_.team_of(key); !team.empty()) contributor.team = std::move(team);
    if (contributor.units++ == 0) contributor.first_round = entry.round;
    contributor.tokens += tokens_of(campaign_.manifest, submission.unit());
  }
}

void Hub::erase_name(const VolunteerKey& key) {
  roster_.erase_name(key);
  auto& contributor = contributors_[key];
  contributor.name = contributor.team = "";
}

std::uint64_t Hub::count_contributors() const {
  return std::ranges::count_if(
      contributors_, [this](const auto& each) { return each.second.units > 0 && !members().is_banned(each.first); });
}

std::uint64_t Hub::count_credit() const {
  std::uint64_t tokens = 0;
  for (const auto& [key, contributor] : contributors_) tokens += members().is_banned(key) ? 0 : contributor.tokens;
  return tokens;
}

CreditTable Hub::credit(std::optional<VolunteerKey> key) const {
  CreditTable table{.entries = chain_.length()};
  const auto [begin, end] =
      key ? contributors_.equal_range(*key) : std::pair(contributors_.begin(), contributors_.end());
  for (const auto& [each, contributor] : std::ranges::subrange(begin, end)) {
    if (contributor.units > 0 && !members().is_banned(each)) table.contributors.push_back(contributor);
  }
  return table;
}

bool Hub::has_earned_releases(const VolunteerKey& key) const {
  const auto& policy = campaign_.manifest.releases;
  if (!policy.is_restricted() || members().moderates(key)) return true;
  const auto found = contributors_.find(key);
  return found != contributors_.end() && found->second.tokens >= policy.credit && !members().is_banned(key);
}

// Nobody can do a unit without them.
bool Hub::may_have_weights(const VolunteerKey& key) const {
  return has_earned_releases(key) || members().is_trusted(key) ||
         (roster_.came_to_work(key) && !members().refusal_of(key));
}

}  // namespace potluck
