#include "client/greeter.h"

#include "base/alarm.h"
#include "base/log.h"

namespace potluck {
namespace {

constexpr Duration first_hello_time = std::chrono::seconds(10);
constexpr Duration address_time = std::chrono::seconds(3);
constexpr Duration glance_time{20};
constexpr Duration last_hello_time{300};
constexpr Duration first_retry{500};
constexpr Duration longest_retry = std::chrono::seconds(15);
// Even while the hub answers, as it may be one that the owner has replaced.
constexpr Duration lookout_time = std::chrono::minutes(5);

// The same after a restart, and different on another machine or for another worker.
ProcessId process_of(const fs::path& folder) {
  const auto path = folder / "process";
  const auto kept = read_file(path, sizeof(ProcessId)).value_or(Bytes());
  if (kept.size() == sizeof(ProcessId)) return ByteReader(kept).read<ProcessId>();
  const auto fresh = unpredictable<ProcessId>();
  std::ignore = write_file(path, fresh.bytes, {.durable = false});
  return fresh;
}

// Peers that are led to one that they cannot dial yet would pass it over for a minute.
void await_address(Node& node, const std::stop_token& stop) {
  const auto relayed = [](const std::string& address) { return address.contains("/p2p-circuit"); };
  for (const auto end = clock_now() + address_time; clock_now() < end && !stop.stop_requested();
       sleep_for(glance_time, stop)) {
    const auto status = node.status();
    if (!status || status->reachable || std::ranges::any_of(status->addresses, relayed)) return;
  }
}

}  // namespace

Greeter::Greeter(Node& node, Link link, const VolunteerKey& key, const PeerChoices& choices, Welcomed welcomed)
    : node_(node),
      link_(std::move(link)),
      choices_(choices),
      welcomed_(std::move(welcomed)),
      process_(process_of(choices.folder)),
      proof_(proof_of_link(link_.campaign, key)),
      backbones_(read_file(choices.folder / "welcome.json", limits::reply_bytes)
                     .and_then(decode_from_peer<Welcome>)
                     .value_or(Welcome())
                     .backbones) {}

void Greeter::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  lookout_ = std::jthread([this](const std::stop_token& stop) { look_out(stop); });
}

void Greeter::stop() {
  lookout_.request_stop();
  thread_ = {};
  lookout_ = {};
}

std::optional<Peer> Greeter::hub(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  tried_.wait_for(lock, stop, first_hello_time, [this] { return has_tried_; });
  has_tried_ = true;
  return welcome_ ? hub_ : std::nullopt;
}

bool Greeter::is_hub(const VolunteerKey& key) const {
  const std::scoped_lock lock(mutex_);
  return hub_ && hub_->key == key;
}

std::optional<Welcome> Greeter::welcome() const {
  const std::scoped_lock lock(mutex_);
  return welcome_;
}

std::vector<Peer> Greeter::known_peers() const {
  auto peers = node_.status().value_or(NodeStatus()).peers;
  const std::scoped_lock lock(mutex_);
  peers.append_range(backbones_);
  return peers;
}

void Greeter::note_speed(double speed) {
  const std::scoped_lock lock(mutex_);
  speed_ = std::min(speed_ == 0 ? speed : (3 * speed_ + speed) / 4, 1e12);
}

void Greeter::meet(std::vector<Peer> backbones) {
  if (hub_) backbones.push_back(*hub_);
  if (backbones != met_ && node_.meet(backbones)) met_ = std::move(backbones);
}

Result<> Greeter::locate_hub(const std::stop_token& stop) {
  const Alarm alarm(talk_time, stop);
  Remote remote(link_, alarm.token());
  auto [offer, host] = TRY(fetch_offer(remote));
  const auto holders = TRY(remote.holders());
  // A volunteer reaches the hub at the address in its link, whatever the hub calls itself.
  if (offer.port) {
    offer.addresses.resize(std::min(offer.addresses.size(), Peer::most_addresses - 1));
    offer.addresses.push_back(format_text("/ip{}/{}/tcp/{}", host.contains(':') ? 6 : 4, host, *offer.port));
  }
  const std::scoped_lock lock(mutex_);
  if (holders.term < term_) return fail(Cause::unreachable, "that hub is of an earlier term");
  term_ = hub_term_ = holders.term;
  hub_ = {{holders.hub.bytes}, std::move(offer.addresses)};
  return {};
}

