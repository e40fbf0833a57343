// The one file that includes Beast, which is slow to compile.
#include "net/http_server.h"

#include <sys/resource.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <map>
#include <set>
#include <sstream>

#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"
#include "net/byte_range.h"
#include "net/tls.h"

namespace potluck {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Parser = http::request_parser<http::vector_body<std::uint8_t>>;

constexpr Duration silence_time = std::chrono::seconds(30);  // for a whole header, or between two parts of a body
constexpr Duration linger_time = std::chrono::seconds(2);
constexpr Duration tick_time{100};
constexpr Duration heartbeat_time = std::chrono::seconds(20);  // so that no proxy takes a stream for dead
constexpr std::size_t part_bytes = 64 * limits::KiB;
constexpr std::uint64_t max_connections = 16'384;
constexpr std::uint64_t body_budget_bytes = 128 * limits::MiB;
constexpr auto no_throw = asio::as_tuple;
constexpr auto awaited = asio::as_tuple(asio::use_awaitable);

// Each connection may have a file open too, and the rest of the process needs some descriptors.
std::size_t connection_room() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  return std::clamp<std::uint64_t>(files.rlim_cur, 80, 2 * max_connections + 64) / 2 - 32;
}

struct Connection {
  explicit Connection(asio::io_context& context) : stream(context), answered(context) {}

  // Bytes a second in this exchange, with a head start, so that a newcomer outlasts one that has long been silent.
  double speed(Time now) const { return static_cast<double>(read + written + 1000) / (seconds_of(now - since) + 1); }

  auto read_header(Parser& parser) {
    return tls ? http::async_read_header(*tls, buffer, parser, awaited)
               : http::async_read_header(stream, buffer, parser, awaited);
  }

  auto read_some(Parser& parser) {
    return tls ? http::async_read_some(*tls, buffer, parser, awaited)
               : http::async_read_some(stream, buffer, parser, awaited);
  }

  auto write_some(ByteView bytes) {
    const auto all = asio::buffer(bytes.data(), bytes.size());
    return tls ? tls->async_write_some(all, awaited) : stream.async_write_some(all, awaited);
  }

  boost::beast::tcp_stream stream;
  std::optional<asio::ssl::stream<boost::beast::tcp_stream&>> tls;
  std::string peer;
  std::optional<std::string> pushed;
  boost::beast::flat_buffer buffer;
  asio::steady_timer answered;
  std::optional<HttpResponse> response;
  bool awaits_response = false;
  Time since = clock_now();
  std::uint64_t read = 0;
  std::uint64_t written = 0;
  std::uint64_t body_bytes = 0;
};

std::string header_for(const HttpResponse& response, const ByteRange& range, bool keep_alive) {
  http::response<http::empty_body> header;
  header.result(range.status);
  header.keep_alive(keep_alive);
  if (!response.stream) header.content_length(range.end - range.begin);
  header.set(http::field::content_type, response.content_type);
  header.set("X-Content-Type-Options", "nosniff");
  header.set(http::field::cache_control, response.file ? "public, max-age=31536000, immutable" : "no-store");
  if (response.file) {
    const auto part = range.status == 206 ? format_text("{}-{}", range.begin, range.end - 1) : "*";
    header.set(http::field::accept_ranges, "bytes");
    if (range.status != 200)
      header.set(http::field::content_range, format_text("bytes {}/{}", part, response.file->size));
  }
  for (const auto& [name, value] : response.headers) header.set(name, value);
  return (std::ostringstream() << header.base()).str();
}

std::string peer_of(const tcp::socket& socket) {
  boost::system::error_code ignored;
  const auto address = socket.remote_endpoint(ignored).address();
  if (address.is_v4() || address.is_loopback()) return address.to_string();
  if (address.to_v6().is_v4_mapped()) return make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
  auto bytes = address.to_v6().to_bytes();
  std::ranges::fill(std::span(bytes).last(8), 0);
  return asio::ip::address_v6(bytes).to_string();
}

