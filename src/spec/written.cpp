// The family `graph`: layers as the owner wrote them.
#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "spec/builder.h"
#include "spec/experts.h"

namespace potluck {
namespace {

constexpr std::size_t longest_name = 100;
constexpr std::ptrdiff_t deepest_repeats = 4;

std::string key_of(std::size_t index) { return "model.layer." + std::to_string(index); }

bool is_plain(const std::string& name) {
  return name.size() <= longest_name && std::ranges::all_of(name, [](char c) {
           return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '-';
         });
}

// A key that a layer would ignore is a mistake.
const char* idle_key(const LayerSpec& spec) {
  using enum LayerKind;
  const auto is = [&](auto... kinds) { return ((spec.kind == kinds) || ...); };
  const std::initializer_list<std::pair<const char*, bool>> keys{
      {"inputs", !spec.inputs.empty() && is(repeat, experts)},
      {"width", spec.width > 0 && !is(embedding, linear, convolution, lstm)},
      {"bias", spec.bias && !is(linear, convolution, attention, layer_norm, batch_norm)},
      {"tie", !spec.tie.empty() && !is(embedding, linear, convolution)},
      {"kernel", spec.kernel > 0 && !is(convolution, max_pool, average_pool)},
      {"stride", spec.stride > 0 && !is(convolution, max_pool, average_pool)},
      {"padding", spec.padding && !is(convolution, max_pool, average_pool)},
      {"heads", spec.heads > 0 && !is(attention)},
      {"kv_heads", spec.kv_heads > 0 && !is(attention)},
      {"rotary", spec.rotary && !is(attention)},
      {"rate", spec.rate > 0 && !is(dropout)},
      {"deviation", spec.deviation > 0 && !is(embedding, positions, segments, linear, convolution, attention, lstm)},
      {"first", !spec.first.empty() && !is(repeat, experts)},
      {"times", spec.times > 0 && !is(repeat)},
      {"shared", spec.shared && !is(repeat)},
      {"grid", !spec.grid.empty() && !is(experts)},
      {"top", spec.top > 0 && !is(experts)},
      {"balance", spec.balance && !is(experts)}};
  const auto* found = std::ranges::find(keys, true, &std::pair<const char*, bool>::second);
  return found == keys.end() ? nullptr : found->first;
}

// A host runs an expert on its input alone, and again for the backward pass.
bool suits_an_expert(const LayerSpec& spec) {
  using enum LayerKind;
  const std::array others{embedding, positions, segments, batch_norm, dropout, repeat, experts};
  return spec.tie.empty() && std::ranges::find(others, spec.kind) == others.end();
}

bool mixes_tokens(const LayerSpec& spec) { return spec.kind == LayerKind::attention || spec.kind == LayerKind::lstm; }

std::size_t add_self_attention(GraphBuilder& graph, const LayerSpec& spec, std::size_t x) {
  const auto project = [&](const char* part, std::size_t from, std::int64_t width) {
    return graph.linear(spec.name + part, from, static_cast<std::uint32_t>(width), spec.bias.value_or(true),
                        spec.deviation);
  };
  const auto width = graph.shape(x).channels;
  const auto narrow = spec.heads > 0 && spec.kv_heads > 0 ? width / spec.heads * spec.kv_heads : width;
  const auto mixed =
      graph.add(spec, {project(".query", x, 0), project(".key", x, narrow), project(".value", x, narrow)});
  return project(".output", mixed, 0);
}

std::size_t add_written(GraphBuilder& graph, const LayerSpec& spec, const std::vector<std::size_t>& inputs) {
  const bool projects = spec.kind == LayerKind::attention && inputs.size() == 1;
  return projects ? add_self_attention(graph, spec, inputs.front()) : graph.add(spec, inputs);
}

class WrittenGraph {
 public:
  explicit WrittenGraph(GraphBuilder& graph) : graph_(graph), specs_(graph.model().graph), runs_(specs_.size()) {}

  void build() {
    graph_.blame("model.family");
    if (specs_.empty()) graph_.refuse("the family `graph` needs layers. Write each under [[model.layer]].");
    for (std::size_t i = 0; i < specs_.size(); ++i) check(i);
    std::uint64_t turns = 0;
    for (std::size_t i = 0; i < specs_.size();) {
      graph_.blame(key_of(i));
      // Repeats that add no layer still take time.
      if (++turns > 2 * limits::layers) graph_.refuse("the repeats make more layers than the limit of 20000.");
      if (experts_.contains(i)) {
        i = add_experts(experts_.at(i));
      } else {
        i = specs_[i].kind == LayerKind::repeat ? repeat(i) : add(i);
      }
    }
    finish();
  }

