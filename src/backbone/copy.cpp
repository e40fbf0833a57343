#include "backbone/copy.h"

#include <ctime>

#include "protocol/amendments.h"

namespace potluck {
namespace {

// More than these at once are not news, so their dates are unknown.
constexpr std::uint64_t dated_entries = 64;

Result<> each_entry_from(LedgerDb& ledger, EntryIndex from, const std::function<Result<>(const Entry&)>& visit) {
  for (auto page = TRY(ledger.entries(from, limits::entries_per_page)); !page.empty();
       page = TRY(ledger.entries(page.back().index.next(), limits::entries_per_page))) {
    for (const auto& entry : page) TRY(visit(entry));
  }
  return {};
}

// One for each unit that counts.
Result<std::vector<Contributor>> credit_in(const Campaign& campaign, const FullEntry& record) {
  std::vector<Contributor> credit;
  if (record.entry.kind != EntryKind::round) return credit;
  for (const auto round = TRY(parse_details<RoundDetails>(record.entry, record.details));
       const auto& merged : round.merged) {
    if (merged.scale == 0) continue;
    const auto samples = TRY(parse_message<Contribution>(merged.contribution.text)).lease.unit.samples();
    credit.push_back(
        {.key = {merged.contribution.signer.bytes}, .tokens = samples * campaign.manifest.tokens_per_sample()});
  }
  return credit;
}

Result<> cut_ledger(const Campaign& campaign, LedgerDb& ledger, EntryIndex from) {
  return ledger.transaction([&]() -> Result<> {
    TRY(each_entry_from(ledger, from, [&](const Entry& entry) -> Result<> {
      if (entry.kind == EntryKind::release) TRY(ledger.remove_release(entry.number()));
      auto details = TRY(ledger.details(entry.index));
      const auto credit = TRY(credit_in(campaign, {entry, std::move(details)}));
      for (const auto& each : credit) TRY(ledger.remove_credit(each.key, each.tokens));
      return {};
    }));
    return ledger.remove_entries(from);
  });
}

std::unexpected<Error> held_still() { return fail(Cause::cancelled, "the backbone is being promoted"); }

}  // namespace

Result<> Copy::create(const fs::path& path, const Campaign& founding) {
  TRY(make_folder(path));
  TRY(LedgerDb::open(path / "ledger.db", Database::Mode::create));
  return write_file(path / "manifest.json", bytes_of(founding.manifest_text));
}

Result<std::unique_ptr<Copy>> Copy::open(const fs::path& path, const SecretKey& key, const std::stop_token& stop) {
  TRY(write_file(path / "hub.key", bytes_of(key.text()), {.secret = true}));
  remove_quietly(path / "scratch");
  auto ledger = TRY(LedgerDb::open(path / "ledger.db", Database::Mode::write));
  auto chronicle = TRY(Chronicle::open(path / "chronicle.db", Database::Mode::write));
  auto copy = std::make_unique<Copy>(path, std::move(ledger), std::move(chronicle), stop);
  copy->annals_ = TRY(copy->reread());
  return copy;
}

Copy::Copy(fs::path path, LedgerDb ledger, Chronicle chronicle, std::stop_token stop)
    : path_(std::move(path)),
      ledger_(std::move(ledger)),
      chronicle_(std::move(chronicle)),
      blobs_(path_ / "blobs"),
      stop_(std::move(stop)) {}

std::shared_ptr<const Annals> Copy::annals() const {
  const std::scoped_lock lock(mutex_);
  return annals_;
}

Result<Annals> Copy::read_annals(std::shared_ptr<const CampaignFolder> folder) {
  Annals annals(std::move(folder));
  TRY(each_entry_from(ledger_, {}, [&](const Entry& entry) -> Result<> {
    if (stop_.stop_requested()) return fail(Cause::cancelled, "cancelled");
    if (entry.kind == EntryKind::round) return annals.add_round(entry);
    TRY(annals.add(entry, TRY(ledger_.details(entry.index))));
    if (!entry.has_checkpoint() || !TRY(ledger_.find_blob(entry.weights))) return {};
    std::ignore = stock_checkpoints(annals, {.stop = stop_});
    return {};
  }));
  return annals;
}

Result<std::shared_ptr<const Annals>> Copy::reread() {
  auto annals = TRY(read_annals(std::make_shared<const CampaignFolder>(TRY(CampaignFolder::open(path_)))));
  std::ignore = stock(annals, {.stop = stop_});
  if (stop_.stop_requested()) return fail(Cause::cancelled, "cancelled");
  TRY(write_chronicle(annals));
  return std::make_shared<const Annals>(std::move(annals));
}

// One that is ahead of the ledger starts afresh.
Result<> Copy::write_chronicle(const Annals& annals) {
  const auto length = annals.chain.length();
  const bool dated = length - TRY(chronicle_.totals()).entries <= dated_entries && annals_ != nullptr;
  while (TRY(chronicle_.totals()).entries != length) {
    TRY(chronicle_.follow(annals.campaign(), ledger_, length, dated ? static_cast<double>(date_now()) : 0));
  }
  return {};
}

Result<Annals> Copy::amended(const FullEntry& record, BlobSource& blobs) {
  const auto before = annals();
  auto folder = *before->folder;
  const auto order = TRY(parse_details<AmendmentDetails>(record.entry, record.details)).order;
  folder.amendments.push_back(order);
  folder.campaign = TRY(amended_campaign(folder.founding, folder.amendments.size(), order, before->terms, blobs));
  const auto manifest = TRY(blobs_.put(bytes_of(folder.campaign.manifest_text)));
  TRY(ledger_.list_blob(manifest, {}));
  auto after = TRY(read_annals(std::make_shared<const CampaignFolder>(std::move(folder))));
  TRY(after.add(record.entry, record.details));
  return after;
}

Result<> Copy::commit(std::span<const FullEntry> records, const Annals& next) {
  TRY(ledger_.transaction([&]() -> Result<> {
    for (const auto& record : records) {
      TRY(ledger_.append(record.entry, record.details));
      for (const auto credit = TRY(credit_in(next.campaign(), record)); const auto& each : credit)
        TRY(ledger_.add_credit(each.key, each.tokens, record.entry.round));
    }
    return {};
  }));
  // The annals must keep up with the ledger, even if the chronicle cannot.
  auto chronicled = write_chronicle(next);
  auto shown = std::make_shared<const Annals>(next);
  {
    const std::scoped_lock lock(mutex_);
    if (still_) return held_still();
    annals_ = std::move(shown);
  }
  if (!next.whole.empty()) TRY(prune(next.whole.front().entry.round));
  return chronicled;
}

Result<> Copy::cut(EntryIndex from) {
  const std::scoped_lock lock(mutex_);
  if (still_) return held_still();
  TRY(cut_ledger(annals_->folder->campaign, ledger_, from));
  annals_ = TRY(reread());
  return {};
}

Result<> Copy::hold_still(const std::function<Result<>(const Annals&)>& decide) {
  const std::scoped_lock lock(mutex_);
  if (still_) return held_still();
  TRY(decide(*annals_));
  still_ = true;
  return {};
}

Result<> Copy::start_term(const Entry& term) {
  if (annals()->chain.head() != term) {
    if (annals()->chain.length() > term.index.value) TRY(cut(term.index));
    auto next = *annals();
    if (next.whole.empty() || next.whole.back().entry != next.chain.checkpoint())
      return fail(Cause::damaged, "its checkpoint of round {} is no longer whole", term.round.value);
    const FullEntry record{term, term_details(next.whole.back())};
    TRY(next.add(record.entry, record.details));
    TRY(commit(std::span(&record, 1), next));
  }
  // It has no contributions, so no heal, audit or `verify` can reach back any further.
  return prune(term.round);
}

}  // namespace potluck
