// hostile LINK ATTACK FIRST_ROUND KEYS: three volunteers that cheat from that round on, with 1 key or 3. Each takes one
// unit in a round, as an honest machine among eight would. The attack `flood` is a thousand keys instead.
#include <iostream>

#include "../probe_main.h"
#include "base/text.h"
#include "base/threads.h"
#include "client/peer_links.h"
#include "forger.h"
#include "protocol/routes.h"
#include "volunteer/volunteer.h"

namespace potluck {
namespace {

constexpr std::uint32_t crew = 3;
constexpr std::uint32_t flood_keys = 1000;
constexpr std::uint32_t leases_per_sitting = 16;
constexpr Duration poll_time{20};

SecretKey key_of(std::uint32_t number) {
  return SecretKey(hash_of<KeySeed>(bytes_of(format_text("hostile {}", number))));
}

struct Intent {
  Link link;
  Campaign campaign;
  Attack attack = Attack::none;
  std::uint64_t first_round = 1;
};

// The real volunteer's logic, with each action done at once.
class Cheat {
 public:
  Cheat(const Intent& intent, const Identity& identity, PeerLinks* peers, EngineProcess& engine, Plot& plot)
      : intent_(intent),
        peers_(peers),
        engine_(engine),
        remote_(intent.link, {}),
        forger_(intent.campaign, remote_, engine, plot),
        volunteer_(intent.campaign, identity, identity.process.bytes[0]) {}

  void run() {
    while (!done_) {
      volunteer_.send_directly(peers_ != nullptr && peers_->averages());
      const auto actions = volunteer_.advance(clock_now());
      for (const auto& action : actions) std::visit([this](const auto& each) { perform(each); }, action);
      if (actions.empty()) sleep_for(poll_time, {});
    }
  }

 private:
  void perform(const SendRequest& send) {
    volunteer_.handle_reply(remote_.post(routes::request, send.body), clock_now());
  }
  void perform(const FetchEntries& fetch) { volunteer_.handle_entries(remote_.ledger_page(fetch.from), clock_now()); }
  void perform(const Prefetch& /*prefetch*/) { volunteer_.handle_prefetched({}, clock_now()); }
  void perform(const auto& /*other*/) {}

  void perform(const Move& move) {
    const auto moved = make_move(intent_.campaign, move.entry, remote_, engine_.weights(), held_);
    volunteer_.handle_moved(moved, held_, clock_now());
  }

  void perform(const Compute& compute) {
    round_ = compute.unit.round;
    const auto attack = round_.value + 1 >= intent_.first_round ? intent_.attack : Attack::none;
    const auto result = forger_.forge(attack, compute.unit);
    volunteer_.handle_computed(result, clock_now());
  }

  void perform(const Submit& submit) {
    const auto reply = submit.direct ? remote_.post_by_peers(*peers_, submit.body)
                                     : remote_.post(submit.whole ? routes::contribution : routes::part, submit.body);
    const auto before = volunteer_.units_done();
    volunteer_.handle_submitted(reply, clock_now());
    while (volunteer_.units_done() > before) {
      const auto status = remote_.status();
      if (!status || status->round > round_) break;
      sleep_for(2 * poll_time, {});
    }
  }

  void perform(const Exit& exit) {
    if (!exit.outcome) log_info(exit.outcome.error().message);
    done_ = true;
  }

  const Intent& intent_;
  PeerLinks* peers_;
  EngineProcess& engine_;
  Remote remote_;
  Forger forger_;
  Volunteer volunteer_;
  std::optional<BlobHash> held_;
  RoundIndex round_;
  bool done_ = false;
};

Result<Reply> reply_in(const Result<Bytes>& body) {
  const auto bytes = TRY(auto(body));
  ByteReader reader(bytes);
  return parse_message<Reply>(TRY(Signed::read(reader, limits::reply_bytes)).text);
}

// Key after key asks for a lease, and answers it at once with noise, or now and then sits on it.
Result<> flood(const Intent& intent) {
  const auto& campaign = intent.campaign;
  const auto format = PayloadFormat::upload(campaign.graph, campaign.manifest.training);
  Remote remote(intent.link, {});
  Random random(0, Stream::faults);
  Reply news;
  for (std::uint32_t turn = 0, leases = 0;; ++turn, sleep_for(poll_time / 4, {})) {
    const auto key = key_of(turn % flood_keys);
    const Request request{.nonce = news.nonce, .serial = turn, .name = "hostile", .next_entry = {news.ledger_length}};
    const auto ask = Signed::make(key, Purpose::request, {campaign.id}, print_message(request));
    news = TRY(reply_in(remote.post(routes::request, ask.encode())));
    if (!news.lease || ++leases % leases_per_sitting == 0) continue;
    Values noise(format.values());
    for (auto& value : noise) value = static_cast<float>(random.fraction() - 0.5) / 10;
    const auto payload = TRY(format.encode(news.lease->unit.round, noise));
    const Contribution contribution{.lease = *news.lease, .payload = payload.ref};
    auto body = Signed::make(key, Purpose::contribution, {campaign.id}, print_message(contribution)).encode();
    append(body, payload.bytes);
    TRY(remote.post(routes::contribution, body));
  }
}

Result<> run(std::span<const std::string> words) {
  if (words.size() != 4) return fail(Cause::input, "usage: hostile LINK ATTACK FIRST_ROUND KEYS");
  Intent intent{.link = TRY(Link::parse(words[0])), .first_round = parse_count(words[2]).value_or(1)};
  if (intent.link.host != "127.0.0.1") return fail(Cause::input, "it only joins a hub on this machine");
  intent.campaign = TRY(Remote(intent.link, {}).campaign());
  const auto keys = words[1] == "flood" ? flood_keys : parse_count(words[3]).value_or(crew);
  for (std::uint32_t number = 0; number < keys; ++number) {
    std::cout << "key " << key_of(number).public_key<VolunteerKey>().hex() << '\n';
  }
  std::cout << "ready" << '\n' << std::flush;
  if (words[1] == "flood") return flood(intent);
  constexpr auto names = names_of(Attack());
  if (!std::ranges::contains(names, words[1])) return fail(Cause::input, "there is no attack `{}`", words[1]);
  intent.attack = static_cast<Attack>(std::ranges::find(names, words[1]) - names.begin());
  Plot plot;
  parallel_for(crew, crew, [&](std::size_t number) {
    auto engine = engine_for(intent.campaign, Device::cpu, 1);
    if (!engine) return log_warning(engine.error().message);
    const Identity identity{.key = key_of(static_cast<std::uint32_t>(number % keys)),
                            .process = {{static_cast<std::uint8_t>(number)}},
                            .name = "hostile"};
    std::shared_ptr<PeerLinks> peers;
    if (PeerLinks::check(intent.link, {})) {
      const PeerChoices choices{.folder = format_text("hostile-{}", number)};
      peers = PeerLinks::start(intent.campaign, Link::parse(words[0]).value_or(Link()), identity.key, choices)
                  .value_or(nullptr);
    }
    if (peers) peers->prefetch({}, 0, {});  // which waits for the hub's welcome
    Cheat(intent, identity, peers.get(), *engine, plot).run();
  });
  return {};
}

}  // namespace
}  // namespace potluck

int main(int count, char** words) { return potluck::run_probe(count, words, potluck::run); }
