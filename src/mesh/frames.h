// What `potluck` and `potluck-mesh` say to each other: a JSON header and a body, over Unix sockets.
#pragma once

#include <sys/types.h>

#include <stop_token>

#include "base/clock.h"
#include "base/files.h"

namespace potluck {

struct Frame {
  std::string header;
  Bytes body;
};

// One connection. Each use fails with Cause::unreachable after the deadline, and with Cause::cancelled on a stop.
// Bodies count against the process's limits on traffic.
class FrameSocket {
 public:
  FrameSocket(Descriptor socket, Time deadline, std::stop_token stop)
      : socket_(std::move(socket)), deadline_(deadline), stop_(std::move(stop)) {}

  Result<> write(std::string_view header, ByteView start = {}, ByteView rest = {});  // the body is both
  Result<Frame> read(std::uint64_t max_body_bytes);
  Descriptor release() { return std::move(socket_); }

 private:
  Result<> await(short events) const;
  Result<> send(ByteView bytes, bool metered);
  Result<> receive(std::span<std::uint8_t> into, bool metered);

  Descriptor socket_;
  Time deadline_;
  std::stop_token stop_;
};

// Names are abstract, so nothing is left on a disk. Anyone could take or reach one, so both check the other `process`.
Result<Descriptor> listen_at(std::string_view name);
Result<Descriptor> connect_to(std::string_view name, pid_t process);
// Empty if nobody has come in that time.
Descriptor accept_from(const Descriptor& listener, pid_t process, Duration patience);

}  // namespace potluck
