// A round is exactly the recipe's units, whoever does them.
#include "base/wording.h"
#include "hub/pacer.h"
#include "hub/slots.h"

namespace potluck {
namespace {

class FixedPacer final : public Pacer {
 public:
  FixedPacer(const Manifest& manifest, const Chain& chain, Slots::RankOf rank_of)
      : recipe_(manifest.training),
        chain_(chain),
        slots_(recipe_.units_per_round, lease_time(manifest.policy), std::move(rank_of)) {}

  void open_round(Duration /*shortest*/, Time /*now*/) override { slots_.open_round(); }

  void close_round(Time /*now*/) override {}
  bool can_close(Time /*now*/) override { return slots_.unfilled() == 0; }

  void hear(const Worker& worker, const std::optional<Computed>& computed, Time now) override {
    if (computed && computed->round == chain_.round() && computed->slot < recipe_.units_per_round) {
      slots_.await(worker, computed->slot, now);
    }
  }

  std::optional<Unit> lease(const Worker& worker, const std::optional<Computed>& computed, Time now) override {
    if (!computed) slots_.stop_awaiting(worker);  // it has restarted, and lost the result
    return slots_.take(worker, now).transform([this](std::uint32_t slot) {
      return unit_for(recipe_, chain_.base(), chain_.round(), slot);
    });
  }

  bool treats_all_alike() const override { return true; }
  void renew(const Worker& worker, const Unit& unit, Time now) override { slots_.renew(worker, unit.slot, now); }
  void release(const Worker& worker) override { slots_.release(worker); }
  void fill(const Unit& unit, const VolunteerKey& volunteer, Time now) override {
    slots_.fill(unit.slot, volunteer, now);
  }
  void reopen(const Unit& unit) override { slots_.empty(unit.slot); }

  std::string unfinished() const override { return slots_.unfilled() == 0 ? "" : say_count(slots_.unfilled(), "unit"); }

 private:
  const Recipe& recipe_;
  const Chain& chain_;
  Slots slots_;
};

}  // namespace

std::unique_ptr<Pacer> make_fixed_pacer(const Campaign& campaign, const Chain& chain, Slots::RankOf rank_of) {
  return std::make_unique<FixedPacer>(campaign.manifest, chain, std::move(rank_of));
}

}  // namespace potluck
