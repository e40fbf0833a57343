#include "backbone/backbone.h"

#include "cli/hosting_options.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "client/held_keys.h"

namespace potluck {
namespace {

class BackboneCommand final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "--dir", .into = &folder_, .help = "The folder for its copy", .never_empty = true},
        {.name = "--listen", .into = &listen_, .help = "HOST:PORT; port 0 takes any free one, and keeps it"},
        {.name = "--public-url", .into = &public_url_, .help = "How others reach this backbone, with any path prefix"},
        {.name = "--peer-port",
         .into = &peer_port_,
         .help = "For peer links, by TCP and UDP; 0 takes any free one, and keeps it",
         .range = {0, UINT16_MAX}},
        {.name = "--map-ports", .into = &node_.map_ports, .help = "Ask the router to forward the peer port"},
        {.name = "--local-peers", .into = &node_.local_discovery, .help = "Look for peers on the local network"}};
    link_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    public_url_.erase(public_url_.find_last_not_of('/') + 1);
    if (address_in_url(public_url_).is_onion())
      return fail(Cause::input, "a backbone shows its address to its peers, so it cannot be an onion service.");
    TRY(check_public_url(public_url_));
    node_.port = static_cast<std::uint16_t>(peer_port_);
    auto link = TRY(link_.parse());
    auto address = TRY(Address::parse(listen_));
    auto hosting = TRY(HostingOptions().chosen(TRY(link_.proxy.chosen())));
    const BackboneOptions options{.link = std::move(link),
                                  .folder = folder_,
                                  .address = std::move(address),
                                  .public_url = public_url_,
                                  .node = node_,
                                  .hosting = std::move(hosting)};
    return from_hub(run_backbone(options, TRY(volunteer_key(TRY(find_home()))), print_line, stop));
  }

 private:
  LinkOptions link_;
  std::string folder_ = "potluck-backbone";
  std::string listen_ = "0.0.0.0:8471";
  std::string public_url_;
  std::uint64_t peer_port_ = 0;
  NodeOptions node_;
};

}  // namespace

std::unique_ptr<Command> backbone_command() { return std::make_unique<BackboneCommand>(); }

}  // namespace potluck
