#include "cli/shared_options.h"

namespace potluck {
namespace {

constexpr auto device_names = names_of(Device());

}  // namespace

void MachineOptions::add_to(std::vector<Option>& options) {
  options.push_back({.name = "--threads", .into = &threads, .help = "Processor threads to use", .range = {1, 1024}});
  options.push_back({.name = "--device",
                     .into = &device,
                     .help = "Where to compute",
                     .choices = {device_names.begin(), device_names.end()}});
}

Device MachineOptions::chosen_device() const {
  return static_cast<Device>(std::ranges::find(device_names, device) - device_names.begin());
}

Result<EngineProcess> MachineOptions::engine_for(const ModelFolder& folder) const {
  TRY(check_memory(sizeof(float) * folder.graph.size()));
  auto engine = TRY(EngineProcess::create(folder.model, folder.tokenizer.spec().vocabulary(),
                                          {.device = chosen_device(), .threads = thread_count()}));
  TRY(folder.read_weights(engine.weights()));
  return engine;
}

void LinkOptions::add_to(std::vector<Option>& options) {
  options.push_back(
      {.name = "LINK", .into = &link, .help = "The campaign's link: http://HOST:PORT/c/ID", .required = true});
  options.push_back({.name = "--proxy", .into = &proxy, .help = "An HTTP or SOCKS proxy for all traffic"});
}

}  // namespace potluck
