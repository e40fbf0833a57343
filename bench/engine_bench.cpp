// engine-bench SETTINGS: times the engine's steps on random tokens. Both SETTINGS and what it prints are JSON.
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <malloc.h>

#include <atomic>
#include <chrono>
#include <iostream>

#include "base/json.h"
#include "base/random.h"
#include "engine/torch/torch_engine.h"

namespace {

std::atomic<std::uint64_t> allocations = 0;

}  // namespace

void* operator new(std::size_t bytes) {
  ++allocations;
  if (auto* memory = std::malloc(std::max<std::size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace potluck {
namespace {

// Stands for a GPU's memory. It holds every tensor but the loaded weights and the result, and runs out.
class Card final : public c10::Allocator {
 public:
  static inline std::atomic<std::size_t> held = 0;
  static inline std::size_t peak = 0;
  static inline std::size_t limit = 0;

  c10::DataPtr allocate(std::size_t bytes) override {
    TORCH_CHECK_WITH(OutOfMemoryError, held + bytes <= limit, "the card is full");
    auto* memory = c10::alloc_cpu(bytes);
    peak = std::max(peak, held += ::malloc_usable_size(memory));
    return {memory, memory, release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }

 private:
  static void release(void* memory) {
    held -= ::malloc_usable_size(memory);
    c10::free_cpu(memory);
  }
};

template <class T>
T part_of(const Json& changes, const T& defaults) {
  auto all = json_of(defaults);
  all.merge_patch(changes);
  auto found = record_of<T>(all, "a setting", UnknownFields::refuse);
  if (!found) throw std::invalid_argument(found.error().message);
  return *found;
}

std::vector<float> draw_weights(const Graph& graph) {
  std::vector<float> weights(graph.size());
  std::uint32_t state = 1;
  for (const auto& parameter : graph.parameters) {
    for (auto& weight : std::span(weights).subspan(parameter.offset, parameter.size())) {
      state = state * 1664525 + 1013904223;
      weight =
          parameter.initial_mean + parameter.initial_deviation * (static_cast<float>(state) * 0x1p-30F - 2) * 0.87F;
    }
  }
  return weights;
}

Batch random_batch(const ModelSpec& model, std::uint32_t samples, std::uint32_t step) {
  Batch batch{.samples = samples};
  Random random(step, Stream::windows);
  for (std::uint32_t i = 0; i < samples * model.context; ++i) {
    batch.tokens.push_back(static_cast<std::int32_t>(random.below(model.vocabulary)));
    batch.targets.push_back(static_cast<std::int32_t>(random.below(model.vocabulary)));
  }
  return batch;
}

// A unit for each line of standard input, so that its caller can take turns between it and a peer.
void run(const Json& settings) {
  const auto family = part_of(Json{{"family", settings.at("model").at("family")}}, ModelSpec()).family;
  const auto graph = build_graph(part_of(settings.at("model"), default_model(family)));
  const auto task = part_of(settings.at("unit"), UnitTask());
  static Card card;
  Card::limit = settings.value("card_bytes", std::size_t{0});
  if (Card::limit > 0) c10::SetCPUAllocator(&card, /*priority=*/1);
  const auto engine = make_torch_engine(graph, part_of(settings.at("engine"), EngineOptions()),
                                        settings.value("plain", false) ? KernelChoice::plain : KernelChoice::best);
  const auto weights = draw_weights(graph);
  std::vector<float> result(graph.moving_size());
  std::vector<std::uint64_t> before(task.steps);
  std::vector<std::uint64_t> after(task.steps);
  for (std::string line; std::getline(std::cin, line);) {
    const auto start = std::chrono::steady_clock::now();
    engine->load(weights);
    const auto batches = [&](std::uint32_t step) {
      if (step == 0) Card::peak = Card::held;  // a try that ran out does not count
      before[step] = allocations;
      auto batch = random_batch(graph.model, task.batch, step);
      after[step] = allocations;
      return batch;
    };
    const auto report = engine->run_unit(task, batches, result);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::cout << print_json({{"seconds", taken.count()},
                             {"loss", report.loss},
                             {"arithmetic", json_of(report.arithmetic)},
                             {"parameters", graph.size()},
                             {"allocations", task.steps > 1 ? before.back() - after[task.steps - 2] : 0},
                             {"card_bytes", Card::peak}})
              << '\n'
              << std::flush;
  }
}

}  // namespace
}  // namespace potluck

int main(int count, char** arguments) try {
  if (count != 2) return 2;
  potluck::run(potluck::Json::parse(arguments[1]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
