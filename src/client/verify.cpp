#include "client/verify.h"

#include "base/log.h"
#include "base/process.h"
#include "client/progress.h"
#include "ledger/replay.h"
#include "trust/members.h"

namespace potluck {
namespace {

constexpr int verify_tries = 4;

class Verifier {
 public:
  Verifier(Stepper& stepper, Remote& remote) : campaign_(stepper.campaign()), remote_(remote), stepper_(stepper) {}

  Result<Verification> run(RoundIndex oldest) {
    claimed_ = TRY(remote_.credit());
    Chain chain(campaign_);
    TRY(remote_.follow(chain, [&](const Chain&, const Entry& entry) -> Result<> {
      entries_.push_back(entry);
      return {};
    }));
    const auto start = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.has_checkpoint() && entry.index >= chain.amended() &&
             (entry.round >= oldest || entry == chain.checkpoint());
    });
    newest_checkpoint_ = chain.checkpoint();
    start_ = start->index;
    found_.rebuilt_from = start->round;
    // The part that needs blobs goes first, before a campaign that is running prunes them.
    TRY(restore_checkpoint(stepper_, remote_, *start, TRY(remote_.details(start->index))));
    TRY(check(start->index.value + 1, entries_.size(), true));
    TRY(check(0, start->index.value + 1, false));
    const auto members = TRY(check_orders());
    TRY(check_credit(members));
    found_.amendments = chain.revision();
    found_.head = chain.head();
    return found_;
  }

 private:
  Result<> check(std::size_t begin, std::size_t end, bool rebuild) {
    Chain before(campaign_);
    for (const auto& entry : std::span(entries_).first(end)) {
      if (entry.index.value >= begin) TRY(check_entry(before, entry, rebuild));
      before.extend_unchecked(entry);
      if (clock_now() < report_at_) continue;
      report_at_ = clock_now() + progress_line_time;
      log_info(format_text("{} round {} of {}", rebuild ? "rebuilding" : "checking", entry.round.value,
                           entries_.back().round.value));
    }
    return {};
  }

  Result<> check_entry(const Chain& before, const Entry& entry, bool rebuild) {
    if (entry.kind == EntryKind::trust) return {};
    const auto text = TRY(remote_.details(entry.index));
    if (entry.kind == EntryKind::heal && rebuild) return check_heal(entry, text);
    if (entry.kind == EntryKind::term && rebuild) return restore_checkpoint(stepper_, remote_, entry, text);
    if (entry.kind == EntryKind::amendment) TRY(check_amendment(entry));
    if (entry.kind == EntryKind::checkpoint && rebuild) return check_checkpoint(entry, text);
    if (entry.kind != EntryKind::round) return check_details(entry, text);
    const auto details = TRY(parse_details<RoundDetails>(entry, text));
    TRY(TRY(checker_at(before.revision()))->check(before, entry, details));
    TRY(add_credit(entry, details));
    found_.contributions += details.merged.size();
    if (!rebuild) return {};
    if (details.by_peers) found_.by_peers += details.by_peers->slots.size();
    TRY(replay_round(stepper_, remote_, entry, details));
    // The hub must also serve the step that it recorded.
    TRY(remote_.open(entry.step.hash, entry.step.bytes));
    return {};
  }

  // Each round is held to the recipe that it was made under.
  Result<RoundChecker*> checker_at(std::uint64_t revision) {
    if (rounds_ && era_.revision.number == revision) return &*rounds_;
    era_ = TRY(revised(revision));
    return &rounds_.emplace(era_);
  }

  Result<Campaign> revised(std::uint64_t revision) {
    if (revision == campaign_.revision.number) return campaign_;
    const auto founding = TRY(remote_.founding());
    return remote_.revised(founding, revision);
  }

  Result<> check_amendment(const Entry& entry) {
    const auto revision = TRY(revised(entry.number())).revision;
    if (revision.order == entry.step.hash && revision.term == entry.term) return {};
    return fail(Cause::failed, "ledger entry {} is not the amendment that the owner signed", entry.index.value);
  }

  Result<> add_credit(const Entry& entry, const RoundDetails& details) {
    for (const auto& merged : details.merged) {
      if (merged.scale == 0) continue;
      const auto unit = TRY(parse_message<Contribution>(merged.contribution.text)).lease.unit;
      const auto tokens = tokens_of(campaign_.manifest, unit);
      const VolunteerKey key{merged.contribution.signer.bytes};
      ++credit_[key].units;
      credit_[key].tokens += tokens;
      if (entry.index.value < claimed_.entries) credit_then_[key] += tokens;
    }
    return {};
  }

