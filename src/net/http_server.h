// An HTTP/1.1 server on one thread. No connection can hold it up: each has deadlines, and when room runs out the
// slowest is dropped.
#pragma once

#include <memory>
#include <stop_token>

#include "base/clock.h"
#include "net/address.h"
#include "net/http_message.h"

namespace potluck {

// Numbers rise in the order in which requests are read.
using Exchange = std::uint64_t;

// Called on the server's thread.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  virtual std::uint64_t max_body_bytes(std::string_view path) const = 0;

  // Must lead to one call of `respond`, now or later.
  virtual void handle(Exchange exchange, HttpRequest request) = 0;

  // The client has stopped sending while it waits. It is still owed its response.
  virtual void handle_hangup(Exchange exchange) = 0;

  // A few times a second.
  virtual void handle_tick() = 0;
};

// In PEM. They are read again when the certificate's file changes.
struct TlsFiles {
  fs::path certificate;  // with its chain
  fs::path key;
};

class HttpServer {
 public:
  // Port 0 takes any free one.
  static Result<std::unique_ptr<HttpServer>> listen(const Address& address, const std::optional<TlsFiles>& tls = {});
  virtual ~HttpServer() = default;

  virtual std::uint16_t port() const = 0;
  virtual void run(HttpHandler& handler, const std::stop_token& stop) = 0;
  virtual void respond(Exchange exchange, HttpResponse response) = 0;

  // It takes the place of any earlier message that a slow client has yet to get. An empty one ends the stream.
  virtual void push(Exchange exchange, std::string message) = 0;

  // From any thread: has the server's thread run the task.
  virtual void post(std::move_only_function<void()> task) = 0;
};

}  // namespace potluck