HttpRequest request_of(const Parser::value_type& message, const std::string& peer) {
  const auto [path, query] = split_once(message.target(), '?');
  HttpRequest request{
      .method = message.method_string(), .path = std::string(path), .query = std::string(query), .peer = peer};
  for (const auto& field : message) {
    const auto name = ascii_lowered(field.name_string());
    auto& value = request.headers[name];
    if (!value.empty()) value += name == "cookie" ? "; " : ", ";
    value += field.value();
  }
  return request;
}

class BeastServer final : public HttpServer {
 public:
  explicit BeastServer(std::optional<TlsIdentity> tls) : tls_(std::move(tls)) {}

  Result<> bind(const Address& address) {
    boost::system::error_code code;
    const auto found = tcp::resolver(context_).resolve(address.host, std::to_string(address.port), code);
    const auto endpoint = code ? tcp::endpoint() : found.begin()->endpoint();
    const bool failed = code || acceptor_.open(endpoint.protocol(), code) ||
                        acceptor_.set_option(tcp::acceptor::reuse_address(true), code) ||
                        acceptor_.bind(endpoint, code) || acceptor_.listen(tcp::acceptor::max_listen_connections, code);
    if (!failed) return {};
    if (code == asio::error::address_in_use) {
      return fail(Cause::failed, "port {} is already in use. Stop what listens there, or choose another with --listen.",
                  address.port);
    }
    return fail(Cause::input, "cannot listen on {}: {}. Choose another address with --listen.", address.text(),
                code.message());
  }

  std::uint16_t port() const override { return acceptor_.local_endpoint().port(); }

  void run(HttpHandler& handler, const std::stop_token& stop) override {
    handler_ = &handler;
    const std::stop_callback stopper(stop, [this] { context_.stop(); });
    spawn(accept());
    spawn(tick());
    context_.run();
  }

  void respond(Exchange exchange, HttpResponse response) override {
    const auto waiting = waiting_.extract(exchange);
    INVARIANT(waiting, "a second response in exchange {}", exchange);
    if (response.stream) streams_[exchange] = waiting.mapped();
    waiting.mapped()->response = std::move(response);
    waiting.mapped()->answered.cancel();
  }

  void push(Exchange exchange, std::string message) override {
    const auto found = streams_.find(exchange);
    if (found == streams_.end() || found->second->pushed == "") return;
    found->second->pushed = std::move(message);
    found->second->answered.cancel();
  }

  void post(std::move_only_function<void()> task) override { asio::post(context_, std::move(task)); }

 private:
  void spawn(asio::awaitable<void> task) {
    asio::co_spawn(context_, std::move(task), [](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
    });
  }

  asio::awaitable<void> pause() { co_await asio::steady_timer(context_, tick_time).async_wait(no_throw); }

  asio::awaitable<void> tick() {
    while (true) {
      handler_->handle_tick();
      co_await pause();
    }
  }

  asio::awaitable<void> accept() {
    while (true) {
      auto connection = std::make_unique<Connection>(context_);
      auto& socket = connection->stream.socket();
      auto [code] = co_await acceptor_.async_accept(socket, no_throw);
      if (code) {
        co_await pause();
        continue;
      }
      std::ignore = socket.set_option(tcp::no_delay(true), code);
      // Those that wait for the handler are silent for a good reason, but may not take all the room.
      const bool spare_waiting = waiting_.size() < room_ / 2;
      const auto eligible = [spare_waiting](const Connection& each) { return !each.awaits_response || !spare_waiting; };
      if (open_.size() >= room_) {
        warn_of_room();
        drop_slowest(eligible);
      }
      spawn(serve(std::move(connection)));
    }
  }

  void warn_of_room() {
    if (std::exchange(warned_of_room_, true)) return;
    log_warning(format_text("at the limit of {}, so the slowest are dropped.{}", say_count(room_, "connection"),
                            room_ < max_connections ? " A higher `ulimit -n` makes room for more." : ""));
  }

