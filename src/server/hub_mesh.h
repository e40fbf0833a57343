// A campaign's peer links at its hub: the node, and what peers may ask of it.
#pragma once

#include <atomic>

#include "base/threads.h"
#include "hub/hub.h"
#include "mesh/collector.h"
#include "mesh/tracker.h"
#include "mixture/hub_experts.h"
#include "server/campaign_folder.h"
#include "server/mesh_options.h"

namespace potluck {

// Why a campaign can have none, if it cannot.
Result<> allows_peer_links(const Manifest& manifest);

// Whether no more rounds will come, though the end may be yet to be recorded.
bool is_over(const Manifest& manifest, const Hub& hub);

// For any thread.
class HubMesh {
 public:
  // Has the server's thread run a task, unless the campaign goes first.
  using Post = std::function<void(std::function<void(Hub&)>)>;

  static Result<std::shared_ptr<HubMesh>> start(std::shared_ptr<const CampaignFolder> folder,
                                                const MeshOptions& options);
  HubMesh(std::shared_ptr<const CampaignFolder> folder, std::unique_ptr<Node> node, MeshOffer offer, std::string link);
  HubMesh(HubMesh&&) = delete;
  ~HubMesh() { close(); }

  // Peers are answered between the two. All that is under way at `close` fails. `experts` is null unless the model's
  // are hosted.
  void serve(Post post, std::shared_ptr<HubExperts> experts);
  void close();
  bool is_serving() const { return serving_since_.load() != Time::max(); }

  const MeshOffer& offer() const { return offer_; }
  Directory& directory() { return directory_; }
  Collector& collector() { return collector_; }
  std::stop_token closing() const { return closing_.get_token(); }

  // hub_mesh_recall.cpp. Only for a contribution that the ledger lists as scattered.
  Result<Bulk> recall(const BlobHash& hash);
  // Both put them in the folder, on another thread: one, and those that a round's audits need.
  void bring(const BlobHash& hash, std::function<void(Result<fs::path>)> done);
  void secure_audits(const RoundDetails& details);

 private:
  template <class Task>
  auto ask_hub(Task task, const std::stop_token& stop) -> Result<decltype(task(std::declval<Hub&>()))>;

  Result<Bytes> handle(const VolunteerKey& from, ByteView request, const std::stop_token& stop);
  Result<Bytes> handle_hello(const VolunteerKey& from, const Hello& hello, const std::stop_token& stop);
  Result<Bytes> handle_leave(const VolunteerKey& key, const std::stop_token& stop);
  Result<Bytes> handle_host(const VolunteerKey& from, ByteView request, const std::stop_token& stop);
  Result<Bytes> handle_pieces(const BlobHash& blob);
  Result<Bytes> handle_scatter(const VolunteerKey& from, ByteView envelope, const std::stop_token& stop);
  Result<> read_ledger(const std::function<Result<>(LedgerDb&)>& read);

  std::shared_ptr<const CampaignFolder> folder_;
  std::unique_ptr<Node> node_;
  MeshOffer offer_;
  std::string link_;
  Post post_;
  std::shared_ptr<HubExperts> experts_;
  std::stop_source closing_;
  PayloadFormat format_;
  SliceStore slices_;
  Aggregator aggregator_;
  Directory directory_;
  Collector collector_;
  std::atomic<RoundIndex> pruned_for_;
  std::atomic<Time> serving_since_ = Time::max();

  std::mutex tracker_mutex_;
  Tracker tracker_;
  std::mutex ledger_mutex_;
  std::optional<LedgerDb> ledger_;
  std::mutex lists_mutex_;
  std::map<BlobHash, Bytes> lists_;  // of pieces, for the blobs that were lately asked for
  std::optional<TaskThread> recalling_{std::in_place};
};

}  // namespace potluck
