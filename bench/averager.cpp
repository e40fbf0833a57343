// averager FOLDER INDEX: one peer of `bench mesh`, which averages a vector by the code that a campaign uses, but gives
// every peer the mean.
//
// FOLDER/crowd.json has `values`, `scheme`, perhaps `group_size`, and `peers`: each one's `host`, `port`, `up` and
// `down` in bytes a second, and whether it `computes`. Peers leave their slices in FOLDER too, so it is best in memory.
// It prints `ready` once it is linked to all, starts when FOLDER/go exists, prints `done SECONDS HASH` when it holds
// the mean, and serves the others until it is killed. The first peer then prints `exact` if the mean is, bit for bit,
// what one machine makes of the same vectors; for that it waits until FOLDER/check exists.
#include <iostream>

#include "base/json.h"
#include "base/text.h"
#include "base/threads.h"
#include "mesh/aggregator.h"
#include "update/merge.h"

namespace potluck {
namespace {

constexpr Duration glance_time{5};
constexpr Duration link_time = std::chrono::seconds(5);

struct Seat {
  std::string host;
  std::uint16_t port = 0;
  double up = 0;
  double down = 0;
  bool computes = true;

  void fields(auto& field) {
    field("host", host);
    field("port", port);
    field("up", up);
    field("down", down);
    field("computes", computes);
  }
};

struct Crowd {
  std::uint32_t values = 0;
  Scheme scheme = Scheme::adaptive;
  std::optional<std::uint32_t> group_size;
  std::vector<Seat> peers;

  void fields(auto& field) {
    field("values", values, Range{1, 1e9});
    field("scheme", scheme);
    field("group_size", group_size);
    field("peers", peers);
  }
};

SecretKey key_of(std::size_t index) { return SecretKey(hash_of<KeySeed>(bytes_of(std::to_string(index)))); }

Graph graph_of(std::uint32_t values) {
  Graph graph{.parameters = {{.name = "vector", .shape = {values}}}};
  graph.lay_out();
  return graph;
}

void await_file(const fs::path& path) {
  while (!path_exists(path)) sleep_for(glance_time, {});
}

void say(std::string_view line) { std::cout << line << '\n' << std::flush; }

class Averager {
 public:
  Averager(fs::path folder, Crowd crowd, std::size_t self, std::unique_ptr<Node> node)
      : folder_(std::move(folder)), crowd_(std::move(crowd)), self_(self), node_(std::move(node)) {}

  Result<> run() {
    node_->serve([this](const VolunteerKey& from, ByteView request, const std::stop_token& stop) -> Result<Bytes> {
      if (route_of(request) == PeerRoute::hello) return Bytes();
      // Peers start by a file, where a campaign's have their order before anyone calls.
      if (route_of(request) == PeerRoute::mean || route_of(request) == PeerRoute::sum) ordered_.wait(false);
      return aggregator_.handle(from, false, request, stop);
    });
    if (crowd_.peers[self_].computes) TRY(make_vector());
    auto order = TRY(make_order());
    for (const auto& peer : order.peers) {
      while (peer != order.peers[self_] && !node_->call(peer, request_of(PeerRoute::hello, {}), 0, link_time, {}))
        sleep_for(10 * glance_time, {});
    }
    std::vector<float> mean(crowd_.peers[self_].computes ? crowd_.values : 0);
    say("ready");
    await_file(folder_ / "go");
    const auto began = clock_now();
    TRY(aggregator_.take_order(order));
    ordered_ = true;
    ordered_.notify_all();
    if (!mean.empty()) {
      TRY(aggregator_.fetch_mean(group_, mean, {}));
      const auto seconds = seconds_of(clock_now() - began);
      say(format_text("done {:.3f} {}", seconds, hash_of(bytes_of(mean)).hex()));
    }
    await_file(folder_ / "check");
    if (self_ == 0) say(TRY(is_exact(order, mean)) ? "exact" : "wrong");
    await_file(folder_ / "never");
    return {};
  }

 private:
  fs::path folder_of(std::size_t index) const { return folder_ / std::to_string(index); }