  void drop_slowest(std::predicate<const Connection&> auto eligible) {
    const auto now = clock_now();
    Connection* slowest = nullptr;
    for (auto* each : open_) {
      if (eligible(*each) && (slowest == nullptr || each->speed(now) < slowest->speed(now))) slowest = each;
    }
    if (slowest == nullptr) return;
    slowest->stream.close();
    body_bytes_ -= std::exchange(slowest->body_bytes, 0);
    open_.erase(slowest);
  }

  // Counts a request's or a response's body against the memory for all of them. Small ones always have room.
  void hold_body(Connection& connection, std::uint64_t bytes) {
    const auto counted = bytes > part_bytes ? bytes : 0;
    body_bytes_ += counted - std::exchange(connection.body_bytes, counted);
    largest_body_bytes_ = std::max(largest_body_bytes_, counted);
    if (counted == 0 || body_bytes_ <= std::max(body_budget_bytes, 2 * largest_body_bytes_)) return;
    drop_slowest([](const Connection& each) { return each.body_bytes > 0; });
  }

  asio::awaitable<void> serve(std::unique_ptr<Connection> connection) {
    open_.insert(connection.get());
    connection->peer = peer_of(connection->stream.socket());
    bool good = true;
    if (tls_) {
      connection->tls.emplace(connection->stream, SSL_new(tls_->context()));
      connection->stream.expires_after(silence_time);
      const auto [code] = co_await connection->tls->async_handshake(asio::ssl::stream_base::server, no_throw);
      good = !code;
    }
    while (good) good = co_await exchange(*connection);
    co_await linger(*connection);
    open_.erase(connection.get());
  }

  // Closing with bytes unread would reset the connection, and the client might never see the response.
  static asio::awaitable<void> linger(Connection& connection) {
    boost::system::error_code code;
    std::ignore = connection.stream.socket().shutdown(tcp::socket::shutdown_send, code);
    connection.stream.expires_after(linger_time);
    connection.buffer.clear();
    while (!code) {
      std::tie(code, std::ignore) =
          co_await connection.stream.async_read_some(connection.buffer.prepare(4096), no_throw);
    }
  }

  // Yields whether the connection may carry another.
  asio::awaitable<bool> exchange(Connection& connection) {
    connection.since = clock_now();
    connection.written = 0;
    Parser parser;
    parser.body_limit(boost::none);
    connection.stream.expires_after(silence_time);
    const auto [code, bytes] = co_await connection.read_header(parser);
    connection.read = bytes;
    if (code) {
      if (code.category() != make_error_code(http::error::bad_method).category() || !parser.got_some()) co_return false;
      connection.response = HttpResponse::text(400, "This is not a valid HTTP request, or its header is too long.");
      co_return co_await write_response(connection, {}, false, false);
    }
    const auto& message = parser.get();
    auto request = request_of(message, connection.peer);
    request.flaw = co_await read_body(connection, parser, handler_->max_body_bytes(request.path));
    hold_body(connection, 0);
    connection.buffer.shrink_to_fit();  // most connections of a crowd are idle
    const bool whole = request.flaw == HttpRequest::Flaw::none;
    if (whole) request.body = std::move(parser.get().body());
    const bool head = request.method == "HEAD";
    const auto exchange = ++exchanges_;
    co_await await_response(connection, exchange, std::move(request));
    if (streams_.contains(exchange)) {
      co_await write_response(connection, {}, head, false);
      if (!head) co_await write_pushed(connection, exchange);
      streams_.erase(exchange);
      handler_->handle_hangup(exchange);
      co_return false;
    }
    co_return co_await write_response(connection, message[http::field::range], head, whole && message.keep_alive());
  }

