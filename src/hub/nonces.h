// Makes each signed request good only once, in bounded memory and with no clock on the volunteer's side.
#pragma once

#include <set>

#include "base/clock.h"
#include "protocol/messages.h"

namespace potluck {

class Nonces {
 public:
  enum class Verdict { fresh, stale, replayed };

  // `seed` is unpredictable, and new at each start.
  Nonces(const BlobHash& seed, Time now);

  const Nonce& current() const { return current_.nonce; }

  // Remembers a request that is fresh.
  Verdict admit(const Nonce& nonce, const BlobHash& request, Time now);

 private:
  struct Generation {
    Nonce nonce;
    std::set<BlobHash> seen;
  };

  void rotate(Time now);

  BlobHash seed_;
  Time rotated_;
  Generation current_;
  Generation previous_;
};

}  // namespace potluck
