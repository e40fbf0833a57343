#include "mesh/frames.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "net/meter.h"

namespace potluck {
namespace {

constexpr std::uint64_t header_bytes = limits::MiB;
constexpr std::size_t burst_bytes = 256 * limits::KiB;
constexpr std::size_t limited_burst_bytes = 16 * limits::KiB;
constexpr int glance_milliseconds = 100;  // between looks for a stop

std::unexpected<Error> cut_off() { return fail(Cause::unreachable, "the link to the peer was cut"); }

std::size_t burst_for(Meter::Way way) { return process_meter().is_limited(way) ? limited_burst_bytes : burst_bytes; }

Result<Descriptor> open_at(std::string_view name, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  INVARIANT(name.size() < sizeof address.sun_path, "a socket named {}", name);
  std::ranges::copy(name, address.sun_path + 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (socket && attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0) return socket;
  return fail(Cause::unreachable, "cannot talk to potluck-mesh: {}", system_message(errno));
}

bool leads_to(const Descriptor& socket, pid_t process) {
  ucred other{};
  socklen_t size = sizeof other;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 && other.pid == process;
}

}  // namespace

Result<> FrameSocket::await(short events) const {
  for (pollfd watched{.fd = socket_.get(), .events = events};;) {
    if (stop_.stop_requested()) return fail(Cause::cancelled, "cancelled");
    if (clock_now() > deadline_) return fail(Cause::unreachable, "the peer took too long");
    if (::poll(&watched, 1, glance_milliseconds) > 0) return {};
  }
}

Result<> FrameSocket::send(ByteView bytes, bool metered) {
  while (!bytes.empty()) {
    TRY(await(POLLOUT));
    const auto count = ::send(socket_.get(), bytes.data(), std::min(bytes.size(), burst_for(Meter::Way::up)),
                              MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (count <= 0) return cut_off();
    bytes = bytes.subspan(count);
    if (metered && process_meter().is_started()) process_meter().pass(Meter::Way::up, count, stop_);
  }
  return {};
}

Result<> FrameSocket::receive(std::span<std::uint8_t> into, bool metered) {
  while (!into.empty()) {
    TRY(await(POLLIN));
    const auto count =
        ::recv(socket_.get(), into.data(), std::min(into.size(), burst_for(Meter::Way::down)), MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (count <= 0) return cut_off();
    into = into.subspan(count);
    if (metered && process_meter().is_started()) process_meter().pass(Meter::Way::down, count, stop_);
  }
  return {};
}

Result<> FrameSocket::write(std::string_view header, ByteView start, ByteView rest) {
  Bytes opening;
  append_value(opening, static_cast<std::uint32_t>(header.size()));
  append_value(opening, static_cast<std::uint32_t>(start.size() + rest.size()));
  append(opening, bytes_of(header));
  TRY(send(opening, false));
  TRY(send(start, true));
  return send(rest, true);
}

Result<Frame> FrameSocket::read(std::uint64_t max_body_bytes) {
  std::array<std::uint8_t, 8> sizes{};
  TRY(receive(sizes, false));
  const auto [header_size, body_size] = ByteReader(sizes).read<std::array<std::uint32_t, 2>>();
  if (header_size > header_bytes || body_size > max_body_bytes)
    return fail(Cause::damaged, "the peer sent {} bytes, and may send {}", body_size, max_body_bytes);
  Bytes header(header_size);
  TRY(receive(header, false));
  Frame frame{.header = std::string(text_of(header))};
  // It grows as the bytes come, so that a size alone takes no memory.
  frame.body.reserve(body_size);
  while (frame.body.size() < body_size) {
    const auto had = frame.body.size();
    frame.body.resize(std::min<std::size_t>(body_size, had + burst_bytes));
    TRY(receive(std::span(frame.body).subspan(had), true));
  }
  return frame;
}

Result<Descriptor> listen_at(std::string_view name) {
  auto socket = TRY(open_at(name, ::bind));
  if (::listen(socket.get(), SOMAXCONN) == 0) return socket;
  return fail(Cause::failed, "cannot listen for potluck-mesh: {}", system_message(errno));
}

Result<Descriptor> connect_to(std::string_view name, pid_t process) {
  auto socket = TRY(open_at(name, ::connect));
  if (leads_to(socket, process)) return socket;
  return fail(Cause::unreachable, "potluck-mesh has ended");
}

Descriptor accept_from(const Descriptor& listener, pid_t process, Duration patience) {
  pollfd watched{.fd = listener.get(), .events = POLLIN};
  if (::poll(&watched, 1, static_cast<int>(patience.count())) <= 0) return Descriptor();
  Descriptor socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  return socket && leads_to(socket, process) ? std::move(socket) : Descriptor();
}

}  // namespace potluck
