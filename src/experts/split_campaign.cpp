#include "experts/split_campaign.h"

#include "client/held_keys.h"
#include "experts/host_memory.h"
#include "experts/served_weights.h"

namespace potluck {
namespace {

constexpr Duration leave_time = std::chrono::seconds(10);
constexpr std::size_t most_leaves = 8192;
constexpr std::size_t most_refreshing = 1024;
constexpr int most_callers = 64;

// Each process needs a folder to itself. The next one finds the pieces that it fetched.
Result<fs::path> claim_folder(const fs::path& within, SplitCampaign::Role role, Descriptor& lock) {
  const bool hosts = role == SplitCampaign::Role::host;
  for (int number = 1; number <= (hosts ? 1 : most_callers); ++number) {
    auto folder = within / (hosts ? "host" : format_text("caller-{}", number));
    TRY(make_folder(folder));
    lock = TRY(try_lock_folder(folder));
    if (lock) return folder;
  }
  if (hosts) return fail(Cause::input, "this machine hosts blocks of that campaign already.");
  return fail(Cause::failed, "this machine calls that campaign's hosts {} times at once already.", most_callers);
}

}  // namespace

Result<std::unique_ptr<SplitCampaign>> SplitCampaign::open(const Link& link, Role role, NodeOptions node,
                                                           const std::stop_token& stop) {
  auto self = std::make_unique<SplitCampaign>(link, stop);
  self->campaign = TRY(self->remote.campaign());
  self->split = TRY(Split::of(self->campaign.graph));
  if (const auto linked = PeerLinks::check(link, stop); !linked) {
    if (linked.error().cause == Cause::missing)
      return fail(Cause::failed,
                  "hosts are reached by peer links, and this campaign has none. Its hub needs --peer-port, and its "
                  "weights must be for everyone.");
    return fail(linked.error().cause, "hosts are reached by peer links, and there are none: {}",
                linked.error().message);
  }
  const auto home = TRY(find_home());
  const bool nameless = role == Role::caller && self->campaign.manifest.trust.admission == Admission::open;
  const auto secret = nameless ? SecretKey(unpredictable<KeySeed>()) : TRY(volunteer_key(home));
  self->key = secret.public_key<VolunteerKey>();
  node.request_bytes = block_request_bytes;
  if (role == Role::host) node.answer_bytes = HostMemory::of(self->split, 1).answers;
  const auto folder = TRY(claim_folder(home.cache / "blocks" / link.campaign.hex(), role, self->lock_));
  self->owned_links_ = TRY(
      PeerLinks::start(self->campaign, link, secret, {.node = node, .aside = true, .folder = folder, .stop = stop}));
  self->links_ = self->owned_links_.get();
  if (const auto hub = self->links_->hub(stop)) {
    self->hub_ = *hub;
    return self;
  }
  if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
  return fail(Cause::failed, "the hub has not taken this machine's peer links, and hosts are reached by those.");
}

void SplitCampaign::close() {
  {
    const std::scoped_lock lock(mutex_);
    closing_.request_stop();
  }
  refreshing_.reset();
  owned_links_.reset();
}

Result<Leave> SplitCampaign::ask_leave(const VolunteerKey& of, const std::stop_token& stop) {
  const auto welcoming = links_->hub(stop);
  std::unique_lock lock(mutex_);
  const auto hub = hub_ = welcoming.value_or(hub_);
  lock.unlock();
  auto leave = ask_peer<Leave>(links_->node(), hub, PeerRoute::leave, NamedKey{of}, stop);
  lock.lock();
  if (!leave && leaves_.contains(of)) leave = leaves_.at(of).first;
  if (!leave) return leave;
  // Strangers' keys cost nothing, so theirs go first.
  if (leaves_.size() >= most_leaves) std::erase_if(leaves_, [](const auto& each) { return !each.second.first.hosts; });
  leaves_[of] = {*leave, clock_now() + leave_time};
  return leave;
}

Result<Leave> SplitCampaign::leave_of(const VolunteerKey& of, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (const auto known = leaves_.find(of); known != leaves_.end()) {
    auto& [leave, until] = known->second;
    // No call waits for a hub that may be silent.
    if (leave.calls && clock_now() >= until && refreshing_count_ < most_refreshing && !closing_.stop_requested()) {
      until = Time::max();
      ++refreshing_count_;
      refreshing_->post([this, of] {
        std::ignore = ask_leave(of, closing_.get_token());
        --refreshing_count_;
      });
    }
    if (leave.calls || clock_now() < until) return leave;
  }
  lock.unlock();
  return ask_leave(of, stop);
}

std::unique_ptr<KnownHosts> SplitCampaign::hosts_of(const BlobHash& weights) {
  const auto may_host = [this](const VolunteerKey& of, const std::stop_token& stop) {
    return leave_of(of, stop).value_or(Leave()).hosts;
  };
  return std::make_unique<KnownHosts>(links_->node(), may_host, key, weights, split.all().end);
}

Result<EngineProcess> SplitCampaign::load(const Entry& served, std::span<const std::size_t> tensors,
                                          const EngineOptions& options, const std::stop_token& stop) {
  std::uint64_t values = 0;
  for (const auto tensor : tensors) values += split.graph().parameters[tensor].size();
  TRY(check_memory(sizeof(float) * values));
  auto engine = TRY(EngineProcess::create(split.graph(), options));
  TRY(engine.start(stop));
  TRY(load_tensors(remote, campaign.graph, served, split, tensors, engine.weights(), stop));
  return engine;
}

}  // namespace potluck
