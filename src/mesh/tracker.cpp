#include "mesh/tracker.h"

#include <algorithm>

namespace potluck {
namespace {

constexpr std::size_t most_pieces = 1 << 16;
constexpr std::size_t most_holders = 32;
constexpr std::size_t most_giving = 4;
constexpr std::size_t most_taking = 8;
constexpr Duration transfer_time = std::chrono::seconds(30);
constexpr Duration sweep_time = std::chrono::seconds(1);

}  // namespace

Tracker::Piece& Tracker::piece_for(const BlobHash& hash) {
  if (!pieces_.contains(hash)) ages_.push_back(hash);
  if (ages_.size() > most_pieces) {
    pieces_.erase(ages_.front());
    ages_.pop_front();
  }
  return pieces_[hash];
}

void Tracker::end(const Transfer& transfer) {
  if (transfer.from && --giving_[*transfer.from] == 0) giving_.erase(*transfer.from);
}

void Tracker::expire(Time now) {
  if (now < swept_ + sweep_time) return;
  swept_ = now;
  std::erase_if(transfers_, [&](const auto& each) {
    if (now >= each.second.until) end(each.second);
    return now >= each.second.until;
  });
}

void Tracker::hear(const VolunteerKey& asker, const Want& want) {
  for (auto each = transfers_.lower_bound(asker); each != transfers_.end() && each->first == asker;) {
    const auto& transfer = each->second;
    const bool missed = transfer.piece == want.missed;
    if (!missed && !std::ranges::contains(want.got, transfer.piece)) {
      ++each;
      continue;
    }
    auto& piece = piece_for(transfer.piece);
    if (!transfer.from) piece.hub_until = Time::min();
    if (missed && transfer.from) std::erase(piece.holders, *transfer.from);
    end(transfer);
    each = transfers_.erase(each);
  }
  for (const auto& hash : want.got) {
    auto& holders = piece_for(hash).holders;
    if (!std::ranges::contains(holders, asker)) holders.push_back(asker);
    if (holders.size() > most_holders) holders.pop_front();
  }
}

// The rarest piece that an idle holder has; else one that only the hub has, and is sending to nobody.
Lead Tracker::choose(const VolunteerKey& asker, const Want& want, const Locate& locate, Time now) {
  Lead best;
  std::pair<std::size_t, std::size_t> best_cost{most_giving, 0};
  std::optional<BlobHash> unheld;
  for (const auto& hash : want.pieces) {
    auto& piece = piece_for(hash);
    std::erase(piece.holders, asker);
    bool held = false;
    for (const auto& key : piece.holders) {
      const std::pair cost(giving_.contains(key) ? giving_.at(key) : 0, piece.holders.size());
      if (std::ranges::contains(want.shunned, key) || (held && cost >= best_cost)) continue;
      auto peer = locate(key);
      held = held || peer;
      if (!peer || cost >= best_cost) continue;
      best = {hash, std::move(peer)};
      best_cost = cost;
    }
    if (!held && !unheld && now >= piece.hub_until) unheld = hash;
  }
  return best.piece ? best : Lead{unheld};
}

Lead Tracker::lead(const VolunteerKey& asker, const Want& want, const Locate& locate, Time now) {
  expire(now);
  hear(asker, want);
  if (transfers_.count(asker) >= most_taking) return {};
  auto lead = choose(asker, want, locate, now);
  if (!lead.piece) return lead;
  Transfer transfer{.piece = *lead.piece, .until = now + transfer_time};
  if (lead.from) {
    transfer.from = lead.from->key;
    ++giving_[lead.from->key];
  } else {
    piece_for(*lead.piece).hub_until = transfer.until;
  }
  transfers_.emplace(asker, transfer);
  return lead;
}

}  // namespace potluck
