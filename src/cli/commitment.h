// One campaign that `join` works for: its terms as the user has accepted them, and what has been done for it.
#pragma once

#include "base/files.h"
#include "cli/guest_options.h"
#include "client/link.h"
#include "client/local_data.h"
#include "client/worker_state.h"
#include "unit/cost.h"

namespace potluck {

// What `join` was told, for all of its campaigns and workers.
struct JoinChoices {
  GuestSettings settings;
  Home home;
  std::size_t links = 1;
  Precision precision = Precision::automatic;
  std::string out;
  bool no_releases = false;
  bool hub_only = false;
  bool yes = false;
  std::optional<int> outside;  // the socket to an outside engine
  DataFiles data;              // the volunteer's own

  bool takes_published(const Campaign& campaign) const;
};

struct Terms {
  Campaign campaign;
  Link link;
  MemoryPlan memory;
  std::optional<LocalData> local;
  bool peer_links = false;
};

// Any thread may use it.
class Commitment {
 public:
  // The choices must outlive it.
  Commitment(Link link, double weight, const JoinChoices& choices)
      : link_(std::move(link)), weight_(weight), choices_(choices) {}

  // Null until some are accepted.
  std::shared_ptr<const Terms> terms() const { return terms_.load(); }

  // Fetches the campaign, unless there are newer terms than `known`. It asks the user about a new or much dearer one,
  // and is over if they decline. If it is not `patient`, it fails while the hub is out of reach.
  Result<> renew(const std::shared_ptr<const Terms>& known, bool patient, const std::stop_token& stop);

  // Has one worker, once, run `ending`. It is over if that succeeds.
  Result<> conclude(const std::function<Result<>()>& ending);
  bool is_over() const { return over_.stop_requested(); }
  std::stop_token over() const { return over_.get_token(); }

  // Prints what was done, after these words.
  void thank(std::string_view opening) const;

  // Its own, or its hub's until that is known.
  std::string name() const;
  double weight() const { return weight_; }
  Earnings& earnings() { return earnings_; }
  const Earnings& earnings() const { return earnings_; }

 private:
  Result<> check_choices(const Manifest& manifest) const;
  bool offer_peer_links(const Link& link, const std::stop_token& stop) const;
  Result<std::optional<LocalData>> prepare_data(const Terms* known, const Campaign& campaign, const Link& link,
                                                const std::stop_token& stop) const;

  Link link_;
  double weight_;
  const JoinChoices& choices_;
  std::mutex mutex_;
  std::atomic<std::shared_ptr<const Terms>> terms_;
  std::optional<Cost> agreed_;
  bool peer_links_ = false;  // as the user was told
  std::stop_source over_;
  Earnings earnings_;
};

}  // namespace potluck
