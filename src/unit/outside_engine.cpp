#include "unit/outside_engine.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

namespace potluck {
namespace {

using Ends = std::array<int, 2>;

// Descriptors travel only beside some data.
struct EndsMessage {
  EndsMessage() = default;
  EndsMessage(EndsMessage&&) = delete;

  char byte = 0;
  iovec data{.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Ends))> control{};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

bool send_ends(int socket, int channel, int memory) {
  EndsMessage parcel;
  auto* header = CMSG_FIRSTHDR(&parcel.message);
  header->cmsg_len = CMSG_LEN(sizeof(Ends));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), Ends{channel, memory}.data(), sizeof(Ends));
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &parcel.message, MSG_NOSIGNAL)) == 1;
}

std::optional<EngineEnds> receive_ends(int socket) {
  EndsMessage parcel;
  if (TEMP_FAILURE_RETRY(::recvmsg(socket, &parcel.message, MSG_CMSG_CLOEXEC)) != 1) return std::nullopt;
  const auto* header = CMSG_FIRSTHDR(&parcel.message);
  if (header == nullptr || header->cmsg_len != CMSG_LEN(sizeof(Ends))) return std::nullopt;
  Ends ends{};
  std::memcpy(ends.data(), CMSG_DATA(header), sizeof ends);
  return EngineEnds{Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace potluck
