// expert-probe LINK FAULT: a host of experts whose calls go wrong: `tenth` of them fail, or all are `nan`, `short` or
// `silent`. expert-probe LINK CALLERS ROWS SECONDS: calls each expert of the one host in turn, forward and backward,
// and prints the samples a second.
#include <iostream>
#include <random>

#include "base/random.h"
#include "base/text.h"
#include "client/held_keys.h"
#include "client/remote.h"
#include "experts/aside_links.h"
#include "experts/expert_host.h"
#include "experts/known_experts.h"
#include "probe_main.h"

namespace potluck {
namespace {

Result<Bytes> spoil(std::string_view fault, const Node::Handler& handler, const VolunteerKey& from, ByteView request,
                    const std::stop_token& stop) {
  if (route_of(request) != PeerRoute::experts) return handler(from, request, stop);
  if (fault == "tenth" && std::random_device()() % 10 == 0) return fail(Cause::failed, "one call in ten fails");
  if (fault == "silent") sleep_for(std::chrono::minutes(1), stop);
  auto answer = TRY(handler(from, request, stop));
  if (fault == "short") answer.resize(answer.size() - sizeof(float));
  if (fault == "nan") std::ranges::fill(std::span(answer).last(sizeof(float)), UINT8_MAX);
  return answer;
}

Result<> flood(const Campaign& campaign, const Link& link, unsigned callers, std::uint32_t rows, Duration length) {
  const auto aside = TRY(AsideLinks::open(campaign, link, AsideLinks::Role::caller, {}, {}));
  auto& node = aside->links().node();
  const auto layer = ExpertLayers(campaign.graph).all().front();
  KnownExperts known(campaign.graph, node, std::bind_front(&Leaves::may_host, &aside->leaves()));
  std::array<std::int32_t, 2> chosen{};
  TRY(known.choose(layer, std::vector<float>(layer.count), chosen, {}));
  const auto host = *known.hosts_of(layer).front();
  std::vector<float> values(rows * layer.input_values(1));
  Random random(0, Stream::faults);
  for (auto& value : values) value = static_cast<float>(4 * random.fraction() - 2);
  std::atomic<std::uint64_t> done = 0;
  std::atomic<std::uint64_t> failed = 0;
  const auto start = clock_now() + length / 5;
  parallel_for(callers, callers, [&](std::size_t caller) {
    for (auto turn = static_cast<std::uint32_t>(caller); clock_now() < start + length; ++turn) {
      for (const bool backward : {false, true}) {
        auto request = request_with(PeerRoute::experts, ExpertCall{{{turn % layer.count, rows, 1, backward}}});
        for (int array = 0; array <= (backward ? 1 : 0); ++array) append(request, bytes_of(values));
        if (!node.call(host, request, expert_call_bytes, talk_time, {})) ++failed;
      }
      if (clock_now() > start && clock_now() <= start + length) done += rows;
    }
  });
  if (failed > 0) return fail(Cause::failed, "{} calls failed", failed.load());
  std::cout << format_text("samples a second: {}\n", static_cast<double>(done) / seconds_of(length));
  return {};
}

Result<> probe(std::span<const std::string> words) {
  if (words.size() != 2 && words.size() != 4)
    return fail(Cause::input, "usage: expert-probe LINK (FAULT | CALLERS ROWS SECONDS)");
  auto link = TRY(Link::parse(words[0]));
  link.keys = {TRY(volunteer_key(TRY(find_home())))};
  const auto campaign = TRY(Remote(link, {}).campaign());
  const auto number = [&](std::size_t at) { return static_cast<std::uint32_t>(parse_count(words[at]).value_or(1)); };
  if (words.size() == 4) return flood(campaign, link, number(1), number(2), std::chrono::seconds(number(3)));
  return run_expert_host(campaign, {.link = link, .engine = {.device = Device::cpu}, .memory_bytes = 4 * limits::GiB},
                         {}, [&](const Node::Handler& handler) { return std::bind_front(spoil, words[1], handler); });
}

}  // namespace
}  // namespace potluck

int main(int count, char** words) { return potluck::run_probe(count, words, potluck::probe); }