 private:
  // The layers from `first` up to the repeat itself.
  struct Block {
    std::size_t first = 0;
    std::size_t end = 0;
  };

  void check(std::size_t i) {
    graph_.blame(key_of(i));
    auto& spec = specs_[i];
    const auto kind = std::string(name_of(spec.kind));
    if (spec.kind == LayerKind::input) graph_.refuse("this layer needs a `kind`, such as \"linear\".");
    if (const char* key = idle_key(spec)) graph_.refuse("`" + std::string(key) + "` has no effect on " + kind + ".");
    if (spec.name.empty()) spec.name = kind + "_" + std::to_string(i + 1);
    if (!is_plain(spec.name)) graph_.refuse("a layer's name may have only letters, digits, _ and -.");
    if (spec.name == "input" || places_.contains(spec.name)) graph_.refuse("the name `" + spec.name + "` is taken.");
    for (const auto& name : spec.inputs) {
      if (name != "input") used_.insert(earlier(name));
    }
    if (spec.inputs.empty() && i > 0) used_.insert(i - 1);
    if (spec.kind == LayerKind::dropout && spec.rate == 0) graph_.refuse("dropout needs a `rate`, such as 0.1.");
    if (spec.kind == LayerKind::segments && graph_.model().task != Task::masked) {
      graph_.refuse("only the task `masked` has segments.");
    }
    if (spec.kind == LayerKind::repeat) check_repeat(i);
    if (spec.kind == LayerKind::experts) check_experts(i);
    places_[spec.name] = i;
  }

  void check_repeat(std::size_t i) {
    if (specs_[i].first.empty() || specs_[i].times == 0) graph_.refuse("repeat needs `first` and `times`.");
    const Block block{.first = earlier(specs_[i].first), .end = i};
    for (const auto& other : blocks_) {
      if (other.first < block.first && block.first <= other.end) graph_.refuse("this repeat starts within another.");
    }
    if (within_experts_.contains(block.first) && !experts_.contains(block.first))
      graph_.refuse("this repeat starts within an expert.");
    blocks_.push_back(block);
    for (const auto& inner : blocks_) {
      if (inner.first < block.first || ++depths_[inner.end] <= deepest_repeats) continue;
      graph_.refuse("repeats lie within each other deeper than the limit of 4.");
    }
  }

  void check_experts(std::size_t i) {
    if (specs_[i].first.empty() || specs_[i].grid.empty())
      graph_.refuse("experts need `first`, and a `grid` such as [4, 4].");
    const Block block{.first = earlier(specs_[i].first), .end = i};
    if (i - block.first > most_expert_layers) graph_.refuse("an expert has more layers than the limit of 64.");
    for (auto inner = block.first; inner < i; ++inner) {
      const auto& spec = specs_[inner];
      const auto what = "`" + spec.name + "` cannot be part of an expert";
      if (!suits_an_expert(spec)) graph_.refuse(what + ", which has no tables, ties, statistics, dropout or blocks.");
      if (mixes_tokens(spec) && graph_.model().task == Task::masked)
        graph_.refuse(what + " under the task `masked`, as it could not tell tokens from padding.");
      within_experts_.insert(inner);
    }
    within_experts_.insert(i);
    experts_[block.first] = block;
  }

  std::size_t earlier(const std::string& name) const {
    const auto found = places_.find(name);
    if (found == places_.end()) graph_.refuse("no earlier layer is named `" + name.substr(0, longest_name) + "`.");
    return found->second;
  }

  // Within a block that runs again, the layer just before it stands for the last run's output.
  std::size_t output_of(const std::string& name, std::size_t reader) const {
    const auto after = name == "input" ? 0 : places_.at(name) + 1;
    if (after > 0 && within_experts_.contains(after - 1) && specs_[after - 1].kind != LayerKind::experts)
      graph_.refuse("`" + name + "` is part of an expert. Read the layer of experts.");
    for (const auto& block : blocks_) {
      if (block.first == after && reader < block.end && runs_[block.end] > 0) return outputs_.at(block.end);
    }
    return after == 0 ? 0 : outputs_.at(after - 1);
  }

  std::size_t repeat(std::size_t i) {
    outputs_[i] = last_;
    if (++runs_[i] < specs_[i].times) return places_.at(specs_[i].first);
    runs_[i] = 0;
    return i + 1;
  }

