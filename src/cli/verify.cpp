#include "client/verify.h"

#include "base/wording.h"
#include "cli/output.h"
#include "cli/shared_options.h"

namespace potluck {
namespace {

class Verify final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{{.name = "--credit", .into = &credit_, .help = "List each key's credit too"}};
    link_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    Remote remote(TRY(link_.parse()), stop);
    const auto [head, start, contributions, by_peers, orders, amendments, credit, heals, heals_taken] =
        TRY(from_hub(verify_campaign(remote, usual_threads())));
    print_line(format_text("The ledger holds: all {} entries and {} are in order and truly signed.",
                           say_count(head.index.value + 1), say_count(contributions, "contribution")));
    print_row(
        "rebuilt",
        format_text("{} from their contributions, starting at {}", say_count(head.round.value - start.value, "round"),
                    start.value == 0 ? "the initial weights"
                                     : format_text("the oldest checkpoint kept, of round {}", start.value)));
    if (by_peers > 0) print_row("by peers", say_count(by_peers, "contribution") + " taken as aggregators summed them");
    if (orders > 0) print_row("orders", format_text("{}, each signed by a key that could give it", say_count(orders)));
    if (heals > 0) print_row("heals", format_text("{} made again from the contributions", say_count(heals)));
    if (heals_taken > 0) {
      print_row("not rebuilt", say_count(heals_taken, "heal") + " from a checkpoint that the hub has since pruned");
    }
    if (amendments > 0) print_row("amendments", format_text("{}, each signed by the owner", say_count(amendments)));
    print_row("credit", format_text("that of {} is what the hub shows", say_count(credit.size(), "key")));
    print_row("weights", head.weights.hex());
    for (const auto& each : credit_ ? credit : std::vector<Contributor>())
      print_line(format_text("{} {}", each.key.hex(), each.tokens));
    return {};
  }

 private:
  LinkOptions link_;
  bool credit_ = false;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<Verify>(); }

}  // namespace potluck