  Result<> make_vector() {
    std::vector<float> values(crowd_.values);
    auto state = static_cast<std::uint32_t>(self_ + 1);
    for (auto& value : values) {
      state = state * 1'664'525 + 1'013'904'223;
      value = static_cast<float>(static_cast<std::int32_t>(state)) * 0x1p-38F;
    }
    const auto payload = TRY(format_.encode({}, values));
    TRY(store_.put({payload.ref}, payload.bytes));
    return write_file(folder_of(self_) / "payload.json", bytes_of(print_record(payload.ref)), {.durable = false});
  }

  Result<SumOrder> make_order() {
    const auto bytes = static_cast<double>(format_.max_bytes());
    Averaging averaging{.contribution_bytes = bytes,
                        .result_bytes = bytes,
                        .slices = static_cast<std::uint32_t>(format_.slices().size()),
                        .group_size = crowd_.group_size.value_or(Averaging().group_size)};
    SumOrder order{.fan_in = averaging.group_size};
    for (const auto& seat : crowd_.peers) {
      averaging.peers.push_back(
          {.speed = seat.computes ? 1.0 : 0.0, .up = seat.up, .down = seat.down, .receives = seat.computes});
      order.peers.push_back({key_of(order.peers.size()).public_key<VolunteerKey>(),
                             {format_text("/ip4/{}/tcp/{}", seat.host, seat.port)}});
    }
    for (const auto plan = TRY(make_plan(averaging, crowd_.scheme)); const auto& planned : plan.groups) {
      auto& group = order.groups.emplace_back(SumOrder::Group{.shares = shares_of(planned)});
      for (const auto sender : planned.senders) {
        if (sender == self_) group_ = order.groups.size() - 1;
        await_file(folder_of(sender) / "payload.json");
        const auto text = TRY(read_file(folder_of(sender) / "payload.json", limits::note_bytes));
        group.terms.push_back({.parcel = {TRY(parse_record<PayloadRef>(text_of(text), "payload.json"))},
                               .holder = static_cast<std::uint32_t>(sender)});
      }
    }
    return order;
  }

  Result<bool> is_exact(const SumOrder& order, std::span<const float> mean) const {
    Merge merge(graph_, format_);
    for (const auto& group : order.groups) {
      for (const auto& term : group.terms)
        merge.add({}, TRY(SliceStore(format_, folder_of(term.holder) / "slices").find(term.parcel))->bytes(), 1);
    }
    std::vector<float> alone(crowd_.values);
    const auto slices = slices_of(graph_);
    for (std::size_t i = 0; i < slices.size(); ++i) merge.mean().fill(i, slices[i].of(std::span(alone)));
    return std::ranges::equal(bytes_of(alone), bytes_of(mean));
  }

  fs::path folder_;
  Crowd crowd_;
  std::size_t self_;
  std::unique_ptr<Node> node_;
  Graph graph_ = graph_of(crowd_.values);
  PayloadFormat format_ = PayloadFormat::upload(graph_, {.upload = CodecKind::dense32});
  SliceStore store_{format_, folder_of(self_) / "slices"};
  Aggregator aggregator_{graph_, format_, store_, *node_, key_of(self_).public_key<VolunteerKey>()};
  std::size_t group_ = 0;
  std::atomic<bool> ordered_ = false;
};

Result<> run_peer(const fs::path& folder, std::size_t self) {
  const auto text = TRY(read_file(folder / "crowd.json", limits::MiB));
  auto crowd = TRY(parse_record<Crowd>(text_of(text), "crowd.json"));
  if (self >= crowd.peers.size()) return fail(Cause::input, "crowd.json has no peer {}", self);
  const auto& seat = crowd.peers[self];
  auto node = TRY(Node::start(
      key_of(self), {.host = seat.host, .port = seat.port, .outward_host = seat.host, .private_addresses = true}));
  Averager averager(folder, std::move(crowd), self, std::move(node));
  // Others' calls may still be under way.
  std::cerr << averager.run().error_or(Error()).message << '\n';
  std::_Exit(1);
}

}  // namespace
}  // namespace potluck

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  const auto self = arguments.size() == 2 ? potluck::parse_count(arguments[1]) : std::nullopt;
  std::cerr << (self ? potluck::run_peer(arguments[0], *self).error_or(potluck::Error()).message
                     : "usage: averager FOLDER INDEX")
            << '\n';
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
