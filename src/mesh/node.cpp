#include "mesh/node.h"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <list>
#include <set>

#include "base/json.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "base/threads.h"
#include "mesh/allowance.h"
#include "mesh/frames.h"

namespace potluck {
namespace {

constexpr Duration start_time = std::chrono::seconds(30);
constexpr Duration restart_time = std::chrono::seconds(5);
constexpr Duration local_call_time = std::chrono::seconds(10);
constexpr Duration lookup_time = std::chrono::seconds(60);
constexpr Duration serving_time = std::chrono::hours(1);
constexpr Duration accept_time{100};
constexpr std::size_t most_served = 1024;  // calls at once

// The first byte of a response.
enum class Outcome : std::uint8_t { done, failed, missing, damaged, unreachable };
constexpr std::array causes{Cause::failed, Cause::failed, Cause::missing, Cause::damaged, Cause::unreachable};

Outcome outcome_of(Cause cause) {
  const auto* found = std::ranges::find(causes.begin() + 1, causes.end(), cause);
  return found == causes.end() ? Outcome::failed : static_cast<Outcome>(found - causes.begin());
}

fs::path program() { return own_program().parent_path() / "potluck-mesh"; }

std::string fresh_name() { return "potluck-" + unpredictable<BlobHash>().hex(); }

struct Answer {
  Json header;
  Bytes body;
};

Result<Answer> read_answer(FrameSocket& socket, std::uint64_t max_bytes) {
  auto frame = TRY(socket.read(max_bytes));
  auto header = TRY(parse_json(frame.header, "potluck-mesh's answer"));
  if (!header.contains("error")) return Answer{std::move(header), std::move(frame.body)};
  return fail(Cause::unreachable, "{}", printable(shortened(header.value("error", ""), 200)));
}

// `potluck-mesh`, which ends when its input does.
struct Child {
  ChildProcess process;
  Descriptor input;
  std::string socket;
};

class RunningNode final : public Node {
 public:
  RunningNode(Json settings, Descriptor listener, const NodeOptions& options)
      : settings_(std::move(settings)),
        listener_(std::move(listener)),
        request_bytes_(options.request_bytes),
        unread_(options.answer_bytes) {}
  RunningNode(RunningNode&&) = delete;
  ~RunningNode() override { end_calls(); }

  Result<> launch() {
    auto ends = TRY(make_socket_pair());
    FrameSocket input(std::move(ends.first), clock_now() + start_time, {});
    // Only the child may keep its end, or its death would go unseen.
    auto process = TRY([theirs = std::move(ends.second)] {
      return ChildProcess::start(
          {.command = {program()}, .descriptors = {{STDIN_FILENO, theirs.get()}, {STDOUT_FILENO, theirs.get()}}});
    }());
    const auto name = fresh_name();
    settings_["socket"] = name;
    const auto ready = input.write(print_json(settings_)).and_then([&] { return read_answer(input, 0); });
    if (!ready) return fail(Cause::failed, "potluck-mesh cannot start: {}", ready.error().message);
    const std::scoped_lock lock(mutex_);
    child_ = std::make_shared<Child>(std::move(process), input.release(), name);
    return {};
  }

  Result<Bytes> call(const Peer& peer, ByteView request, std::uint64_t max_bytes, Duration patience,
                     const std::stop_token& stop) override {
    if (is_dropped(peer.key)) return fail(Cause::unreachable, "that peer is dropped");
    const auto most = 1 + std::max(max_bytes, limits::note_bytes);
    const Json header{{"op", "call"}, {"peer", json_of(peer)}, {"max_bytes", most}, {"seconds", seconds_of(patience)}};
    auto body = TRY(ask(header, patience, stop, request, most)).body;
    if (body.empty() || body.front() >= causes.size()) return fail(Cause::damaged, "its answer is not in this format");
    const auto outcome = body.front();
    body.erase(body.begin());
    if (outcome == std::to_underlying(Outcome::done)) return body;
    return fail(causes.at(outcome), "{}", printable(shortened(well_formed(text_of(body)), 200)));
  }

  void drop(const VolunteerKey& key) override {
    {
      const std::scoped_lock lock(mutex_);
      dropped_.insert(key);
    }
    std::ignore = ask({{"op", "drop"}, {"peer", json_of(Peer{key})}});
  }

  void serve(Handler handler) override {
    handler_ = std::move(handler);
    server_ = std::jthread([this](const std::stop_token& stop) { accept_calls(stop); });
  }

  void close() override {
    end_calls();
    child()->process.signal(SIGKILL);
  }

  Result<> meet(std::span<const Peer> peers) override {
    return instruct("", {{"op", "meet"}, {"peers", json_of(std::vector(std::from_range, peers))}});
  }

