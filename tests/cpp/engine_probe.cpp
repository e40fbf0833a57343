// engine-probe logits|gradient|cached MODEL_FOLDER IN OUT: runs the engine on a batch, for a test to compare with a
// peer. IN and OUT are safetensors files. IN has those of a Batch's arrays that the model takes, all as floats.
#include <iostream>

#include "engine/torch/torch_engine.h"
#include "weights/model_folder.h"
#include "weights/safetensors.h"

namespace potluck {
namespace {

Result<Batch> read_batch(const fs::path& path) {
  const auto file = TRY(SafetensorsFile::open(path));
  Batch batch;
  const auto read = [&]<class T>(const char* name, std::vector<T>& into) -> Result<> {
    const auto shape = file.shape(name);
    if (shape.empty()) return {};
    std::vector<float> values(count_values(shape));
    TRY(file.read(name, shape, values));
    for (const auto value : values) into.push_back(static_cast<T>(value));
    batch.samples = static_cast<std::uint32_t>(shape.front());
    return {};
  };
  TRY(read("tokens", batch.tokens));
  TRY(read("targets", batch.targets));
  TRY(read("segments", batch.segments));
  TRY(read("values", batch.values));
  TRY(read("labels", batch.labels));
  TRY(read("answers", batch.answers));
  return batch;
}

// With a statistic's change in place of a gradient.
Result<> write_gradient(Engine& engine, const Graph& graph, const Batch& batch, const fs::path& out) {
  std::vector<float> gradient(graph.size());
  engine.run_unit({.rule = Rule::sync, .batch = batch.samples}, [&](std::uint32_t) { return batch; }, gradient);
  std::vector<NamedTensor> tensors;
  tensors.reserve(graph.parameters.size());
  for (const auto& parameter : graph.parameters) {
    tensors.push_back(
        {parameter.name, parameter.shape, std::span(gradient).subspan(parameter.offset, parameter.size())});
  }
  return write_safetensors(out, tensors);
}

// The first row's logits from its second token on, with the cache.
Prediction predict_cached(Engine& engine, const Batch& batch) {
  Prediction prediction;
  for (std::size_t count = 2; count <= batch.tokens.size() / batch.samples; ++count) {
    prediction.logits.append_range(engine.next_logits(std::span(batch.tokens).first(count)));
  }
  return prediction;
}

Result<> probe(std::string_view mode, const fs::path& model, const fs::path& in, const fs::path& out) {
  const auto folder = TRY(ModelFolder::open(model));
  const auto& graph = folder.graph;
  std::vector<float> weights(graph.size());
  TRY(folder.read_weights(weights));
  auto batch = TRY(read_batch(in));
  const auto engine = make_torch_engine(graph, {.device = Device::cpu, .precision = Precision::float32});
  engine->load(weights);
  if (mode == "gradient") return write_gradient(*engine, graph, batch, out);
  batch.targets.clear();
  const auto [logits, order] = mode == "cached" ? predict_cached(*engine, batch) : engine->predict(batch);
  const auto width = graph.layers.back().shape.channels;
  std::vector<std::int64_t> shape{std::ssize(logits) / width, width};
  if (!batch.tokens.empty() && mode != "cached") shape = {batch.samples, shape[0] / batch.samples, width};
  std::vector<NamedTensor> tensors{{"logits", shape, logits}};
  if (!order.empty()) tensors.push_back({"order", {batch.samples, 2}, order});
  return write_safetensors(out, tensors);
}

}  // namespace
}  // namespace potluck

int main(int count, char** arguments) try {
  if (count != 5) return 2;
  const auto outcome = potluck::probe(arguments[1], arguments[2], arguments[3], arguments[4]);
  if (!outcome) std::cerr << outcome.error().message << '\n';
  return outcome ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
