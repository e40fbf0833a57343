#include "unit/engine_channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/json.h"

namespace potluck {
namespace {

// Without SIGPIPE, which would end a program that has an outside engine.
bool send_all(int socket, ByteView bytes) {
  while (!bytes.empty()) {
    const auto count = TEMP_FAILURE_RETRY(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (count < 0) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

template <class Range>
bool receive_all(int socket, Range& into) {
  for (std::span<std::byte> rest = std::as_writable_bytes(std::span(into)); !rest.empty();) {
    const auto count = TEMP_FAILURE_RETRY(::recv(socket, rest.data(), rest.size(), 0));
    if (count <= 0) return false;
    rest = rest.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

bool each_array(auto& batch, const auto& visit) {
  return visit(batch.tokens) && visit(batch.targets) && visit(batch.segments) && visit(batch.values) &&
         visit(batch.labels) && visit(batch.answers);
}

}  // namespace

// One write, so that the other end wakes once.
template <class Message>
bool send_message(int socket, const Message& message) {
  Bytes bytes;
  const auto add = [&](const auto& values) {
    append_value(bytes, std::uint64_t{values.size()});
    append(bytes, bytes_of(values));
    return true;
  };
  return add(print_record(message)) && each_array(message.batch, add) && send_all(socket, bytes);
}

template <class Message>
std::optional<Message> receive_message(int socket) {
  const auto take = [&](auto& values) {
    std::array<std::uint64_t, 1> size{};
    if (!receive_all(socket, size)) return false;
    values.resize(size[0]);
    return receive_all(socket, values);
  };
  std::string text;
  if (!take(text)) return std::nullopt;
  auto message = parse_record<Message>(text, "a message");
  if (!message || !each_array(message->batch, take)) return std::nullopt;
  return std::move(*message);
}

template bool send_message(int, const EngineCall&);
template bool send_message(int, const EngineAnswer&);
template bool send_message(int, const Dispatch&);
template std::optional<Dispatch> receive_message(int);
template std::optional<EngineCall> receive_message(int);
template std::optional<EngineAnswer> receive_message(int);

}  // namespace potluck
