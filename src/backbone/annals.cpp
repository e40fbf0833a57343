#include "backbone/annals.h"

namespace potluck {

Annals::Annals(std::shared_ptr<const CampaignFolder> opened)
    : folder(std::move(opened)), chain(campaign()), members(campaign()), rounds_(campaign()) {}

Result<> Annals::add(const Entry& entry, std::string_view details) {
  TRY(Chain(chain).extend(entry));
  TRY(take_details(entry, details));
  chain.extend_unchecked(entry);
  take_header(entry);
  return {};
}

Result<> Annals::add_round(const Entry& entry) {
  TRY(chain.extend(entry));
  take_header(entry);
  return {};
}

Result<> Annals::take_details(const Entry& entry, std::string_view details) {
  if (entry.kind == EntryKind::round) {
    auto checker = rounds_.value_or(RoundChecker(campaign()));
    TRY(checker.check(chain, entry, TRY(parse_details<RoundDetails>(entry, details))));
    rounds_.emplace(std::move(checker));
  } else if (entry.kind == EntryKind::trust) {
    TRY(take_trust(entry, TRY(parse_details<TrustDetails>(entry, details))));
  } else if (entry.kind == EntryKind::evaluation) {
    evaluation = TRY(parse_details<Evaluation>(entry, details));
  } else if (entry.has_checkpoint()) {
    const auto state = TRY(parse_details<CheckpointDetails>(entry, details)).state;
    if (entry.kind == EntryKind::amendment || entry.round != chain.checkpoint().round) checkpoints.clear();
    checkpoints.push_back({entry, state});
  } else {
    TRY(check_details(entry, details));
  }
  return {};
}

Result<> Annals::take_trust(const Entry& entry, const TrustDetails& details) {
  std::vector<Order> orders;
  orders.reserve(details.orders.size());
  for (const auto& record : details.orders) orders.push_back(TRY(parse_message<Order>(record.order.text)));
  for (const auto& key : details.pgp_keys) members.update(key);
  for (std::size_t i = 0; i < orders.size(); ++i) {
    members.set_date(details.orders[i].date);
    members.apply(orders[i], details.orders[i], entry.round);
  }
  for (const auto& audit : details.audits) {
    audits.passed += audit.verdict == Verdict::passed ? 1 : 0;
    audits.failed += audit.verdict == Verdict::failed ? 1 : 0;
    audits.lapsed += audit.verdict == Verdict::lapsed ? 1 : 0;
    audits.redone_tokens += audit.redone * audit.samples * campaign().manifest.tokens_per_sample();
  }
  return {};
}

void Annals::take_header(const Entry& entry) {
  if (entry.has_checkpoint()) lacking_steps.clear();
  if (entry.kind == EntryKind::round) lacking_steps.push_back(entry);
  if (entry.kind == EntryKind::heal) evaluation.reset();
  if (entry.kind == EntryKind::term) terms.push_back(entry);
  if (const auto owner = entry.new_owner()) members.set_owner(*owner);
  if (entry.kind != EntryKind::release) return;
  const auto is_old = [&](const Release& each) {
    return each.number + campaign().manifest.releases.keep <= entry.number();
  };
  for (auto* list : {&releases, &lacking_releases}) {
    list->push_back(Release::of(entry));
    std::erase_if(*list, is_old);
  }
}

std::string term_details(const Checkpoint& checkpoint) {
  return print_details(CheckpointDetails{.state = checkpoint.state});
}

Entry draft_term(const Campaign& campaign, const Entry& last, const Checkpoint& checkpoint, const HubKey& hub) {
  Chain chain(campaign);
  chain.extend_unchecked(last);
  auto term = chain.draft(EntryKind::term, term_details(checkpoint));
  term.index = last.index.next();
  term.hub = hub;
  return term;
}

}  // namespace potluck
