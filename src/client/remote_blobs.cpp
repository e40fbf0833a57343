// How a Remote fetches blobs: from peers, mirrors and the bucket where those work, and else from the hub itself.
#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"
#include "client/peer_links.h"
#include "client/progress.h"
#include "client/remote.h"
#include "protocol/messages.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

// A download that is cut after this much has met a bad link, which would be no better to the hub.
constexpr std::uint64_t telling_progress = 64 * limits::KiB;

Result<> check_status(const HttpReply& reply) {
  // With 416 there is nothing after what is here already, and the hash will tell whether that is right.
  if (reply.status == 200 || reply.status == 206 || reply.status == 416) return {};
  return fail(reply.status == 404 || reply.status == 401 ? Cause::missing : Cause::failed,
              "it answers with HTTP status {}", reply.status);
}

}  // namespace

std::vector<std::string> Remote::detours() {
  if (link_.sealed) return {};
  if (link_.detours->take_turn_to_ask(clock_now())) {
    if (const auto reply = send_plain(routes::sources, {.max_bytes = limits::message_bytes});
        reply && reply->status < 500) {
      auto sources = parse_message<Sources>(text_of(reply->body)).value_or(Sources());
      if (sources.bucket) sources.mirrors.emplace_back(Detours::bucket);
      link_.detours->learn(std::move(sources.mirrors), reply->peer, clock_now());
    }
  }
  return link_.detours->open(clock_now());
}

HttpCall Remote::call_for(const Download& download) {
  const auto sink = [this, &download, last = clock_now()](std::uint64_t offset, ByteView part) mutable -> Result<> {
    TRY(download.bytes.write(offset, part));
    if (download.watch) download.watch(offset, part);
    downloaded_bytes_ += part.size();
    const auto now = clock_now();
    unreported_ += now - std::exchange(last, now);
    if (unreported_ < progress_line_time) return {};
    unreported_ = {};
    log_info(format_text("downloading weights or data from the hub: {} so far", say_bytes(downloaded_bytes_)));
    return {};
  };
  return {.from = download.bytes.size(), .max_bytes = download.max_bytes, .sink = sink};
}

Result<> Remote::take_from_hub(const Download& download) {
  for (;;) {
    const auto before = download.bytes.size();
    auto reply = TRY(send("blobs/" + download.hash.hex(), call_for(download)));
    if (check_status(reply)) return {};
    if (reply.status == goes_on && download.bytes.size() > before) continue;
    return body_of(std::move(reply), "blob " + download.hash.brief()).transform([](const Bytes&) {});
  }
}

Result<> Remote::take_detour(const Download& download, const std::string& name) {
  auto call = call_for(download);
  call.url = format_text("{}{}blobs/{}", name, routes::api, download.hash.hex());
  call.public_or = link_.detours->hub();
  if (name == Detours::bucket) {
    const auto address =
        send_plain(std::string(routes::address) + download.hash.hex(), {.max_bytes = limits::message_bytes});
    if (!address || address->status != 200) return fail(Cause::missing, "the hub gives no address for it");
    call.url = text_of(address->body);
  }
  TRY(check_status(TRY(client_.send(call, stop_))));
  if (hash_of(TRY(download.bytes.view())) == download.hash) return {};
  return fail(Cause::damaged, "its copy of blob {} does not match the hash", download.hash.brief());
}

Result<> Remote::take_from_peers(const Download& download) {
  const auto peers = link_.sealed ? nullptr : link_.detours->peers();
  if (!peers) return fail(Cause::missing, "there are no peer links");
  return peers->fetch(download.hash, download.max_bytes, call_for(download).sink, stop_);
}

Result<> Remote::complete(const Download& download) {
  auto taken = take_from_peers(download);
  return taken || taken.error().cause == Cause::cancelled ? taken : take_from_servers(download);
}

Result<Bytes> Remote::read_piece(const BlobHash& hash, std::uint64_t offset, std::uint64_t size,
                                 std::uint64_t max_bytes) {
  if (size == 0) {
    GrowingBulk bytes{Bytes()};
    TRY(take_from_servers({hash, max_bytes, bytes}));
    if (link_.sealed) return fail(Cause::missing, "blob {} is not for everyone", hash.brief());
    return bytes.take_bytes();
  }
  const auto range = format_text("Range: bytes={}-{}", offset, offset + size - 1);
  auto reply = TRY(send_plain("blobs/" + hash.hex(), {.max_bytes = size, .headers = {range}}));
  if (reply.status == 206) return std::move(reply.body);
  return body_of(std::move(reply), "blob " + hash.brief());
}

Result<> Remote::take_from_servers(const Download& download) {
  for (const auto& name : detours()) {
    const auto before = download.bytes.size();
    auto taken = take_detour(download, name);
    if (taken) link_.detours->note_success(name);
    if (taken) return {};
    const auto& [cause, why] = taken.error();
    const bool progressed = cause == Cause::unreachable && download.bytes.size() >= before + telling_progress;
    if (progressed || cause == Cause::cancelled || cause == Cause::disk) return taken;
    if (cause == Cause::missing) continue;
    // What was here before may be at fault.
    link_.detours->note_failure(name, why, cause == Cause::damaged && before == 0, clock_now());
    TRY(download.bytes.write(cause == Cause::damaged ? 0 : std::min(before, download.bytes.size()), {}));
  }
  return take_from_hub(download);
}

Result<> Remote::persist(const Download& download) {
  for (;;) {
    const auto before = download.bytes.size();
    auto done = complete(download);
    if (done || done.error().cause != Cause::unreachable || download.bytes.size() <= before) return done;
  }
}

Result<Bytes> Remote::read(const BlobHash& hash, std::uint64_t max_bytes) {
  GrowingBulk bytes{Bytes()};
  TRY(persist({hash, max_bytes, bytes}));
  return bytes.take_bytes();
}

Result<Bulk> Remote::map(const BlobHash& hash, std::uint64_t max_bytes) {
  GrowingBulk bytes(max_bytes > limits::part_bytes ? scratch_ : "");
  TRY(persist({hash, max_bytes, bytes}));
  return bytes.take();
}

Result<Bytes> Remote::resume(const BlobHash& hash, Bytes bytes, std::uint64_t max_bytes,
                             const std::function<void(std::uint64_t, ByteView)>& watch) {
  GrowingBulk growing(std::move(bytes));
  TRY(complete({hash, max_bytes, growing, watch}));
  return growing.take_bytes();
}

}  // namespace potluck
