#include "experts/expert_host.h"

#include <ranges>
#include <set>

#include "base/alarm.h"
#include "base/log.h"
#include "base/wording.h"
#include "client/hosted_experts.h"
#include "experts/aside_links.h"
#include "experts/expert_server.h"
#include "experts/host_memory.h"

namespace potluck {
namespace {

constexpr std::uint64_t expert_intake_bytes = 16 * expert_call_bytes;
constexpr std::uint64_t expert_answer_bytes = 16 * expert_call_bytes;
constexpr std::uint64_t arrays_for_each = 3;  // its weights, and their two moments
constexpr std::uint64_t spare_arrays = 3;     // a gradient, and weights on their way to and from the hub

constexpr Duration longest_ask = std::chrono::seconds(2);
constexpr int asks_in_lease = 5;
constexpr Duration glance_time{100};
constexpr Duration retry_time = std::chrono::seconds(2);
constexpr Duration piece_time = std::chrono::minutes(2);
constexpr Duration leaving_time = std::chrono::minutes(2);
// Saving takes at most a fifth of the time, and so of the uplink.
constexpr int rest_for_saving = 4;

class ExpertHost {
 public:
  ExpertHost(const Campaign& campaign, const Graph& whole, const Link& link, AsideLinks& aside, EngineProcess engine)
      : campaign_(campaign),
        link_(link),
        aside_(aside),
        layers_(whole),
        lease_(std::chrono::seconds(campaign.manifest.policy.lease_seconds)),
        server_(whole, campaign.manifest.training.optimizer, std::move(engine)) {}
  ExpertHost(ExpertHost&&) = delete;
  ~ExpertHost() { aside_.close(); }

  Result<Bytes> handle(const VolunteerKey& from, ByteView request, const std::stop_token& stop) {
    TRY(aside_.admit(from, stop));
    if (route_of(request) == PeerRoute::experts) return server_.handle(body_in(request), stop);
    if (route_of(request) != PeerRoute::roll) return fail(Cause::failed, "it has no such route");
    Roll roll;
    for (const auto& [expert, standing] : server_.held()) {
      if (!standing.retired) roll.experts.push_back(expert);
    }
    return copy_of(bytes_of(print_note(roll)));
  }

  // This thread only talks to the hub, so that no download costs it its charge. To leave is to have no capacity.
  Result<> run(std::uint32_t capacity, const std::stop_token& stop) {
    const std::jthread keeper(std::bind_front(&ExpertHost::keep, this));
    TRY(talk(capacity, stop));
    if (server_.held().empty()) return {};
    log_info("saving its experts at the hub");
    const Alarm alarm(leaving_time, {});
    TRY(talk(0, alarm.token()));
    if (server_.held().empty()) return {};
    return fail(Cause::failed, "the hub has not taken its experts, so their last steps are lost.");
  }

 private:
  using Charged = std::map<std::uint32_t, std::uint64_t>;  // with the steps of each that the hub has

  Result<> talk(std::uint32_t capacity, const std::stop_token& stop) {
    for (bool told = false; !stop.stop_requested(); sleep_for(std::min(longest_ask, lease_ / asks_in_lease), stop)) {
      const ChargeWish wish{capacity, std::vector(std::from_range, std::views::keys(server_.held()))};
      const auto charge =
          aside_.check_hosting(stop)
              .and_then([&] { return call_hub(request_with(PeerRoute::charge, wish), talk_time, stop); })
              .and_then(parse_note<Charge>);
      if (stop.stop_requested()) break;
      if (!charge && charge.error().cause != Cause::unreachable) return std::unexpected(charge.error());
      if (!charge && !told) log_warning("it goes on serving, and keeps trying the hub: " + charge.error().message);
      told = !charge;
      if (!charge) continue;
      if (charge->experts.size() > capacity ||
          std::ranges::any_of(charge->experts, [&](auto expert) { return expert >= layers_.count(); }))
        return fail(Cause::damaged, "the hub has charged it with experts that it cannot hold.");
      Charged saved(std::from_range, std::views::zip(charge->experts, charge->saved));
      server_.set_rate(charge->rate);
      charged_ = std::make_shared<const Charged>(std::move(saved));
      if (!wish.held.empty() || (!charge->over && capacity > 0)) continue;
      if (charge->over) log_info("the campaign is finished");
      break;
    }
    return {};
  }

  Result<Bytes> call_hub(ByteView request, Duration patience, const std::stop_token& stop) {
    return aside_.links().node().call(aside_.leaves().hub(stop), request, expert_text_bytes, patience, stop);
  }

  void keep(const std::stop_token& stop) {
    for (std::size_t told = 0; !stop.stop_requested();) {
      const auto busy = take_step(stop);
      if (!busy && !stop.stop_requested()) log_warning("trying again: " + busy.error().message);
      if (busy.value_or(false)) continue;
      if (const auto count = server_.held().size(); busy && std::exchange(told, count) != count && count > 0)
        log_info(format_text("serving {} of {}", say_count(count, "expert"), layers_.count()));
      sleep_for(busy ? glance_time : retry_time, stop);
    }
  }

