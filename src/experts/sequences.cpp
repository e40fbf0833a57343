#include "experts/sequences.h"

#include <ranges>

#include "experts/host_memory.h"

namespace potluck {

std::uint64_t Sequences::bytes() const {
  std::uint64_t total = 0;
  for (const auto& kept : std::views::values(kept_)) total += kept.bytes;
  return total;
}

Sequences::Name Sequences::least_needed(const Name& but) const {
  std::map<VolunteerKey, std::uint64_t> held;
  for (const auto& [name, kept] : kept_) held[name.first] += std::max(kept.bytes, room_bytes_ / most_kept);
  const auto need = [&](const auto& each) {
    return std::tuple(each.first == but, UINT64_MAX - held[each.first.first], each.second.used);
  };
  return std::ranges::min_element(kept_, {}, need)->first;
}

Result<> Sequences::advance(const VolunteerKey& caller, const BlockCall& call, BlockTask& task) {
  const Name name{caller, call.sequence.value_or(0)};
  const auto found = kept_.find(name);
  ++calls_;
  if (call.seen == 0) {
    if (found != kept_.end()) task.ended.push_back(found->second.number);
    kept_[name] = {.number = calls_,
                   .span = call.span,
                   .adapting = call.adapting,
                   .bytes = sizeof(float) * split_.count_values(call.adapting)};
  } else if (found == kept_.end() || found->second.tokens != call.seen || found->second.span != call.span) {
    return fail(Cause::missing, "it no longer has that sequence");
  }
  auto& kept = kept_[name];
  kept.tokens += call.tokens;
  kept.bytes += kept_token_bytes(split_) * call.tokens * call.span.count();
  kept.used = calls_;
  task.sequence = kept.number;
  task.seen = call.seen;
  task.adapting = kept.adapting;
  while (kept_.size() > 1 && (kept_.size() > most_kept || bytes() > room_bytes_))
    task.ended.push_back(kept_.extract(least_needed(name)).mapped().number);
  return {};
}

}  // namespace potluck