  // Each run of a block has tensors of its own, unless it is shared.
  std::string name_in_run(std::size_t i) const {
    auto name = specs_[i].name;
    for (const auto& block : blocks_) {
      if (block.first <= i && i < block.end && !specs_[block.end].shared)
        name += "." + std::to_string(runs_[block.end]);
    }
    return name;
  }

  std::size_t add(std::size_t i) {
    auto spec = specs_[i];
    std::vector<std::size_t> inputs;
    inputs.reserve(spec.inputs.size());
    for (const auto& name : spec.inputs) inputs.push_back(output_of(name, i));
    if (inputs.empty()) inputs.push_back(last_);
    spec.name = name_in_run(i);
    if (!spec.tie.empty()) spec.tie = name_in_run(earlier(spec.tie));
    if (i + 1 == specs_.size() && spec.kind == LayerKind::linear && graph_.model().task != Task::swav) {
      graph_.begin_head();
      if (spec.width == 0) spec.width = outputs();
      if (scores_tokens()) inputs.front() = graph_.add({.kind = LayerKind::scored}, inputs.front());
    }
    outputs_[i] = last_ = add_written(graph_, spec, inputs);
    return i + 1;
  }

  // The layers of the block are what each expert is.
  std::size_t add_experts(const Block& block) {
    const auto own = std::span(specs_).subspan(block.first, block.end - block.first);
    auto input = graph_.shape(last_);
    if (input.form == Shape::Form::ids) graph_.refuse("experts take numbers. Put an embedding before them.");
    if (input.form == Shape::Form::sequence && std::ranges::none_of(own, mixes_tokens))
      input = {.channels = input.channels};
    const auto& model = graph_.model();
    GraphBuilder expert({.family = Family::graph,
                         .task = model.task == Task::next_token ? model.task : Task::classify,
                         .epsilon = model.epsilon,
                         .context = model.context,
                         .positions = model.positions,
                         .rope = model.rope},
                        input);
    std::map<std::string, std::size_t> outputs{{block.first == 0 ? "input" : specs_[block.first - 1].name, 0}};
    for (std::size_t i = 0, last = 0; i < own.size(); ++i) {
      expert.blame(key_of(block.first + i));
      std::vector<std::size_t> inputs;
      for (const auto& name : own[i].inputs) {
        if (!outputs.contains(name)) expert.refuse("an expert reads only the layer just before it, and its own.");
        inputs.push_back(outputs.at(name));
      }
      last = outputs[own[i].name] = add_written(expert, own[i], inputs.empty() ? std::vector{last} : inputs);
    }
    graph_.blame(key_of(block.end));
    auto spec = specs_[block.end];
    spec.name = name_in_run(block.end);
    outputs_[block.end] = last_ = graph_.add_experts(spec, last_, std::move(expert).finish());
    return block.end + 1;
  }

  bool scores_tokens() const { return graph_.model().input == Input::text; }
  std::uint32_t outputs() const { return scores_tokens() ? graph_.model().vocabulary : graph_.model().outputs; }

  void finish() {
    for (std::size_t i = 0; i + 1 < specs_.size(); ++i) {
      graph_.blame(key_of(i));
      if (!used_.contains(i))
        graph_.refuse("nothing uses `" + specs_[i].name + "`. Name it in a later layer's `inputs`.");
    }
    graph_.blame(key_of(specs_.size() - 1));
    if (graph_.model().task == Task::swav) return add_swav_head(graph_, last_);
    if (specs_.back().kind != LayerKind::linear) {
      graph_.refuse("the last layer must be linear. The task's loss takes its outputs as they are.");
    }
    if (std::cmp_not_equal(graph_.shape(last_).channels, outputs())) {
      graph_.refuse("the last layer must have the task's " + std::to_string(outputs()) +
                    " outputs. Leave out its `width`.");
    }
  }

  GraphBuilder& graph_;
  std::vector<LayerSpec> specs_;
  std::vector<std::uint32_t> runs_;       // for a repeat, how many of its runs are done
  std::vector<Block> blocks_;             // inner ones first
  std::map<std::size_t, Block> experts_;  // by their first layer
  std::set<std::size_t> within_experts_;
  std::map<std::string, std::size_t> places_;
  std::map<std::size_t, std::ptrdiff_t> depths_;  // for a repeat, how many it lies in, itself too
  std::set<std::size_t> used_;
  std::map<std::size_t, std::size_t> outputs_;  // a written layer's place, to its newest layer in the graph
  std::size_t last_ = 0;
};

}  // namespace

void build_written(GraphBuilder& graph) { WrittenGraph(graph).build(); }

}  // namespace potluck