  // One expert at a time, as the charge may change. Yields whether there was anything to do.
  Result<bool> take_step(const std::stop_token& stop) {
    const auto charged = charged_.load();
    const auto held = server_.held();
    for (const auto& [expert, standing] : held) {
      if (charged->contains(expert) && !standing.retired) continue;
      server_.retire(expert);
      TRY(save(expert, stop));
      server_.drop(expert);
      return true;
    }
    for (const auto expert : std::views::keys(*charged)) {
      if (held.contains(expert)) continue;
      TRY(adopt(expert, stop));
      return true;
    }
    if (clock_now() < save_at_) return false;
    const auto began = clock_now();
    for (const auto& [expert, steps] : *charged) {
      // A hub that was restored or promoted has less than it was sent.
      saved_steps_[expert] = std::min(saved_steps_[expert], steps);
      TRY(save(expert, stop));
    }
    save_at_ = clock_now() + std::max(2 * lease_, rest_for_saving * (clock_now() - began));
    return false;
  }

  Result<> adopt(std::uint32_t expert, const std::stop_token& stop) {
    Remote remote(link_, stop);  // a fresh one, as the hub's key may have changed
    const auto saved = TRY(experts_at(remote, stop)(layers_, expert));
    const auto& layer = layers_.of(expert);
    const auto& grid = campaign_.graph.layers[layer.index].spec.grid;
    auto prefix = expert - layer.first;
    for (auto sides = grid.size(); sides > (grid.size() > 1 ? 1U : 0U); --sides) {
      prefix /= grid[sides - 1];
      const auto name = prefix_name(layer, sides - 1, prefix);
      if (!announced_.contains(name)) TRY(aside_.links().node().announce(name));
      announced_.insert(name);
    }
    server_.adopt(saved);
    saved_steps_[expert] = saved.note.steps;
    return {};
  }

  Result<> save(std::uint32_t expert, const std::stop_token& stop) {
    if (server_.held().at(expert).steps == saved_steps_.at(expert)) return {};
    const auto copy = TRY(server_.copy(expert, stop));
    ExpertNote note{.expert = expert, .steps = copy.steps, .hash = hash_of(copy.values), .offset = 0};
    for (const ByteView piece : std::views::chunk(ByteView(copy.values), piece_bytes)) {
      auto request = request_with(PeerRoute::keep, note);
      append(request, piece);
      const auto sent = call_hub(request, piece_time, stop);
      if (!sent && sent.error().cause != Cause::missing) return std::unexpected(sent.error());
      if (!sent) {
        log_warning(format_text("its last steps of expert {} are lost: {}", expert, sent.error().message));
        server_.retire(expert);
        break;
      }
      note.offset = note.offset.value_or(0) + piece.size();
    }
    saved_steps_[expert] = copy.steps;
    return {};
  }

  const Campaign& campaign_;
  const Link& link_;
  AsideLinks& aside_;
  ExpertLayers layers_;
  Duration lease_;
  ExpertServer server_;
  std::atomic<std::shared_ptr<const Charged>> charged_ = std::make_shared<const Charged>();

  // The keeper's thread has these to itself.
  std::map<std::uint32_t, std::uint64_t> saved_steps_;
  std::set<std::string> announced_;
  Time save_at_ = clock_now() + 2 * lease_;
};

}  // namespace

std::uint64_t expert_host_memory(const Graph& graph, std::uint32_t experts) {
  std::uint64_t largest = 0;
  for (const ExpertLayers layers(graph); const auto& layer : layers.all())
    largest = std::max(largest, layer.expert->size());
  // Calls that wait have answers too, before those count as unread.
  return host_program_bytes + 2 * expert_intake_bytes + expert_answer_bytes +
         2 * activations_per_weight * ExpertServer::together_bytes +
         sizeof(float) * largest * (arrays_for_each * experts + spare_arrays);
}

Result<> run_expert_host(const Campaign& campaign, const ServeOptions& options, const std::stop_token& stop,
                         const Interposer& interposer) {
  const auto whole = whole_of(campaign).graph;
  auto capacity = std::min(ExpertLayers(whole).count(), options.most_blocks);
  while (capacity > 0 && expert_host_memory(whole, capacity) > options.memory_bytes) --capacity;
  if (capacity == 0) {
    return fail(Cause::input, "even one expert takes {} of memory, and it may use {}. Raise --memory.",
                say_bytes(expert_host_memory(whole, 1)), say_bytes(options.memory_bytes));
  }
  auto node = options.node;
  node.request_bytes = expert_call_bytes + 2 * expert_text_bytes;
  node.intake_bytes = expert_intake_bytes;
  node.answer_bytes = expert_answer_bytes;
  auto link = options.link;
  link.owner = campaign.manifest.owner;
  const auto aside = TRY(AsideLinks::open(campaign, link, AsideLinks::Role::host, node, stop));
  TRY(aside->check_hosting(stop));
  auto engine = TRY(EngineProcess::create(whole, options.engine));
  TRY(engine.start(stop));
  log_info(format_text("it has room for {}, in {}", say_count(capacity, "expert"),
                       say_bytes(expert_host_memory(whole, capacity))));
  ExpertHost host(campaign, whole, link, *aside, std::move(engine));
  aside->links().serve_blocks(interposer(std::bind_front(&ExpertHost::handle, &host)));
  return host.run(capacity, stop);
}

}  // namespace potluck
