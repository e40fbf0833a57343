// Whether an offer changes the tree, and how.
#pragma once

#include "ledger/jobs.h"
#include "tree/offer.h"

namespace potluck {

struct Grove {
  static constexpr std::uint64_t most_niches = 32'768;
  // By this share an expert's loss must be lower, so that chance and rounding swap nothing.
  static constexpr double least_gain = 0.002;

  BlobSource& blobs;
  BlobSource& held_out;
  std::optional<BlobHash> root;    // of a tree that stands on the present weights
  std::vector<SwapDetails> swaps;  // all in the ledger
  // Of the base with an expert's bytes, or with none.
  std::function<Result<double>(ByteView expert, std::string_view text)> loss_of;
};

struct Ruling {
  SwapJob job;
  std::string message;
};

// A refusal has Cause::input. The author may make offers of that kind, and a new niche's held-out text is yet to be
// stored.
Result<Ruling> judge_offer(const Grove& grove, const TreeOffer& offer, const VolunteerKey& author);

}  // namespace potluck
