#include "backbone/backbone.h"

#include "backbone/routes.h"
#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"
#include "server/hub_server.h"

namespace potluck {
namespace {

class Backbone {
 public:
  Backbone(const BackboneOptions& options, const SecretKey& key, BackboneFolder folder,
           const std::function<void(const std::string&)>& ready, std::stop_token stop)
      : options_(options), key_(key), folder_(std::move(folder)), ready_(ready), stop_(std::move(stop)) {}

  Result<> run() {
    TRY(listen());
    if (!folder_.note().promotion) {
      TRY(stand_by());
      if (stop_.stop_requested()) {
        log_info("stopped by a signal. The same command carries on from here.");
        return {};
      }
      log_info("the owner has promoted this backbone");
      server_.reset();  // a server runs once
      TRY(listen());
    }
    TRY(folder_.become_hub(stop_).transform_error([this](const Error& error) { return with_remedy(error); }));
    return serve_as_hub();
  }

 private:
  // A port of 0 is any at the first start, and the same one from then on.
  Result<> listen() {
    auto note = folder_.note();
    const auto& [host, port] = options_.address;
    server_ = TRY(HttpServer::listen({host, port == 0 ? note.port : port}));
    note.port = server_->port();
    if (options_.node.port != 0) note.peer_port = options_.node.port;
    if (note.peer_port == 0) note.peer_port = TRY(HttpServer::listen({host, 0}))->port();
    return folder_.save(std::move(note));
  }

  Address outward() const {
    return {options_.address.is_wildcard() ? outward_host() : options_.address.host, folder_.note().port};
  }

  std::string base_url() const {
    return options_.public_url.empty() ? "http://" + outward().text() : options_.public_url;
  }

  NodeOptions node(Relaying relaying) const {
    auto node = options_.node;
    node.port = folder_.note().peer_port;
    node.outward_host = Url::parse(base_url()).value_or(Url()).host;
    // Behind a proxy for HTTP, peers still come straight here.
    const bool fronted = options_.address.is_loopback() && !Address{.host = node.outward_host}.is_loopback();
    node.host = fronted ? "0.0.0.0" : options_.address.host;
    node.relaying = relaying;
    return node;
  }

  Error with_remedy(const Error& error) const {
    if (error.cause == Cause::cancelled) return error;
    const auto* remedy = error.cause == Cause::disk ? "Free some space on its disk, and start again."
                                                    : "Start with another --dir, to copy the campaign afresh.";
    return {.message =
                format_text("cannot take up the copy in {}: {}. {}", options_.folder.string(), error.message, remedy)};
  }

  // Until it is stopped or promoted.
  Result<> stand_by() {
    auto link = options_.link;
    link.keys = {key_};
    if (!Copy::exists(folder_.copy_path())) TRY(start_copy(folder_.copy_path(), link, stop_));
    const auto copy = TRY(Copy::open(folder_.copy_path(), key_, stop_).transform_error([this](const Error& error) {
      return with_remedy(error);
    }));
    const auto opened = copy->annals()->folder;
    link.owner = opened->founding.manifest.owner;
    Follower follower(*copy, link, {.node = node(Relaying::all), .backbone = true, .folder = folder_.peers_path()});
    const std::stop_source done;
    const std::stop_callback relay(stop_, [done] { done.request_stop(); });
    BackboneRoutes routes({*server_, folder_, *copy, follower, base_url(), done},
                          TRY(LedgerDb::open(opened->ledger_path(), Database::Mode::read)),
                          TRY(Chronicle::open(opened->chronicle_path(), Database::Mode::read)));
    const std::jthread following([&](const std::stop_token& stop) { follower.run(stop); });
    log_info(format_text("keeping a copy of {} in {}, as key {}. This link leads to it, and on to the hub:",
                         printable(opened->campaign.manifest.name), options_.folder.string(),
                         key_.public_key<VolunteerKey>().hex()));
    ready_(routes.link());
    server_->run(routes, done.get_token());
    return {};
  }

  Result<> serve_as_hub() {
    const auto& note = folder_.note();
    auto hosting = options_.hosting;
    hosting.base_url = base_url();
    if (note.known) hosting.shell.mesh = {node(Relaying::introductions), hosting.base_url, *note.known};
    Host host(*server_, folder_.hub(), std::move(hosting));
    TRY(host.open_all(std::nullopt));
    const auto* tenant = host.find(note.campaign);
    if (tenant == nullptr)
      return fail(Cause::input, "{} no longer holds the campaign. Choose another --dir.", options_.folder.string());
    const auto& folder = *tenant->shell->folder();
    const auto is_held = [&](const Shard& shard) { return path_exists(folder.held_out().path_of(shard.hash)); };
    if (!std::ranges::all_of(folder.campaign.manifest.data.holdout, is_held)) {
      log_warning(
          format_text("this hub lacks the held-out data, so it cannot evaluate. It trains all the same. To mend "
                      "that, copy `restricted` from a backup into {}.",
                      folder.path.string()));
    }
    const auto announce = [&] {
      log_info(format_text("serving {} as its hub, with {} done:", printable(folder.campaign.manifest.name),
                           say_count(tenant->hub().chain().round().value, "round")));
      ready_(host.link_of(note.campaign));
    };
    return serve(host, announce, stop_);
  }

  const BackboneOptions& options_;
  const SecretKey& key_;
  BackboneFolder folder_;
  const std::function<void(const std::string&)>& ready_;
  std::stop_token stop_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace

Result<> run_backbone(const BackboneOptions& options, const SecretKey& key,
                      const std::function<void(const std::string& link)>& ready, const std::stop_token& stop) {
  return Backbone(options, key, TRY(BackboneFolder::open(options.folder, options.link.campaign)), ready, stop).run();
}

}  // namespace potluck
