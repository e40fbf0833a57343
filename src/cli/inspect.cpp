#include <ranges>

#include "base/json.h"
#include "base/text.h"
#include "base/wording.h"
#include "cli/describe.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "client/held_keys.h"
#include "client/remote.h"
#include "client/site_client.h"
#include "data/shards.h"
#include "ledger/trail.h"
#include "protocol/grant.h"
#include "unit/evaluate.h"
#include "unit/showcase.h"
#include "unit/unit_runner.h"

namespace potluck {
namespace {

constexpr std::uint64_t checked_bytes = 100'000'000;
constexpr std::size_t shown_examples = 2;

Result<> check_data(Remote& remote, const Manifest& manifest, bool all) {
  const auto& data = manifest.data;
  if (!data.is_at_hub()) return {};
  const auto layout = ShardLayout::of(data.encoding, manifest.model.context, data.visit > 0);
  // The hub cannot foresee which are checked.
  const auto stride = all ? 1 : std::min<std::uint64_t>(data.train_bytes() / checked_bytes + 1, data.train.size());
  std::uint64_t count = 0;
  for (auto at = ByteReader(unpredictable<BlobHash>().bytes).read<std::uint64_t>() % stride; at < data.train.size();
       at += stride, ++count) {
    TRY(LoadedShard::load(remote, data.train[at], layout));
  }
  print_row("shards", count == data.train.size() ? format_text("all {} match their hashes", say_count(count))
                                                 : format_text("{} of {} match their hashes; --all checks the rest",
                                                               say_count(count), say_count(data.train.size())));
  const auto tokenizer = TRY(tokenizer_of(manifest, remote));
  const auto showcase = TRY(Showcase::load(manifest, remote, tokenizer));
  for (const auto& example : std::views::take(showcase.examples, shown_examples)) {
    const bool labelled = manifest.model.input != Input::text && !example.truth.empty();
    print_sample("A sample of the data:", (example.levels.empty() ? example.text : "an image") +
                                              (labelled ? ", labelled " + example.truth : ""));
  }
  return {};
}

Result<> check_endorsements(const Link& link, const Campaign& campaign, const std::stop_token& stop) {
  auto site = TRY(SiteClient::connect(
      link.hub_url(), link.proxy, link.keys.empty() ? TRY(volunteer_key(TRY(find_home()))) : link.keys.front(), stop));
  const auto view = TRY(site.call("GET", format_text("campaigns/{}/supporters?signed=1", campaign.id.hex())));
  std::string_view label = "endorsed by";
  for (const auto& each : view.contains("endorsements") ? view["endorsements"] : Json::array()) {
    const auto envelope =
        TRY(record_of<Signed>(each.contains("envelope") ? each["envelope"] : Json(), "an endorsement"));
    const auto said = TRY(parse_message<Endorsement>(envelope.text));
    if (!envelope.holds(Purpose::endorsement, campaign.id))
      return fail(Cause::damaged, "the hub shows an endorsement that is forged");
    const auto* when = said.revision == campaign.revision.number ? "" : " (before an amendment)";
    print_row(std::exchange(label, ""),
              format_text("{}{} {}", author_of(envelope, said.grant).hex(), when, printable(said.comment)));
  }
  return {};
}

class InspectCommand final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{{.name = "--all", .into = &all_, .help = "Check all the data, not about 100 MB of it"}};
    link_.add_to(options);
    machine_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override { return from_hub(inspect(stop)); }

 private:
  Result<> inspect(const std::stop_token& stop) const {
    Remote remote(TRY(link_.parse()), stop);
    const auto campaign = TRY(remote.campaign());
    describe_campaign(campaign);
    if (campaign.manifest.licence.empty()) print_row("licence", "none is stated");
    Chain chain(campaign);
    Trail trail(campaign);
    TRY(remote.follow(chain, [&](const Chain&, const Entry& entry) -> Result<> {
      trail.add(entry);
      return {};
    }));
    print_line("Checks");
    print_row("manifest", format_text("is the one in the link, and its owner has signed it{}",
                                      chain.revision() > 0 ? " and " + say_count(chain.revision(), "amendment") : ""));
    print_row("owner", chain.owner().hex());
    print_row("ledger", format_text("all {} entries are truly signed", say_count(chain.length())));
    // The data first, as that finds the key for a campaign that strangers may not see.
    TRY(check_data(remote, campaign.manifest, all_));
    TRY(check_endorsements(remote.link(), campaign, stop));
    return try_unit(remote, campaign, chain, trail, stop);
  }

  Result<> try_unit(Remote& remote, const Campaign& campaign, const Chain& chain, const Trail& trail,
                    const std::stop_token& stop) const {
    if (campaign.graph.model.hosted) {
      print_line("No unit was tried, as it would move the experts on the campaign's hosts.");
      return {};
    }
    auto engine = TRY(engine_for(campaign, machine_.chosen_device(), machine_.thread_count()));
    const bool withheld = campaign.manifest.releases.is_restricted();
    if (withheld) draw_initial_weights(campaign.graph, campaign.manifest.training.seed, engine.weights());
    std::optional<BlobHash> held;
    while (const auto move = withheld ? std::nullopt : trail.next_move(held, chain.checkpoint().round)) {
      TRY(make_move(campaign, *move, remote, engine.weights(), held));
    }
    TRY(engine.start(stop));
    CodecMemory memory;
    const auto start = clock_now();
    const auto unit = unit_for(campaign.manifest.training, chain.base(), chain.round(), 0);
    const auto result = TRY(UnitRunner(campaign, engine, machine_.thread_count()).run(unit, {}, remote, memory, stop));
    print_line(format_text("One unit{} took {} here, with a loss of {:.3f}. Its {} were not sent.",
                           withheld ? ", from random weights," : "", say_seconds(seconds_of(clock_now() - start)),
                           result.loss, say_bytes(result.payload.bytes.size())));
    return {};
  }

  LinkOptions link_;
  MachineOptions machine_;
  bool all_ = false;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace potluck
