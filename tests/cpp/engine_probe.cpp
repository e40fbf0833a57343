// engine-probe MODEL_FOLDER WINDOWS OUT: writes the first window's logits, and the gradient of all, for a test to
// compare.
#include <iostream>

#include "engine/torch/torch_engine.h"
#include "weights/model_folder.h"

namespace potluck {
namespace {

Result<> probe(const fs::path& model, const fs::path& windows_file, const fs::path& out) {
  const auto folder = TRY(ModelFolder::open(model));
  const auto& graph = folder.graph;
  std::vector<float> weights(graph.size());
  TRY(folder.read_weights(weights));
  const auto bytes = TRY(read_file(windows_file, limits::MiB));
  Tokens windows(bytes.size() / sizeof(Token));
  std::memcpy(windows.data(), bytes.data(), bytes.size());

  const auto engine = make_torch_engine(graph, {.device = Device::cpu, .precision = Precision::float32});
  engine->load(weights);
  const auto logits = engine->logits(std::span(windows).first(graph.context));
  std::vector<float> gradient(graph.size());
  const auto batch = static_cast<std::uint32_t>(windows.size() / (graph.context + 1));
  engine->run_unit({.rule = Rule::sync, .batch = batch}, windows, gradient);

  std::vector<NamedTensor> tensors{{"logits", {graph.context, graph.layers.back().width}, logits}};
  for (const auto& parameter : graph.parameters) {
    tensors.push_back(
        {parameter.name, parameter.shape, std::span(gradient).subspan(parameter.offset, parameter.size())});
  }
  return write_safetensors(out, tensors);
}

}  // namespace
}  // namespace potluck

int main(int count, char** arguments) {
  if (count != 4) return 2;
  const auto outcome = potluck::probe(arguments[1], arguments[2], arguments[3]);
  if (!outcome) std::cerr << outcome.error().message << '\n';
  return outcome ? 0 : 1;
}
