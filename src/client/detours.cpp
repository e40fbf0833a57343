#include "client/detours.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"

namespace potluck {
namespace {

constexpr Duration asking_again_time = std::chrono::seconds(10);
constexpr Duration asking_time = std::chrono::minutes(30);
constexpr Duration first_shun = std::chrono::seconds(30);
constexpr Duration longest_shun = std::chrono::hours(1);

}  // namespace

bool Detours::take_turn_to_ask(Time now) {
  const std::scoped_lock lock(mutex_);
  if (now < ask_at_) return false;
  ask_at_ = now + asking_again_time;
  return true;
}

void Detours::learn(std::vector<std::string> names, std::string hub, Time now) {
  const std::scoped_lock lock(mutex_);
  names_ = std::move(names);
  hub_ = std::move(hub);
  ask_at_ = now + asking_time;
  std::erase_if(shunned_, [this](const auto& each) { return !std::ranges::contains(names_, each.first); });
}

std::string Detours::hub() const {
  const std::scoped_lock lock(mutex_);
  return hub_;
}

std::vector<std::string> Detours::open(Time now) const {
  const std::scoped_lock lock(mutex_);
  auto names = names_;
  std::erase_if(names,
                [&](const std::string& name) { return shunned_.contains(name) && now < shunned_.at(name).until; });
  return names;
}

void Detours::note_failure(const std::string& name, std::string_view why, bool lied, Time now) {
  const std::scoped_lock lock(mutex_);
  auto& [until, length] = shunned_[name];
  length = lied ? longest_shun : std::clamp(4 * length, first_shun, longest_shun);
  until = now + length;
  log_warning(
      printable(format_text("going around {} for {}: {}", shortened(name, 200), say_seconds(seconds_of(length)), why)));
}

void Detours::note_success(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  shunned_.erase(name);
}

std::shared_ptr<PeerLinks> Detours::peers() const {
  const std::scoped_lock lock(mutex_);
  return peers_.lock();
}

void Detours::use_peers(std::weak_ptr<PeerLinks> peers) {
  const std::scoped_lock lock(mutex_);
  peers_ = std::move(peers);
}

std::optional<std::string> Detours::moved() const {
  const std::scoped_lock lock(mutex_);
  return moved_;
}

void Detours::move_to(std::string link) {
  const std::scoped_lock lock(mutex_);
  moved_ = std::move(link);
  names_.clear();
  ask_at_ = Time::min();
}

}  // namespace potluck