  asio::awaitable<HttpRequest::Flaw> read_body(Connection& connection, Parser& parser, std::uint64_t max_bytes) {
    if (parser.content_length().value_or(0) > max_bytes) co_return HttpRequest::Flaw::oversized;
    parser.body_limit(max_bytes);
    if (!parser.is_done() && boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
      co_await write(connection, bytes_of(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")));
    }
    if (parser.content_length().value_or(0) > part_bytes) connection.buffer.reserve(part_bytes);
    while (!parser.is_done()) {
      connection.stream.expires_after(silence_time);
      const auto [code, bytes] = co_await connection.read_some(parser);
      connection.read += bytes;
      // A chunk's own header has no other bound.
      if (code == http::error::body_limit || connection.read > 2 * max_bytes + part_bytes) {
        co_return HttpRequest::Flaw::oversized;
      }
      if (code) co_return HttpRequest::Flaw::truncated;
      hold_body(connection, parser.get().body().size());
    }
    co_return HttpRequest::Flaw::none;
  }

  asio::awaitable<void> await_response(Connection& connection, Exchange exchange, HttpRequest request) {
    waiting_[exchange] = &connection;
    handler_->handle(exchange, std::move(request));
    if (connection.response) co_return;
    auto& socket = connection.stream.socket();
    socket.async_wait(tcp::socket::wait_read, [this, exchange](const boost::system::error_code&) {
      if (waiting_.contains(exchange)) handler_->handle_hangup(exchange);
    });
    connection.awaits_response = true;
    connection.answered.expires_at(asio::steady_timer::time_point::max());
    co_await connection.answered.async_wait(no_throw);
    connection.awaits_response = false;
    boost::system::error_code ignored;
    std::ignore = socket.cancel(ignored);
  }

  asio::awaitable<void> write_pushed(Connection& connection, Exchange exchange) {
    auto& socket = connection.stream.socket();
    socket.async_wait(tcp::socket::wait_read,
                      [this, exchange](const boost::system::error_code&) { push(exchange, ""); });
    for (bool good = true; good;) {
      connection.answered.expires_after(heartbeat_time);
      if (!connection.pushed) co_await connection.answered.async_wait(no_throw);
      const auto message = std::exchange(connection.pushed, std::nullopt).value_or(":\n\n");
      good = !message.empty();
      if (good) good = co_await write(connection, bytes_of(message));
    }
    boost::system::error_code ignored;
    std::ignore = socket.cancel(ignored);
  }

  static asio::awaitable<bool> write(Connection& connection, ByteView bytes) {
    while (!bytes.empty()) {
      connection.stream.expires_after(silence_time);
      const auto [code, count] = co_await connection.write_some(bytes);
      connection.written += count;
      if (code) co_return false;
      bytes = bytes.subspan(count);
    }
    co_return true;
  }

  asio::awaitable<bool> write_response(Connection& connection, std::string_view wanted, bool head, bool keep_alive) {
    const auto response = std::exchange(connection.response, std::nullopt).value_or(HttpResponse());
    const auto range = response.file ? choose_range(wanted, response.file->size)
                                     : ByteRange{.status = response.status, .end = response.body.size()};
    auto part = copy_of(bytes_of(header_for(response, range, keep_alive)));
    hold_body(connection, response.body.size());
    bool good = co_await write(connection, part);
    if (good && !head) good = co_await write(connection, response.body);
    hold_body(connection, 0);
    for (auto at = range.begin; good && !head && response.file && at < range.end; at += part.size()) {
      part.resize(std::min<std::uint64_t>(part_bytes, range.end - at));
      good = response.file->read_at(at, part).has_value();
      if (good) good = co_await write(connection, part);
    }
    if (response.count) response.count(connection.read, connection.written);
    co_return good&& keep_alive;
  }

  std::set<Connection*> open_;
  std::map<Exchange, Connection*> waiting_;
  std::map<Exchange, Connection*> streams_;
  std::optional<TlsIdentity> tls_;
  std::size_t room_ = connection_room();
  bool warned_of_room_ = false;
  std::uint64_t body_bytes_ = 0;
  std::uint64_t largest_body_bytes_ = 0;
  Exchange exchanges_ = 0;
  HttpHandler* handler_ = nullptr;
  asio::io_context context_{1};
  tcp::acceptor acceptor_{context_};
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::listen(const Address& address, const std::optional<TlsFiles>& tls) {
  auto server = std::make_unique<BeastServer>(tls ? std::optional(TRY(TlsIdentity::load(*tls))) : std::nullopt);
  TRY(server->bind(address));
  return server;
}

}  // namespace potluck