  Result<> announce(std::string_view name) override { return instruct(name, {{"op", "announce"}, {"name", name}}); }

  Result<std::vector<Peer>> find(std::string_view name, const std::stop_token& stop) override {
    const auto answer = TRY(ask({{"op", "find"}, {"name", name}}, lookup_time, stop));
    return record_of<std::vector<Peer>>(answer.header.value("peers", Json()), "potluck-mesh's answer");
  }

  Result<NodeStatus> status() override {
    return record_of<NodeStatus>(TRY(ask({{"op", "status"}})).header, "potluck-mesh's answer");
  }

 private:
  void end_calls() { server_ = {}; }

  std::shared_ptr<Child> child() const {
    const std::scoped_lock lock(mutex_);
    return child_;
  }

  bool is_dropped(const VolunteerKey& key) const {
    const std::scoped_lock lock(mutex_);
    return dropped_.contains(key);
  }

  Result<Answer> ask(const Json& header, Duration patience = local_call_time, const std::stop_token& stop = {},
                     ByteView body = {}, std::uint64_t max_bytes = 0) const {
    const auto running = child();
    FrameSocket socket(TRY(connect_to(running->socket, running->process.id())), clock_now() + patience, stop);
    TRY(socket.write(print_json(header), body));
    return read_answer(socket, max_bytes);
  }

  // One that a new child is given again.
  Result<> instruct(std::string_view subject, const Json& header) {
    {
      const std::scoped_lock lock(mutex_);
      standing_[std::string(subject)] = header;
    }
    return ask(header).transform([](const Answer&) {});
  }

  void revive(const std::stop_token& stop) {
    log_warning("potluck-mesh has ended, and is started again");
    while (!stop.stop_requested() && !launch()) sleep_for(restart_time, stop);
    std::unique_lock lock(mutex_);
    const auto standing = standing_;
    lock.unlock();
    for (const auto& [subject, header] : standing) std::ignore = ask(header);
  }

  void accept_calls(const std::stop_token& stop) {
    std::list<std::future<void>> calls;
    while (!stop.stop_requested()) {
      auto socket = accept_from(listener_, child()->process.id(), accept_time);
      calls.remove_if([](const auto& call) { return call.wait_for(Duration(0)) == std::future_status::ready; });
      if (!socket && child()->process.poll()) revive(stop);
      if (!socket || calls.size() >= most_served) continue;
      calls.push_back(std::async(std::launch::async, [this, stop, socket = std::move(socket)] mutable {
        std::ignore = answer(FrameSocket(std::move(socket), clock_now() + serving_time, stop), stop);
      }));
    }
  }

  Result<> answer(FrameSocket socket, const std::stop_token& stop) {
    const auto request = TRY(read_answer(socket, request_bytes_));
    const auto from = TRY(record_of<Peer>(request.header.value("peer", Json()), "the caller")).key;
    if (is_dropped(from)) return {};
    auto response = handler_(from, request.body, stop);
    // Callers that read slowly must not pile up answers.
    const auto room = unread_.take(from, response ? response->size() : 0, Duration(0), stop);
    if (!room) response = fail(Cause::unreachable, "it has too many answers under way");
    const std::array outcome{std::to_underlying(response ? Outcome::done : outcome_of(response.error().cause))};
    if (response) return socket.write("{}", outcome, *response);
    return socket.write("{}", outcome, bytes_of(shortened(response.error().message, 200)));
  }

  Json settings_;
  Descriptor listener_;
  std::uint64_t request_bytes_;
  Allowance unread_;
  mutable std::mutex mutex_;
  std::shared_ptr<Child> child_;
  std::map<std::string, Json> standing_;
  std::set<VolunteerKey> dropped_;
  Handler handler_;
  std::jthread server_;
};

}  // namespace

bool Node::is_installed() { return path_exists(program()); }

Result<std::unique_ptr<Node>> Node::start(const SecretKey& key, const NodeOptions& options) {
  if (!is_installed()) {
    return fail(Cause::failed, "peer links need {}. In a checkout, run `./pixiw run build-mesh`", program().string());
  }
  const auto handler = fresh_name();
  Json settings{{"format", 1},
                {"secret", key.text()},
                {"campaign", options.campaign.hex()},
                {"host", options.host},
                {"port", options.port},
                {"outward_host", options.outward_host},
                {"relaying", name_of(options.relaying)},
                {"private_addresses", options.private_addresses},
                {"map_ports", options.map_ports},
                {"local_discovery", options.local_discovery},
                {"request_bytes", options.request_bytes},
                {"intake_bytes", options.intake_bytes},
                {"handler", handler}};
  auto node = std::make_unique<RunningNode>(std::move(settings), TRY(listen_at(handler)), options);
  TRY(node->launch());
  return node;
}

}  // namespace potluck