Result<Welcome> Greeter::say_hello(std::optional<bool> leaves, const std::stop_token& stop) {
  if (!hub_) return fail(Cause::unreachable, "the hub's address is not known");
  auto status = TRY(node_.status());
  std::unique_lock lock(mutex_);
  if (hub_term_ < term_) return fail(Cause::unreachable, "the owner has replaced that hub");
  const Hello hello{.proof = proof_,
                    .process = process_,
                    .addresses = std::move(status.addresses),
                    .reachable = status.reachable,
                    .backbone = choices_.backbone,
                    .up = status.up,
                    .down = status.down,
                    .speed = speed_,
                    .leaves = leaves,
                    .aside = choices_.aside ? std::optional(true) : std::nullopt};
  lock.unlock();
  auto welcome = TRY(ask_peer<Welcome>(node_, *hub_, PeerRoute::hello, hello, stop));
  if (!welcome.taken) return welcome;
  return fail(Cause::input, "another machine with this key has them, or the hub has no room for more");
}

void Greeter::settle(const Result<Welcome>& welcome) {
  const bool was_linked = welcome_.has_value();
  if (welcome && welcome->backbones != backbones_ && !welcome->backbones.empty())
    std::ignore = write_file(choices_.folder / "welcome.json", encode_for_peer(*welcome), {.durable = false});
  {
    const std::scoped_lock lock(mutex_);
    welcome_ = welcome ? std::optional(*welcome) : std::nullopt;
    // A hub that has just started knows of none yet.
    if (welcome && !welcome->backbones.empty()) backbones_ = welcome->backbones;
    has_tried_ = true;
    tried_.notify_all();
  }
  if (welcome && !was_linked) log_info(choices_.label + "peer links are up");
  if (welcome) welcomed_(*welcome);
  if (!welcome && !told_)
    log_warning(format_text("{}going without peer links: {}", choices_.label, welcome.error().message));
  told_ = !welcome;
}

// Beside the hellos, which a slow lookup must not hold up.
void Greeter::look_out(const std::stop_token& stop) {
  for (auto retry = first_retry; !stop.stop_requested(); sleep_for(retry, stop)) {
    std::unique_lock lock(mutex_);
    const bool was_lost = has_tried_ && !welcome_;
    tried_.wait_for(lock, stop, lookout_time, [this] { return has_tried_ && !welcome_; });
    const auto known = term_;
    lock.unlock();
    const auto term = find_promoted_hub(node_, link_, proof_, known, choices_.node.private_addresses, stop);
    lock.lock();
    term_ = std::max(term_, term);
    tried_.notify_all();
    retry = was_lost ? std::min(2 * retry, longest_retry) : first_retry;
  }
}

void Greeter::run(const std::stop_token& stop) {
  auto retry = first_retry;
  while (!stop.stop_requested()) {
    const auto located = welcome_ ? Result<>() : locate_hub(stop);
    meet(backbones_);
    if (located && !welcome_ && !told_) await_address(node_, stop);
    const auto welcome = located.and_then([&] { return say_hello(std::nullopt, stop); });
    if (stop.stop_requested()) break;
    settle(welcome);
    // Two nodes with one key get each other's calls.
    if (!welcome && welcome.error().cause == Cause::input) return node_.close();
    meet(backbones_);
    retry = welcome ? first_retry : std::min(2 * retry, longest_retry);
    const auto wait = welcome ? Duration(static_cast<std::int64_t>(1000 * welcome->seconds)) : retry;
    std::unique_lock lock(mutex_);
    tried_.wait_for(lock, stop, wait, [this, term = term_] { return term_ != term; });
  }
  if (welcome_) std::ignore = say_hello(true, Alarm(last_hello_time).token());
}

}  // namespace potluck
