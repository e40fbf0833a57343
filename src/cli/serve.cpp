#include "base/free_memory.h"
#include "base/log.h"
#include "cli/shared_options.h"
#include "client/held_keys.h"
#include "client/remote.h"
#include "experts/expert_host.h"

namespace potluck {
namespace {

class Serve final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "--memory",
         .into = &gigabytes_,
         .help = "The most memory to use, in GB; by default, half of what is free",
         .range = {0.01, 1e6}},
        {.name = "--blocks",
         .into = &blocks_,
         .help = "The most blocks or experts to hold; by default, as many as fit",
         .range = {1, 4096}},
        invite_.option(),
        {.name = "--peer-port",
         .into = &peer_port_,
         .help = "For peer links, by TCP and UDP; 0 takes any free one",
         .range = {0, UINT16_MAX}},
        {.name = "--map-ports", .into = &node_.map_ports, .help = "Ask the router to forward the peer port"},
        {.name = "--local-peers", .into = &node_.local_discovery, .help = "Look for peers on the local network"}};
    link_.add_to(options);
    machine_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    auto link = TRY(link_.parse());
    link.keys = {TRY(volunteer_key(TRY(find_home())))};
    Remote remote(link, stop);
    TRY(invite_.accept(remote, link.keys.front()));
    const auto campaign = TRY(from_hub(remote.campaign()));
    log_info("callers and other hosts see this machine's address");
    node_.port = static_cast<std::uint16_t>(peer_port_);
    const ServeOptions options{
        .link = std::move(link),
        .node = node_,
        .engine = machine_.engine_options(),
        .memory_bytes = gigabytes_ > 0 ? static_cast<std::uint64_t>(1e9 * gigabytes_) : free_memory_bytes() / 2,
        .most_blocks = blocks_ > 0 ? static_cast<std::uint32_t>(blocks_) : UINT32_MAX};
    return from_hub(campaign.graph.model.hosted ? run_expert_host(campaign, options, stop) : run_host(options, stop));
  }

 private:
  LinkOptions link_;
  MachineOptions machine_;
  double gigabytes_ = 0;
  std::uint64_t blocks_ = 0;
  InviteOption invite_;
  std::uint64_t peer_port_ = 0;
  NodeOptions node_;
};

}  // namespace

std::unique_ptr<Command> serve_command() { return std::make_unique<Serve>(); }

}  // namespace potluck
