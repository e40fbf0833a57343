#include "hub/nonces.h"

namespace potluck {
namespace {

constexpr Duration nonce_life = std::chrono::seconds(60);
constexpr std::size_t requests_per_nonce = 100'000;

}  // namespace

Nonces::Nonces(const BlobHash& seed, Time now) : seed_(seed) {
  rotate(now);
  rotate(now);
}

// A nonce is half of a hash, so it does not give the next one away.
void Nonces::rotate(Time now) {
  seed_ = hash_of(seed_.bytes);
  previous_ = std::exchange(current_, {.nonce = ByteReader(seed_.bytes).read<Nonce>()});
  rotated_ = now;
}

Nonces::Verdict Nonces::admit(const Nonce& nonce, const BlobHash& request, Time now) {
  if (now - rotated_ >= nonce_life || current_.seen.size() >= requests_per_nonce) rotate(now);
  for (auto* generation : {&current_, &previous_}) {
    if (generation->nonce != nonce) continue;
    if (generation->seen.contains(request)) return Verdict::replayed;
    if (generation->seen.size() >= 2 * requests_per_nonce) return Verdict::stale;
    generation->seen.insert(request);
    return Verdict::fresh;
  }
  return Verdict::stale;
}

}  // namespace potluck
