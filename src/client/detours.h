// The ways around a link's own address: the mirrors and the bucket that its hub has named, with those that have lately
// failed; peers; and a hub that has taken its place. For any thread.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace potluck {

class PeerLinks;

class Detours {
 public:
  // In place of a mirror's address.
  static constexpr const char* bucket = "the hub's bucket";

  // True for one caller, when it is time to ask the hub again.
  bool take_turn_to_ask(Time now);
  // `hub` is the address that answered.
  void learn(std::vector<std::string> names, std::string hub, Time now);

  std::string hub() const;
  // Those that are not shunned, in the hub's order.
  std::vector<std::string> open(Time now) const;
  // It is shunned for longer each time, and longest if it `lied`.
  void note_failure(const std::string& name, std::string_view why, bool lied, Time now);
  void note_success(const std::string& name);

  // Null unless this process has peer links for the campaign.
  std::shared_ptr<PeerLinks> peers() const;
  void use_peers(std::weak_ptr<PeerLinks> peers);

  // The link that stands for this one.
  std::optional<std::string> moved() const;
  void move_to(std::string link);

 private:
  struct Shunned {
    Time until;
    Duration length{0};
  };

  mutable std::mutex mutex_;
  Time ask_at_ = Time::min();
  std::vector<std::string> names_;
  std::string hub_;
  std::weak_ptr<PeerLinks> peers_;
  std::optional<std::string> moved_;
  std::map<std::string, Shunned> shunned_;
};

}  // namespace potluck
