#include "backbone/promotion.h"
#include "base/text.h"
#include "base/wording.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "client/held_keys.h"

namespace potluck {
namespace {

// Reasons are left out of the command, as whoever gave the order wrote them.
std::string say_order(const Order& order, const Link& link) {
  const auto key = order.key.value_or(VolunteerKey());
  if (order.action != Action::ban)
    return format_text("the order `{}`{}", name_of(order.action), order.key ? " for key " + key.hex() : "");
  return format_text("the ban of key {} ({}). To ban it again: potluck ban {} {}", key.brief(),
                     printable(order.reason.value_or("no reason was given")), link.url, key.hex());
}

void print_promotion(const Promotion& promotion, const Link& link) {
  const auto& [offer, term] = std::tie(promotion.offer, promotion.offer.term);
  print_row("new hub", format_text("{}, with key {}", link.hub_url(), term.hub.hex()));
  print_row("starts", format_text("term {}, after round {}", term.term.value, term.round.value));
  print_row("done again",
            format_text("{} that the backbone saw after that, and any that it did not. Their credit is lost",
                        say_count(promotion.head.round.value - term.round.value, "round")));
  std::vector<std::string> dropped;
  if (promotion.drops_amendment) dropped.emplace_back("an amendment. Make it again, and have volunteers join again");
  if (promotion.drops_heal) dropped.emplace_back("a heal. The model may hold the work that it took out");
  for (const auto& order : promotion.dropped_orders) dropped.push_back(say_order(order, link));
  for (const auto& each : dropped) print_row("dropped", each);
  if (!offer.has_data) print_row("lacks", "some of the training data, so units that need it will fail");
  if (!offer.has_held_out) print_row("lacks", "the held-out data, so it will train but cannot evaluate");
  if (!offer.has_peer_links) print_row("lacks", "peer links, so volunteers must be given its link");
}

class PromoteCommand final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "--key",
         .into = &key_,
         .help = "Promote only this key, as the backbone printed it; plain HTTP does not prove who answers",
         .never_empty = true},
        {.name = "--force", .into = &force_, .help = "Even though the backbone still hears from the hub"},
        {.name = "--dry-run", .into = &dry_run_, .help = "Only say what would happen"}};
    link_.add_to(options);
    std::ranges::find(options, "LINK", &Option::name)->help = "The link that `potluck backbone` printed";
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto wanted = HubKey::parse(key_);
    if (!key_.empty() && !wanted)
      return fail(Cause::input, "--key takes the 64 digits that `potluck key show` prints on the backbone's machine.");
    const auto link = TRY(link_.parse());
    const auto promotion = TRY(from_hub(plan_promotion(link, stop)));
    auto term = promotion.offer.term;
    if (wanted && wanted != term.hub)
      return fail(Cause::failed, "the backbone at {} has another key, {}. Nothing was signed.", link.host,
                  term.hub.hex());
    print_promotion(promotion, link);
    if (dry_run_) return {};
    const auto held = TRY(owner_keys(TRY(find_home())));
    const auto owner = std::ranges::find(held, promotion.owner, &SecretKey::public_key<OwnerKey>);
    if (owner == held.end()) {
      return fail(Cause::input, "only the owner can promote a backbone, and their key, {}, is not on this machine.",
                  promotion.owner.brief());
    }
    if (promotion.offer.hears_hub && !force_) {
      return fail(Cause::failed,
                  "the backbone still hears from the hub. If that has only just gone, try again in some seconds. To "
                  "replace it all the same, add --force.");
    }
    term.sign(*owner, link.campaign);
    TRY(promote(link, term, stop));
    print_line("The backbone is the hub now. Give newcomers its link:");
    print_line(link.url);
    return {};
  }

 private:
  LinkOptions link_;
  std::string key_;
  bool force_ = false;
  bool dry_run_ = false;
};

}  // namespace

std::unique_ptr<Command> promote_command() { return std::make_unique<PromoteCommand>(); }

}  // namespace potluck
