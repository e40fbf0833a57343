// Giving a hub orders.
#pragma once

#include "client/remote.h"
#include "protocol/order.h"

namespace potluck {

// Returns once the order is in the ledger, with its envelope's hash. `pgp_keys` go with `bind` and `certify`.
Result<BlobHash> send_order(Remote& remote, const SecretKey& key, Order order, ByteView pgp_keys = {});

// An invitation as people pass it on.
std::string invitation_text(const KeySeed& seed);
Result<SecretKey> parse_invitation(std::string_view text);

Result<> accept_invitation(Remote& remote, const SecretKey& invitation, const SecretKey& key);

}  // namespace potluck