  Result<> check_credit(const Members& members) {
    for (const auto& [key, each] : credit_) {
      if (!members.is_banned(key)) found_.credit.push_back({.key = key, .units = each.units, .tokens = each.tokens});
    }
    std::ranges::stable_sort(found_.credit, std::greater(), &Contributor::tokens);
    std::map<VolunteerKey, std::uint64_t> shown;
    for (const auto& each : claimed_.contributors) {
      shown[each.key] = each.tokens;
      credit_then_.try_emplace(each.key);
    }
    for (const auto& [key, tokens] : credit_then_) {
      // A ban or its end may have come since the hub answered.
      if (shown[key] == (members.is_banned(key) ? 0 : tokens) ||
          (rejudged_.contains(key) && (shown[key] == 0 || shown[key] == tokens)))
        continue;
      return fail(Cause::failed, "the hub shows a credit of {} for key {}, and the ledger gives {}", shown[key],
                  key.brief(), members.is_banned(key) ? 0 : tokens);
    }
    return {};
  }

  Result<> check_heal(const Entry& entry, std::string_view text) {
    const auto heal = TRY(parse_details<HealDetails>(entry, text));
    const auto from = std::min(heal.remedy.from, entry.index).value;
    if (from >= start_.value) {
      const auto entries = std::span(entries_).subspan(from, entry.index.value - from + 1);
      if (entries.size() == 1)
        return fail(Cause::failed, "a heal after round {} starts from itself", entry.round.value);
      TRY(replay_heal(stepper_, remote_, entries, std::bind_front(&Remote::details, &remote_), heal));
    }
    ++(from >= start_.value ? found_.heals : found_.heals_taken);
    return restore_checkpoint(stepper_, remote_, entry, text);
  }

  // The hub may ban by itself. Every other order of a moderator's kind must be a moderator's.
  Result<> check_order(Members& members, const Entry& entry, const OrderRecord& record) {
    const auto order = TRY(parse_message<Order>(record.order.text));
    const auto signer = author_of(record.order, order.grant);
    const auto action = order.action;
    const bool anyones = action == Action::vouch || action == Action::unvouch || action == Action::bind ||
                         action == Action::certify || (action == Action::ban && signer.bytes == entry.hub.bytes);
    members.set_date(record.date);
    if (entry.index.value >= claimed_.entries && order.key) rejudged_.insert(*order.key);
    const bool expired = order.grant && Grant::read(*order.grant).value_or(Grant()).expires < record.date;
    if (expired || !record.order.holds(Purpose::order, campaign_.id) || (!anyones && !members.check(order, signer))) {
      return fail(Cause::failed, "ledger entry {} has an order to {} that its signer could not give", entry.index.value,
                  name_of(action));
    }
    members.apply(order, record, entry.round);
    ++found_.orders;
    return {};
  }

  Result<Members> check_orders() {
    Members members(campaign_);
    for (const auto& entry : entries_) {
      if (const auto owner = entry.new_owner()) members.set_owner(*owner);
      if (entry.kind != EntryKind::trust) continue;
      const auto details = TRY(parse_details<TrustDetails>(entry, TRY(remote_.details(entry.index))));
      for (const auto& record : details.orders) TRY(check_order(members, entry, record));
    }
    return members;
  }

  Result<> check_checkpoint(const Entry& entry, std::string_view text) {
    const auto state = TRY(parse_details<CheckpointDetails>(entry, text)).state;
    if (state != hash_array(stepper_.state_slices(), stepper_.state())) {
      return fail(Cause::failed, "the checkpoint of round {} has a state that its rounds do not give",
                  entry.round.value);
    }
    // Newcomers and the hub itself start from the newest, so it must be whole.
    return entry == newest_checkpoint_ ? restore_checkpoint(stepper_, remote_, entry, text) : Result<>();
  }

  const Campaign& campaign_;
  Remote& remote_;
  Stepper& stepper_;
  Campaign era_;
  std::optional<RoundChecker> rounds_;
  CreditTable claimed_;
  std::map<VolunteerKey, Contributor> credit_;
  std::map<VolunteerKey, std::uint64_t> credit_then_;  // when the hub made its claim
  std::set<VolunteerKey> rejudged_;
  std::vector<Entry> entries_;
  Entry newest_checkpoint_;
  EntryIndex start_;
  Verification found_;
  Time report_at_ = clock_now() + progress_line_time;
};

}  // namespace

Result<Verification> verify_campaign(Remote& remote, unsigned threads) {
  const auto campaign = TRY(remote.campaign());
  TRY(check_memory(Stepper::least_memory_bytes(campaign)));
  const auto home = find_home();
  const auto scratch = home ? home->cache / "scratch" : fs::temp_directory_path();
  remote.use_scratch(scratch);
  auto stepper = TRY(Stepper::create(campaign, threads, scratch));
  auto oldest = TRY(remote.status()).oldest_round;
  for (int tries = 1;; ++tries) {
    auto verified = Verifier(stepper, remote).run(oldest);
    if (verified || verified.error().cause != Cause::missing || tries == verify_tries) return verified;
    // A blob that is missing is no fault if the hub has pruned it meanwhile.
    const auto before = std::exchange(oldest, TRY(remote.status()).oldest_round);
    if (oldest == before) return verified;
  }
}

}  // namespace potluck
