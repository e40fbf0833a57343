#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"
#include "cli/hosting_options.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "server/hub_server.h"

namespace potluck {
namespace {

// Yields the campaign's folder.
Result<fs::path> take_file(const HubFolder& folder, const CampaignFile& file, const std::string& proxy,
                           const std::stop_token& stop) {
  if (auto known = folder.started_by(file)) {
    TRY(check_unchanged(TRY(CampaignFolder::open(*known)), file, preparing_options(stop)));
    const auto page = TRY(Page::open(*known));
    if (const auto content = read_page(file); content && !page.shows(content->story, content->picture)) {
      log_info("the campaign's page stays as it is, though [page] differs. `potluck amend` changes it.");
    }
    return std::move(*known);
  }
  const auto home = TRY(find_home());
  const auto content = TRY(read_page(file));
  const auto setup = TRY(set_up(file, stop, proxy));
  TRY(check_openness(file, setup.manifest));
  const auto furnish = [&](const fs::path& path) -> Result<> {
    auto page = TRY(Page::open(path));
    TRY(page.set_story(content.story));
    return page.set_picture(content.picture);
  };
  return folder.start({.file = file,
                       .manifest = setup.manifest,
                       .data = *setup.data.blobs,
                       .weights = std::bind_front(&Setup::weights, &setup),
                       .owner_key = home.owner_key(),
                       .furnish = furnish,
                       .stop = stop});
}

// One that is only away is no reason not to start.
Result<> check_bucket(const std::optional<BucketAccess>& access, const std::stop_token& stop) {
  if (!access) return {};
  const auto listed = Bucket(*access, stop).list("probe/");
  if (listed || listed.error().cause == Cause::unreachable) return {};
  return fail(Cause::input,
              "{}. Check that it exists, and check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION.",
              listed.error().message);
}

void announce(const Host& host, const Address& address, const std::optional<fs::path>& named) {
  log_info(format_text("the site is at {}/", host.options().base_url));
  for (const auto& [id, tenant] : host.tenants()) {
    if (named && named != tenant->shell->folder()->path) continue;
    const auto status = tenant->hub().status();
    log_info(format_text(
        "serving {} on {}, with {} of {} done. Volunteers run `potluck join` with this link:", printable(status.name),
        address.text(), status.round.value, say_count(status.goal_rounds, "round")));
    print_line(host.link_of(id));
  }
}

class HubCommand final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "FILE",
         .into = &file_,
         .help = "A campaign.toml to start; the folder's campaigns carry on with it or without"},
        {.name = "--dir", .into = &folder_, .help = "The folder for ledgers, blobs and keys"},
        {.name = "--listen", .into = &listen_, .help = "HOST:PORT; port 0 takes any free one"},
        {.name = "--public-url", .into = &public_url_, .help = "How others reach this hub, with any path prefix"},
        {.name = "--tls-cert",
         .into = &certificate_,
         .help = "Serve HTTPS with this certificate and its chain, in PEM"},
        {.name = "--tls-key", .into = &key_, .help = "The certificate's key"},
        {.name = "--peer-port",
         .into = &peer_port_,
         .help = "Let volunteers carry traffic among themselves; they meet at this TCP and UDP port, and 0 takes any",
         .never_empty = true}};
    hosting_.add_to(options);
    machine_.add_to(options);
    proxy_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    auto address = TRY(Address::parse(listen_));
    TRY(settle_public_url(address));
    if (certificate_.empty() != key_.empty()) return fail(Cause::input, "--tls-cert and --tls-key go together.");
    const auto proxy = TRY(proxy_.chosen());
    auto mesh = TRY(choose_mesh(address));
    TRY(check_bucket(TRY(hosting_.chosen(proxy)).shell.bucket, stop));  // before any long work
    std::optional<CampaignFile> file;
    if (!file_.empty()) file = TRY(read_campaign_file(file_));
    if (!file && hosting_.starters.empty() && HubFolder::campaigns_in(folder_).empty()) {
      return fail(Cause::input,
                  "{} holds no campaign. Name a campaign.toml to start one, or say with --starters who may.", folder_);
    }
    const auto folder = TRY(HubFolder::open(folder_));
    const auto server =
        TRY(HttpServer::listen(address, key_.empty() ? std::nullopt : std::optional(TlsFiles{certificate_, key_})));
    address.port = server->port();
    std::optional<fs::path> named;
    if (file) named = TRY(take_file(folder, *file, proxy, stop));

    auto options = TRY(hosting_.chosen(proxy));
    const Address outward{.host = address.is_wildcard() ? outward_host() : address.host, .port = address.port};
    options.base_url =
        public_url_.empty() ? format_text("{}://{}", key_.empty() ? "http" : "https", outward.text()) : public_url_;
    options.shell.device = machine_.chosen_device();
    options.shell.threads = machine_.thread_count();
    if (mesh) {
      mesh->base_url = options.base_url;
      mesh->node.outward_host = address_in_url(options.base_url).host;
    }
    options.shell.mesh = std::move(mesh);
    Host host(*server, folder, std::move(options));
    TRY(host.open_all(named));
    const auto ready = [&] {
      announce(host, address, named);
      if (!public_url_.empty() || !address.is_wildcard()) return;
      log_info("if others know this machine by another address, put that in the link, or pass --public-url");
    };
    return serve(host, ready, stop);
  }

 private:
  Result<std::optional<MeshOptions>> choose_mesh(const Address& listening) const {
    if (peer_port_.empty()) return std::nullopt;
    const auto port = parse_count(peer_port_);
    if (!port || *port > UINT16_MAX) return fail(Cause::input, "--peer-port must be from 0 to {}.", UINT16_MAX);
    if (address_in_url(public_url_).is_onion())
      return fail(Cause::input, "peer links would give away where this onion service is. Leave out --peer-port.");
    if (!Node::is_installed())
      return fail(Cause::input, "--peer-port needs potluck-mesh. In a checkout, run `./pixiw run build-mesh`.");
    // Behind a proxy for HTTP, peers still come straight here.
    const bool fronted = !public_url_.empty() && !address_in_url(public_url_).is_loopback();
    return MeshOptions{
        .node = {.host = fronted ? "0.0.0.0" : listening.host, .port = static_cast<std::uint16_t>(*port)}};
  }

  Result<> settle_public_url(const Address& listening) {
    while (public_url_.ends_with('/')) public_url_.pop_back();
    if (public_url_.empty()) return {};
    // As Tor writes it in its `hostname` file.
    if (!public_url_.contains("://") && is_in_domain(public_url_, "onion")) public_url_.insert(0, "http://");
    TRY(check_public_url(public_url_));
    if (address_in_url(public_url_).is_onion() && !listening.is_loopback()) {
      log_warning(
          format_text("this hub also answers outside Tor, which can give away where it is. To prevent that, "
                      "add --listen 127.0.0.1:{}",
                      listening.port));
    }
    return {};
  }

  std::string file_;
  std::string folder_ = usual_hub_folder;
  std::string listen_ = "0.0.0.0:8470";
  std::string public_url_;
  std::string certificate_;
  std::string key_;
  std::string peer_port_;
  HostingOptions hosting_;
  MachineOptions machine_{.threads = 1};
  ProxyOption proxy_;
};

}  // namespace

std::unique_ptr<Command> hub_command() { return std::make_unique<HubCommand>(); }

}  // namespace potluck
