#include "engine/cpu/network.h"

#include <cmath>
#include <numeric>
#include <ranges>

#include "engine/cpu/softmax.h"

namespace potluck::cpu {

bool can_run(const Graph& graph) {
  const auto& last = graph.layers.back();
  return graph.model.task == Task::next_token && last.spec.kind == LayerKind::linear &&
         graph.layers[last.inputs.front()].spec.kind == LayerKind::scored &&
         std::ranges::all_of(graph.layers | std::views::drop(1), has_operation);
}

Network::Network(const Graph& graph, const EngineOptions& options)
    : pass_(graph, options.precision == Precision::bfloat16, static_cast<int>(options.threads),
            Index{options.micro_batch} * graph.model.context),
      micro_batch_(options.micro_batch),
      operations_(graph.layers.size()),
      last_readers_(graph.layers.size()),
      edges_{0},
      losses_(options.threads) {
  for (std::size_t i = 1; i < graph.layers.size(); ++i) {
    operations_[i] = make_operation(pass_, i);
    for (const auto input : graph.layers[i].inputs) last_readers_[input] = i;
  }
  if (options.recompute) edges_.append_range(recompute_points(graph));
  edges_.push_back(graph.layers.size() - 1);
  starts_.resize(edges_.size() - 1);
  targets_.reserve(micro_batch_ * graph.model.context);
}

void Network::begin(const Store& store, std::uint64_t seed) {
  pass_.store = store;
  pass_.samples.chance = {.seed = seed};
  pass_.forget_gradients();
}

// The kernels trust their indices, and a campaign's owner made these.
void Network::check(const Batch& batch) const {
  const auto& model = pass_.graph.model;
  const auto within = [](std::int64_t least, std::int64_t end) {
    return [=](std::int32_t id) { return id >= least && id < end; };
  };
  if (batch.samples == 0 || batch.tokens.empty() || batch.tokens.size() % batch.samples != 0 ||
      batch.tokens.size() / batch.samples > model.context || batch.targets.size() != batch.tokens.size()) {
    throw std::invalid_argument("a batch does not have the model's shape");
  }
  if (!std::ranges::all_of(batch.tokens, within(0, model.vocabulary)) ||
      !std::ranges::all_of(batch.targets, within(no_target, pass_.graph.layers.back().shape.channels))) {
    throw std::invalid_argument("a batch has a token that is not in the model's vocabulary");
  }
}

double Network::add_gradient(const Batch& batch) {
  check(batch);
  auto& samples = pass_.samples;
  samples.length = std::ssize(batch.tokens) / batch.samples;
  const auto count = std::max<Index>(1, std::ssize(batch.targets) - std::ranges::count(batch.targets, no_target));
  double loss = 0;
  const auto parts = (batch.samples + micro_batch_ - 1) / micro_batch_;
  for (Index part = 0; part < parts; ++part) {
    const auto [first, end] = share_of(batch.samples, 1, part, parts);
    samples.tokens = std::span(batch.tokens).subspan(first * samples.length, (end - first) * samples.length);
    samples.targets = std::span(batch.targets).subspan(first * samples.length, samples.tokens.size());
    targets_.clear();
    std::ranges::remove_copy(samples.targets, std::back_inserter(targets_), no_target);
    if (!targets_.empty()) loss += add_part(1 / static_cast<float>(count));
    samples.chance.first_sample += end - first;
  }
  if (!std::isfinite(loss)) throw NotFinite("the loss is not finite");
  return loss / static_cast<double>(count);
}

void Network::end_gradient() {
  for (std::size_t i = 0; i < pass_.graph.parameters.size(); ++i) {
    if (pass_.trains(i)) pass_.gradient(i);
  }
  pass_.forget_gradients();
}

double Network::add_part(float scale) {
  const auto stretches = starts_.size();
  for (std::size_t i = 1; i < stretches; ++i) {
    forward(edges_[i - 1] + 1, edges_[i], /*keep=*/false);
    starts_[i] = pass_.outputs[edges_[i]];
  }
  double loss = 0;
  for (auto i = stretches; i-- > 0;) {
    pass_.outputs[edges_[i]] = std::exchange(starts_[i], {});
    if (pass_.wanted[edges_[i + 1]] || i + 1 == stretches) forward(edges_[i] + 1, edges_[i + 1], /*keep=*/true);
    if (i + 1 == stretches) loss = score(scale);
    pass_.outputs[edges_[i]] = pass_.outputs[edges_[i + 1]] = {};
    backward(edges_[i] + 1, edges_[i + 1]);
    if (!pass_.wanted[edges_[i]]) pass_.gradients[edges_[i]] = {};
  }
  return loss;
}

void Network::forward(std::size_t first, std::size_t last, bool keep) {
  for (auto i = first; i <= last; ++i) {
    pass_.outputs[i] = operations_[i]->forward();
    if (!keep || !pass_.wanted[i]) operations_[i]->forget();
    for (const auto input : pass_.graph.layers[i].inputs) {
      if (last_readers_[input] == i) pass_.outputs[input] = {};
    }
  }
}

void Network::backward(std::size_t first, std::size_t last) {
  for (auto i = last; i >= first; --i) {
    const auto gradient = std::exchange(pass_.gradients[i], {});
    if (gradient && pass_.wanted[i]) operations_[i]->backward(gradient);
    operations_[i]->forget();
  }
}

// The logits become their own gradient, as with a large vocabulary they are the largest array of all.
double Network::score(float scale) {
  const auto& logits = pass_.gradients.back() = pass_.outputs.back();
  std::ranges::fill(losses_, 0);
  in_parts(pass_.threads, logits.rows, tile_rows, [&](Index first, Index end, Index part) {
    losses_[part] = cross_entropy(logits.lines(first, end), &targets_[first], scale, logits.lines(first, end));
  });
  return std::accumulate(losses_.begin(), losses_.end(), 0.0);
}

}  // namespace potluck::cpu
