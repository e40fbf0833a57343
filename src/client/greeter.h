// Keeps a peer known to its hub and linked to the backbones, and looks for a promoted hub when that one is lost.
#pragma once

#include <condition_variable>
#include <thread>

#include "client/moved_hub.h"
#include "client/peer_links.h"

namespace potluck {

// For any thread.
class Greeter {
 public:
  using Welcomed = std::function<void(const Welcome&)>;

  // The node and the choices must outlive it. `welcomed` is called on its own thread, which begins at `start`.
  Greeter(Node& node, Link link, const VolunteerKey& key, const PeerChoices& choices, Welcomed welcomed);
  void start();
  // It says farewell.
  void stop();

  // Nothing while the hub does not welcome it. It waits a little for the first hello.
  std::optional<Peer> hub(const std::stop_token& stop);
  bool is_hub(const VolunteerKey& key) const;
  std::optional<Welcome> welcome() const;
  std::vector<Peer> known_peers() const;
  void note_speed(double speed);

 private:
  void run(const std::stop_token& stop);
  void look_out(const std::stop_token& stop);
  Result<> locate_hub(const std::stop_token& stop);
  Result<Welcome> say_hello(std::optional<bool> leaves, const std::stop_token& stop);
  void settle(const Result<Welcome>& welcome);
  void meet(std::vector<Peer> backbones);

  Node& node_;
  Link link_;
  const PeerChoices& choices_;
  Welcomed welcomed_;
  ProcessId process_;
  BlobHash proof_;
  std::vector<Peer> met_;
  bool told_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any tried_;
  bool has_tried_ = false;
  TermIndex term_;      // the latest that it has seen
  TermIndex hub_term_;  // of that hub
  std::optional<Peer> hub_;
  std::optional<Welcome> welcome_;
  std::vector<Peer> backbones_;
  double speed_ = 0;
  std::jthread thread_;
  std::jthread lookout_;
};

}  // namespace potluck
