#include "unit/engine_channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/json.h"

namespace potluck {
namespace {

template <class Range>
bool receive_all(int socket, Range& into) {
  for (std::span<std::byte> rest = std::as_writable_bytes(std::span(into)); !rest.empty();) {
    const auto count = TEMP_FAILURE_RETRY(::recv(socket, rest.data(), rest.size(), 0));
    if (count <= 0) return false;
    rest = rest.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace

template <class Message>
bool send_message(int socket, const Message& message) {
  const auto text = print_record(message);
  const std::array<std::uint64_t, 2> sizes{text.size(), message.tokens.size()};
  return write_all(socket, bytes_of(sizes)) && write_all(socket, bytes_of(text)) &&
         write_all(socket, bytes_of(message.tokens));
}

template <class Message>
std::optional<Message> receive_message(int socket) {
  std::array<std::uint64_t, 2> sizes{};
  if (!receive_all(socket, sizes)) return std::nullopt;
  std::string text(sizes[0], '\0');
  if (!receive_all(socket, text)) return std::nullopt;
  auto message = parse_record<Message>(text, "a message");
  if (!message) return std::nullopt;
  message->tokens.resize(sizes[1]);
  if (!receive_all(socket, message->tokens)) return std::nullopt;
  return std::move(*message);
}

template bool send_message(int, const EngineCall&);
template bool send_message(int, const EngineAnswer&);
template std::optional<EngineCall> receive_message(int);
template std::optional<EngineAnswer> receive_message(int);

}  // namespace potluck
