// The owner's side of a promotion. The backbone is believed in nothing that its ledger does not show.
#pragma once

#include "backbone/records.h"
#include "client/remote.h"
#include "protocol/order.h"

namespace potluck {

struct Promotion {
  Offer offer;
  OwnerKey owner;  // whose signature it needs
  Entry head;      // of the backbone's ledger. All from the term's place to there is dropped.
  std::vector<Order> dropped_orders;
  bool drops_heal = false;
  bool drops_amendment = false;
};

// Fetches the backbone's offer, and checks it against its ledger.
Result<Promotion> plan_promotion(const Link& backbone, const std::stop_token& stop);

// Hands the backbone the signed term, and returns when it serves as the hub.
Result<> promote(const Link& backbone, const Entry& term, const std::stop_token& stop);

}  // namespace potluck
