#include "experts/expert_caller.h"

#include <cstring>

#include "base/log.h"
#include "base/threads.h"
#include "base/wording.h"
#include "experts/leaves.h"

namespace potluck {
namespace {

constexpr unsigned consignments_at_once = 64;
constexpr Duration quiet_time = std::chrono::minutes(1);

}  // namespace

ExpertCaller::ExpertCaller(const Campaign& campaign, Node& node, KnownExperts::MayHost may_host)
    : campaign_(campaign), node_(node), layers_(campaign.graph), known_(campaign.graph, node, std::move(may_host)) {}

std::vector<ExpertCaller::Consignment> ExpertCaller::share_out(const ExpertLayer& layer,
                                                               const KnownExperts::Hosts& hosts,
                                                               std::span<const std::int32_t> chosen, ExpertRows like) {
  std::vector<std::vector<std::size_t>> places(layer.count);
  for (std::size_t place = 0; place < chosen.size(); ++place) {
    if (chosen[place] != no_expert) places[chosen[place]].push_back(place);
  }
  const auto most_rows = expert_call_bytes / row_weight(layer, like.tokens);
  std::vector<Consignment> all;
  std::map<const Peer*, std::size_t> open;
  for (std::uint32_t expert = 0; expert < layer.count; ++expert) {
    const auto& host = hosts[expert];
    for (std::span rest(places[expert]); host && !rest.empty(); rest = rest.subspan(like.rows)) {
      if (open.try_emplace(host.get(), all.size()).second) all.push_back({host});
      auto& consignment = all[open.at(host.get())];
      like.expert = layer.first + expert;
      like.rows = static_cast<std::uint32_t>(std::min(rest.size(), most_rows - consignment.places.size()));
      consignment.call.parts.push_back(like);
      consignment.places.append_range(rest.first(like.rows));
      if (consignment.places.size() == most_rows || consignment.call.parts.size() == most_expert_parts)
        open.erase(host.get());
    }
  }
  return all;
}

Result<Bytes> ExpertCaller::send(const ExpertLayer& layer, const Consignment& consignment, const Batch& batch,
                                 const std::stop_token& stop) {
  const auto top = campaign_.graph.layers[layer.index].spec.top;
  auto one = consignment.call.parts.front();
  one.rows = 1;
  const auto sizes = PartSizes::of(layer, one);
  auto request = request_with(PeerRoute::experts, consignment.call);
  request.reserve(request.size() + sizeof(float) * consignment.places.size() * (sizes.input + sizes.gradient));
  for (std::span rest(consignment.places); const auto& part : consignment.call.parts) {
    const auto own = std::exchange(rest, rest.subspan(part.rows)).first(part.rows);
    for (const auto place : own)
      append(request, bytes_of(std::span(batch.values).subspan(place / top * sizes.input, sizes.input)));
    for (const auto place : own)
      append(request, bytes_of(std::span(batch.answers).subspan(place * sizes.gradient, sizes.gradient)));
  }
  const auto bytes = sizeof(float) * consignment.places.size() * sizes.answer;
  const Duration patience(static_cast<std::int64_t>(1000 * campaign_.manifest.training.expert_seconds));
  auto answer = TRY(node_.call(*consignment.host, request, bytes, patience, stop));
  if (answer.size() != bytes) return fail(Cause::damaged, "its values have the wrong shape");
  if (!all_finite(answer)) return fail(Cause::damaged, "its values are not finite");
  return answer;
}

void ExpertCaller::note_failure(const VolunteerKey& host, const Error& error) {
  const std::scoped_lock lock(mutex_);
  ++failures_;
  if (clock_now() < quiet_until_) return;
  quiet_until_ = clock_now() + quiet_time;
  log_warning(format_text("left out the experts of {}, the last to host {}: {}",
                          say_count(std::exchange(failures_, 0), "failed call"), host.brief(), error.message));
}

Result<Batch> ExpertCaller::dispatch(std::uint32_t index, Batch batch, const std::stop_token& stop) {
  const auto& layer = *std::ranges::find(layers_.all(), index, &ExpertLayer::index);
  const auto top = campaign_.graph.layers[index].spec.top;
  const auto tokens = static_cast<std::uint32_t>(batch.values.size() / batch.samples / layer.input_values(1));
  const ExpertRows like{.tokens = tokens, .backward = !batch.labels.empty()};
  if (row_weight(layer, tokens) > expert_call_bytes)
    return fail(Cause::failed, "one input of an expert weighs more than a call's {}", say_bytes(expert_call_bytes));
  if (!like.backward) {
    batch.labels.resize(std::size_t{batch.samples} * top);
    TRY(known_.choose(layer, batch.answers, batch.labels, stop));
  }
  const auto all = share_out(layer, known_.hosts_of(layer), batch.labels, like);
  std::vector<Result<Bytes>> answers(all.size());
  parallel_for(all.size(), consignments_at_once, [&](std::size_t i) { answers[i] = send(layer, all[i], batch, stop); });
  if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
  std::vector<float> row(PartSizes::of(layer, like).answer);
  Batch made{.samples = batch.samples,
             .values = std::vector<float>(row.size() * batch.samples * (like.backward ? 1 : top)),
             .labels = std::vector(batch.labels.size(), no_expert)};
  for (std::size_t i = 0; i < all.size(); ++i) {
    known_.note_call(all[i].host->key, answers[i].has_value());
    if (!answers[i]) {
      note_failure(all[i].host->key, answers[i].error());
      continue;
    }
    for (ByteReader reader(*answers[i]); const auto place : all[i].places) {
      std::memcpy(row.data(), reader.take(sizeof(float) * row.size()).data(), sizeof(float) * row.size());
      const auto into = std::span(made.values).subspan((like.backward ? place / top : place) * row.size(), row.size());
      std::ranges::transform(row, into, into.begin(), std::plus());
      made.labels[place] = batch.labels[place];
    }
  }
  return made;
}

Dispatcher dispatcher_over(const Campaign& campaign, std::shared_ptr<PeerLinks> links) {
  struct Linked {
    std::shared_ptr<PeerLinks> links;
    Leaves leaves{*links};
    ExpertCaller caller;

    Linked(const Campaign& of, std::shared_ptr<PeerLinks> own)
        : links(std::move(own)), caller(of, links->node(), std::bind_front(&Leaves::may_host, &leaves)) {}
  };
  const auto linked = std::make_shared<Linked>(campaign, std::move(links));
  return std::bind_front(&ExpertCaller::dispatch, std::shared_ptr<ExpertCaller>(linked, &linked->caller));
}

}  // namespace potluck
