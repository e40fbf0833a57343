#include "server/chronicler.h"

#include "base/log.h"

namespace potluck {
namespace {

constexpr std::uint64_t few_entries = 64;
constexpr Duration failed_turn_time = std::chrono::seconds(5);
constexpr Duration turn_time = std::chrono::seconds(1);

double exact_date_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

Result<std::unique_ptr<Chronicler>> Chronicler::open(std::shared_ptr<const CampaignFolder> folder,
                                                     std::uint64_t length) {
  auto ledger = TRY(LedgerDb::open(folder->ledger_path(), Database::Mode::read));
  auto writer = TRY(Chronicle::open(folder->chronicle_path(), Database::Mode::write));
  auto reader = TRY(Chronicle::open(folder->chronicle_path(), Database::Mode::read));
  const auto totals = TRY(reader.totals());
  return std::make_unique<Chronicler>(std::move(folder), std::move(ledger), std::move(writer), std::move(reader),
                                      totals, length);
}

Chronicler::Chronicler(std::shared_ptr<const CampaignFolder> folder, LedgerDb ledger, Chronicle writer,
                       Chronicle reader, Totals totals, std::uint64_t length)
    : folder_(std::move(folder)),
      ledger_(std::move(ledger)),
      writer_(std::move(writer)),
      reader_(std::move(reader)),
      totals_(totals),
      undated_(totals.entries <= length && length - totals.entries <= few_entries ? 0 : length) {}

Result<Chronicler::Turn> Chronicler::take_turn(std::uint64_t from, std::uint64_t length) {
  Turn turn{.totals = {.entries = from}};
  for (const auto until = clock_now() + turn_time; turn.totals.entries != length && clock_now() < until;) {
    const bool dated = turn.totals.entries >= undated_;
    auto events =
        TRY(writer_.follow(folder_->campaign, ledger_, dated ? length : undated_, dated ? exact_date_now() : 0));
    if (dated) turn.events.append_range(events);
    turn.totals = TRY(writer_.totals());
  }
  return turn;
}

std::vector<Event> Chronicler::advance(std::uint64_t length, Time now) {
  std::vector<Event> events;
  const std::scoped_lock lock(mutex_);
  if (auto turn = std::exchange(finished_, std::nullopt)) {
    busy_ = false;
    if (!*turn && !failing_) log_warning(turn->error().message + ". The site's curves and feed wait for that.");
    failing_ = !*turn;
    if (*turn) std::tie(totals_, events) = std::tie((*turn)->totals, (*turn)->events);
    if (failing_) retry_at_ = now + failed_turn_time;
  }
  if (busy_ || totals_.entries == length || now < retry_at_) return events;
  busy_ = true;
  thread_.post([this, from = totals_.entries, length] {
    auto turn = take_turn(from, length);
    const std::scoped_lock done(mutex_);
    finished_ = std::move(turn);
  });
  return events;
}

}  // namespace potluck
