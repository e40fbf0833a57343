// One campaign's shell at the hub: binds its logic to HTTP, to the keeper's thread and to engines.
#pragma once

#include <set>

#include "ledger/keeper.h"
#include "server/allowance_file.h"
#include "server/auditor.h"
#include "server/deposits.h"
#include "server/downloads.h"
#include "server/evaluator.h"
#include "server/mesh_options.h"
#include "server/offload.h"
#include "server/tunnel.h"

namespace potluck {

class Grower;
class HubExperts;
class HubMesh;

struct ShellOptions {
  Device device = Device::automatic;
  std::uint32_t threads = 1;
  bool engine = true;
  std::vector<std::string> mirrors;  // each stands for the hub's address
  std::optional<BucketAccess> bucket;
  std::optional<MeshOptions> mesh;
};

// For the server's thread, but for `open`. When it goes, those who wait on it are told to try again.
class CampaignShell {
 public:
  // Recovers the campaign, which takes a while.
  static Result<std::unique_ptr<CampaignShell>> open(HttpServer& server, const fs::path& path,
                                                     const ShellOptions& options);

  // What the keeper's thread has to itself, but for the mesh, the experts, the offload and the taking of deposits.
  struct Books {
    Books(std::shared_ptr<const CampaignFolder> opened, LedgerDb database, Stepper stepper,
          const ShellOptions& options);

    std::shared_ptr<const CampaignFolder> folder;
    std::shared_ptr<HubMesh> mesh;        // null without peer links
    std::shared_ptr<HubExperts> experts;  // null unless the model's are hosted
    LedgerDb ledger;
    std::unique_ptr<Offload> offload;
    OffloadedBlobs blobs;
    Deposits deposits;
    Keeper keeper;
  };
  CampaignShell(HttpServer& server, std::unique_ptr<Books> books, Recovered recovered, LedgerDb reader,
                const ShellOptions& options);
  CampaignShell(CampaignShell&&) = delete;
  ~CampaignShell();

  // Routes are what follows the API's prefix.
  std::uint64_t max_body_bytes(std::string_view route) const;
  void handle(Exchange exchange, std::string_view route, HttpRequest request);
  void handle_signed_in_order(Exchange exchange, ByteView body);
  void handle_hangup(Exchange exchange);
  void handle_tick();

  // Adds a response from elsewhere to the campaign's traffic.
  HttpResponse charge(HttpResponse response);

  // From all but the owner and these keys, which must outlive it. Null lets everyone have them again.
  void withhold_blobs(const std::set<VolunteerKey>* but) { withheld_but_ = but; }

  // While it is over its quota, its tree takes no expert.
  void set_full(bool full) { full_ = full; }

  // Whether the campaign is over, and hosts may still have steps to save.
  bool awaits_hosts() const;

  // In the log, once other campaigns share it.
  void name_itself() { names_itself_ = true; }

  // Why the hub runs no engine for this campaign, if it does not.
  const Result<>& engine_room() const { return engine_room_; }

  // Other threads may keep it.
  const std::shared_ptr<const CampaignFolder>& folder() const { return folder_; }
  const Campaign& campaign() const { return folder_->campaign; }
  Hub& hub() { return hub_; }
  LedgerDb& ledger() { return downloads_.ledger(); }

 private:
  void respond(Exchange exchange, HttpResponse response);
  // Has the server's thread give the logic what another thread yields.
  template <class Handler>
  auto on_server(const Handler& handler) {
    return [this, handler, alive = alive_](auto result) {
      server_.post([this, handler, alive, result = std::move(result)] {
        if (!*alive) return;
        handler(result);
        handle_tick();
      });
    };
  }
  void handle_post(Exchange exchange, std::string_view route, HttpRequest request);
  void handle_sealed(Exchange exchange, ByteView body);
  HttpResponse get(std::string_view route, std::optional<VolunteerKey> caller);
  HttpResponse take_deposit(const SealedCall& call);

  // campaign_shell_sources.cpp
  void handle_get(Exchange exchange, std::string_view route, std::optional<VolunteerKey> caller);
  void handle_upload(Caller caller, std::string_view route, ByteView body);
  HttpResponse sources() const;
  HttpResponse saved_expert(std::string_view name);
  HttpResponse describe_mesh(std::string_view route) const;
  void handle_scattered(Caller caller, ByteView body);
  void handle_absent_blob(Exchange exchange, const BlobHash& hash, std::optional<VolunteerKey> caller);

  void perform(Answer answer);
  void perform(Job job);
  void perform(Evaluate evaluate);
  void perform(Examine examine);
  void perform(Inspect inspect);
  void perform(Notice notice) const;

  HttpServer& server_;
  std::unique_ptr<Books> books_;
  std::shared_ptr<const CampaignFolder> folder_;
  Hub hub_;
  Downloads downloads_;
  Tunnel tunnel_;
  AllowanceFile allowance_;
  std::vector<std::string> mirrors_;
  Result<> engine_room_;
  std::set<Exchange> unanswered_;
  const std::set<VolunteerKey>* withheld_but_ = nullptr;
  std::string manifest_route_;  // without the amended manifest, no command would work
  bool names_itself_ = false;
  bool full_ = false;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>(true);  // for what the server runs after it has gone
  Evaluator evaluator_;
  Auditor auditor_;
  std::unique_ptr<Grower> grower_;
  TaskThread keeper_thread_;
};

}  // namespace potluck
