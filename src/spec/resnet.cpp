// ResNet (He et al., 2016), in the form that strides in a bottleneck's middle.
#include <utility>

#include "spec/builder.h"

namespace potluck {
namespace {

constexpr std::uint32_t widest = 32'768;

struct Filter {
  std::uint32_t width = 0;
  std::uint32_t kernel = 1;
  std::uint32_t stride = 1;
};

std::size_t convolve(GraphBuilder& graph, const std::string& name, std::size_t x, Filter filter) {
  x = graph.add({.kind = LayerKind::convolution,
                 .name = name + ".convolution",
                 .width = filter.width,
                 .bias = false,
                 .kernel = filter.kernel,
                 .stride = filter.stride},
                x);
  return graph.add({.kind = LayerKind::batch_norm, .name = name + ".normalization"}, x);
}

std::size_t resnet_block(GraphBuilder& graph, const std::string& name, std::size_t x, std::uint32_t width,
                         std::uint32_t stride) {
  const auto filters = graph.model().bottleneck ? std::vector<Filter>{{width / 4}, {width / 4, 3, stride}, {width}}
                                                : std::vector<Filter>{{width, 3, stride}, {width, 3}};
  auto y = x;
  for (std::size_t i = 0; i < filters.size(); ++i) {
    y = convolve(graph, name + ".layer." + std::to_string(i), i == 0 ? y : graph.activation(y), filters[i]);
  }
  if (std::cmp_not_equal(graph.shape(x).channels, width) || stride != 1)
    x = convolve(graph, name + ".shortcut", x, {width, 1, stride});
  return graph.activation(graph.add({.kind = LayerKind::add}, {y, x}));
}

void check_stages(GraphBuilder& graph) {
  const auto& model = graph.model();
  graph.blame("model.blocks");
  if (model.blocks.empty() || model.blocks.size() != model.widths.size()) {
    graph.refuse("`blocks` and `widths` must each have one number for each stage.");
  }
  for (std::size_t i = 0; i < model.blocks.size(); ++i) {
    if (model.blocks[i] == 0 || model.widths[i] < 4 || model.widths[i] > widest) {
      graph.refuse("each stage needs a block or more, and a width from 4 to 32,768.");
    }
  }
  graph.blame("model.width");
}

}  // namespace

void build_resnet(GraphBuilder& graph) {
  const auto& model = graph.model();
  check_stages(graph);
  auto x = graph.activation(convolve(graph, "resnet.embedder.embedder", 0, {model.width, 7, 2}));
  x = graph.add({.kind = LayerKind::max_pool, .kernel = 3, .stride = 2, .padding = 1}, x);
  for (std::size_t stage = 0; stage < model.blocks.size(); ++stage) {
    for (std::uint32_t i = 0; i < model.blocks[stage]; ++i) {
      const auto name = "resnet.encoder.stages." + std::to_string(stage) + ".layers." + std::to_string(i);
      x = resnet_block(graph, name, x, model.widths[stage], stage > 0 && i == 0 ? 2 : 1);
    }
  }
  x = graph.add({.kind = LayerKind::global_pool}, x);
  if (model.task == Task::swav) return add_swav_head(graph, x);
  graph.begin_head();
  graph.linear("classifier.1", x, model.outputs, true);
}

}  // namespace potluck
