#include "net/http_client.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <array>

#include "base/bulk.h"
#include "base/limits.h"
#include "base/process.h"
#include "base/text.h"
#include "base/version.h"
#include "base/wording.h"
#include "net/certificates.h"
#include "net/meter.h"
#include "net/proxy.h"
#include "net/pulse.h"

namespace potluck {
namespace {

struct Patience {
  long connect_seconds;
  long silence_seconds;
  std::uint64_t buffered_bytes;  // of an upload that libcurl counts as sent, and that may still be on its way
  long deadline_factor;
};

constexpr Patience direct_patience{15, 45, 256 * limits::KiB, 1};

// Any proxy may lead to Tor, which tries for two minutes to connect before it says why it cannot.
constexpr Patience proxy_patience{130, 120, 8 * limits::MiB, 4};

constexpr std::uint64_t slowest_upload_bytes_per_second = 4000;
constexpr std::uint64_t error_page_bytes = 65'536;
constexpr long least_strangers_rate = 1000;

// The least that libcurl sends at a time.
constexpr long limited_burst_bytes = 16'384;

template <class T, auto release>
using Handle = std::unique_ptr<T, decltype([](T* handle) { release(handle); })>;

struct Transfer {
  const HttpCall& call;
  const std::stop_token& stop;
  std::optional<Proxy> proxy;
  bool encrypted = false;
  Handle<CURL, curl_easy_cleanup> easy{curl_easy_init()};
  Handle<curl_slist, curl_slist_free_all> headers;
  HttpReply reply;
  std::uint64_t received = 0;
  bool too_long = false;
  bool dead = false;
  bool forbidden = false;
  ByteView unsent = call.put.value_or(ByteView());
  Result<> sunk;

  void set(CURLoption option, auto value) const { curl_easy_setopt(easy.get(), option, value); }

  long number(CURLINFO which) const {
    long value = 0;
    curl_easy_getinfo(easy.get(), which, &value);
    return value;
  }
};

std::size_t receive(char* data, std::size_t /*one*/, std::size_t count, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  auto& status = transfer.reply.status;
  curl_easy_getinfo(transfer.easy.get(), CURLINFO_RESPONSE_CODE, &status);
  const bool good = status == 200 || status == 206;
  const auto offset = (status == 206 ? transfer.call.from : 0) + transfer.received;
  transfer.too_long = offset + count > (good ? transfer.call.max_bytes : error_page_bytes);
  if (transfer.too_long) return CURL_WRITEFUNC_ERROR;
  const auto bytes = bytes_of(std::span(data, count));
  transfer.received += count;
  if (good && transfer.call.sink) {
    transfer.sunk = transfer.call.sink(offset, bytes);
    if (!transfer.sunk) return CURL_WRITEFUNC_ERROR;
  } else {
    append(transfer.reply.body, bytes);
  }

  return count;
}

std::size_t give(char* into, std::size_t /*one*/, std::size_t most, void* context) {
  auto& unsent = static_cast<Transfer*>(context)->unsent;
  const auto part = unsent.first(std::min(most, unsent.size()));
  std::ranges::copy(part, into);
  let_go(part);
  unsent = unsent.subspan(part.size());
  return part.size();
}

// libcurl sends it all again if a connection that it kept has been closed.
int rewind_to(void* context, curl_off_t offset, int /*origin*/) {
  auto& transfer = *static_cast<Transfer*>(context);
  transfer.unsent = transfer.call.put.value_or(ByteView()).subspan(static_cast<std::size_t>(offset));
  return CURL_SEEKFUNC_OK;
}

// It judges the very address that is about to be reached, so a name cannot resolve to another afterwards.
curl_socket_t open_if_public(void* context, curlsocktype /*purpose*/, curl_sockaddr* address) {
  auto& transfer = *static_cast<Transfer*>(context);
  const void* number = &reinterpret_cast<const sockaddr_in*>(&address->addr)->sin_addr;
  if (address->family == AF_INET6) number = &reinterpret_cast<const sockaddr_in6*>(&address->addr)->sin6_addr;
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(address->family, number, text.data(), text.size());
  transfer.forbidden = !is_public_host(text.data()) && transfer.call.public_or != text.data();
  return transfer.forbidden ? CURL_SOCKET_BAD
                            : ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

int note_traffic(CURL* /*easy*/, curl_infotype kind, char* /*data*/, std::size_t count, void* context) {
  const bool up = kind == CURLINFO_HEADER_OUT || kind == CURLINFO_DATA_OUT;
  if (up || kind == CURLINFO_HEADER_IN || kind == CURLINFO_DATA_IN) {
    process_meter().pass(up ? Meter::Way::up : Meter::Way::down, count, static_cast<Transfer*>(context)->stop);
  }
  return 0;
}

// libcurl's own limits hold for each transfer alone, and only its trace shows the headers that it sends.
void set_meter(Transfer& transfer) {
  if (!process_meter().is_started()) return;
  transfer.set(CURLOPT_DEBUGFUNCTION, &note_traffic);
  transfer.set(CURLOPT_DEBUGDATA, &transfer);
  transfer.set(CURLOPT_VERBOSE, 1L);
  if (process_meter().is_limited(Meter::Way::up)) transfer.set(CURLOPT_UPLOAD_BUFFERSIZE, limited_burst_bytes);
}

void set_route(const Transfer& transfer) {
  const auto& proxy = transfer.proxy;
  // Empty ones keep libcurl from reading the environment.
  transfer.set(CURLOPT_PROXY, proxy ? proxy->url().c_str() : "");
  transfer.set(CURLOPT_NOPROXY, "");
  transfer.set(CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);  // GSS-API would look up names, and call a Kerberos server
  if (proxy && !(proxy->user.empty() && proxy->password.empty())) {
    transfer.set(CURLOPT_PROXYUSERNAME, proxy->user.c_str());
    transfer.set(CURLOPT_PROXYPASSWORD, proxy->password.c_str());
  }
  if (const auto bundle = certificate_bundle()) {
    for (const auto option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO}) transfer.set(option, bundle->c_str());
  }
  if (const auto folder = environment("SSL_CERT_DIR")) {
    for (const auto option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH}) transfer.set(option, folder->c_str());
  }
}

void set_times(const Transfer& transfer) {
  const auto& call = transfer.call;
  const auto& patience = transfer.proxy ? proxy_patience : direct_patience;
  const auto buffered = std::min<std::uint64_t>(call.post.value_or(transfer.unsent).size(), patience.buffered_bytes);
  const auto draining_seconds = static_cast<long>(buffered / slowest_upload_bytes_per_second);
  transfer.set(CURLOPT_CONNECTTIMEOUT, patience.connect_seconds);
  transfer.set(CURLOPT_LOW_SPEED_LIMIT, call.public_or ? least_strangers_rate : 1L);
  transfer.set(CURLOPT_LOW_SPEED_TIME, patience.silence_seconds + draining_seconds);
  transfer.set(CURLOPT_TIMEOUT_MS, patience.deadline_factor * call.deadline.count());
  transfer.set(CURLOPT_TCP_KEEPALIVE, 1L);
  transfer.set(CURLOPT_TCP_KEEPIDLE, first_probe_seconds);
  transfer.set(CURLOPT_TCP_KEEPINTVL, next_probe_seconds);
}

// A hub reads no header but the length and the range, and each one costs a volunteer traffic. What serves HTTPS is a
// front of some kind, which may turn away a request that is so bare. A header without a value is left out.
void set_headers(Transfer& transfer) {
  const bool typed = transfer.encrypted && transfer.call.post;
  const char* type = typed ? "Content-Type: application/octet-stream" : "Content-Type:";
  if (transfer.call.json) type = "Content-Type: application/json";
  for (const char* header : {"Accept:", "Expect:", "Proxy-Connection:", type}) {
    transfer.headers.reset(curl_slist_append(transfer.headers.release(), header));
  }
  for (const auto& header : transfer.call.headers)
    transfer.headers.reset(curl_slist_append(transfer.headers.release(), header.c_str()));
  transfer.set(CURLOPT_HTTPHEADER, transfer.headers.get());
  if (transfer.encrypted) transfer.set(CURLOPT_USERAGENT, format_text("potluck/{}", product_version).c_str());
}

void configure(Transfer& transfer) {
  const auto& call = transfer.call;
  transfer.set(CURLOPT_URL, call.url.c_str());
  transfer.set(CURLOPT_PROTOCOLS_STR, "http,https");
  transfer.set(CURLOPT_NOSIGNAL, 1L);
  transfer.set(CURLOPT_QUICK_EXIT, 1L);
  transfer.set(CURLOPT_WRITEFUNCTION, &receive);
  transfer.set(CURLOPT_WRITEDATA, &transfer);
  set_route(transfer);
  set_times(transfer);
  set_headers(transfer);
  set_meter(transfer);
  if (call.from > 0) transfer.set(CURLOPT_RANGE, format_text("{}-", call.from).c_str());
  if (call.head) transfer.set(CURLOPT_NOBODY, 1L);
  if (!call.token.empty()) {
    transfer.set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    transfer.set(CURLOPT_XOAUTH2_BEARER, call.token.c_str());
  }
  if (call.public_or && !transfer.proxy) {
    transfer.set(CURLOPT_OPENSOCKETFUNCTION, &open_if_public);
    transfer.set(CURLOPT_OPENSOCKETDATA, &transfer);
  }
  if (call.remove) transfer.set(CURLOPT_CUSTOMREQUEST, "DELETE");
  if (call.put) {
    transfer.set(CURLOPT_UPLOAD, 1L);
    transfer.set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(call.put->size()));
    transfer.set(CURLOPT_READFUNCTION, &give);
    transfer.set(CURLOPT_READDATA, &transfer);
    transfer.set(CURLOPT_SEEKFUNCTION, &rewind_to);
    transfer.set(CURLOPT_SEEKDATA, &transfer);
  }
  if (!call.post) return;
  transfer.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.post->size()));
  transfer.set(CURLOPT_POSTFIELDS, call.post->empty() ? "" : text_of(*call.post).data());
}

void read_reply_head(CURL* easy, HttpReply& reply) {
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &reply.status);
  for (auto* header = curl_easy_nextheader(easy, CURLH_HEADER, -1, nullptr); header != nullptr;
       header = curl_easy_nextheader(easy, CURLH_HEADER, -1, header)) {
    reply.headers[ascii_lowered(header->name)] = header->value;
  }
  const char* redirect = nullptr;
  curl_easy_getinfo(easy, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) reply.redirect = redirect;
  const char* peer = nullptr;
  curl_easy_getinfo(easy, CURLINFO_PRIMARY_IP, &peer);
  if (peer != nullptr) reply.peer = peer;
}

bool waits_on_dead_connection(CURLM* connections) {
  std::array<curl_waitfd, 8> awaited{};
  unsigned count = 0;
  if (curl_multi_waitfds(connections, awaited.data(), awaited.size(), &count) != CURLM_OK) return false;
  return std::ranges::any_of(std::span(awaited).first(count), abandon_if_dead, &curl_waitfd::fd);
}

CURLcode perform(CURLM* connections, Transfer& transfer, const std::stop_token& stop) {
  auto* easy = transfer.easy.get();
  const std::stop_callback wake(stop, [&] { curl_multi_wakeup(connections); });
  curl_multi_add_handle(connections, easy);
  int running = 1;
  while (!stop.stop_requested() && curl_multi_perform(connections, &running) == CURLM_OK && running > 0) {
    transfer.dead = waits_on_dead_connection(connections);
    if (transfer.dead) break;
    curl_multi_poll(connections, nullptr, 0, 1000, nullptr);
  }
  int queued = 0;
  const auto* message = curl_multi_info_read(connections, &queued);
  const auto code = message != nullptr ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(connections, easy);
  return code;
}

// The HTTP status with which the proxy turned the request down, or 0. A hub's own refusals are signed, and not text.
long proxy_status(const Transfer& transfer, const Proxy& proxy) {
  if (proxy.is_socks()) return 0;
  if (const auto status = transfer.number(CURLINFO_HTTP_CONNECTCODE); status >= 300) return status;
  if (transfer.encrypted) return 0;
  const auto& reply = transfer.reply;
  const bool page = reply.body.empty() || reply.header("content-type").starts_with("text/");
  return reply.status == 407 || (page && (reply.status == 403 || reply.status >= 500)) ? reply.status : 0;
}

Result<> check_proxy(const Transfer& transfer, const Proxy& proxy, CURLcode code) {
  const auto status = proxy_status(transfer, proxy);
  if (code == CURLE_OK && status == 0) return {};
  const auto name = proxy.name();
  const auto socks = code == CURLE_PROXY ? transfer.number(CURLINFO_PROXY_ERROR) : long{CURLPX_OK};
  if (status == 407 || socks == CURLPX_USER_REJECTED || socks == CURLPX_NO_AUTH) {
    return fail(Cause::input, "{} {}. Write it as {}://USER:PASSWORD@{}.", name,
                proxy.user.empty() ? "wants a user and a password" : "refuses this user and password", proxy.scheme,
                proxy.address.text());
  }
  if (status != 0) return fail(Cause::unreachable, "{} answers with HTTP status {}", name, status);
  if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_PROXY) {
    return fail(Cause::unreachable, "{} is not there. Start it, or correct its address", name);
  }
  if (socks == CURLPX_BAD_VERSION) return fail(Cause::unreachable, "{} does not speak SOCKS. Try http://", name);
  if (socks == CURLPX_REPLY_NOT_ALLOWED) return fail(Cause::unreachable, "{} forbids the connection", name);
  if (code == CURLE_PROXY) return fail(Cause::unreachable, "{} cannot or will not connect to it", name);
  return fail(Cause::unreachable, "{}, through {}", curl_easy_strerror(code), name);
}

}  // namespace

HttpClient::HttpClient(std::string proxy)
    : proxy_(std::move(proxy)), connections_(nullptr, [](void* handle) { curl_multi_cleanup(handle); }) {
  [[maybe_unused]] static const auto started = curl_global_init(CURL_GLOBAL_DEFAULT);
  connections_.reset(curl_multi_init());
}

Result<HttpReply> HttpClient::send(const HttpCall& call, const std::stop_token& stop) {
  const auto url = Url::parse(call.url);
  if (!url) return fail(Cause::failed, "the address is not a URL");
  const auto route = TRY(route_to(*url, proxy_));
  Transfer transfer{.call = call, .stop = stop, .proxy = route.proxy, .encrypted = url->scheme == "https"};
  const auto not_public = [] { return fail(Cause::failed, "its address is not a public one"); };
  if (transfer.proxy && call.public_or && !is_public_host(url->host) && call.public_or != url->host)
    return not_public();
  configure(transfer);
  const auto code = perform(connections_.get(), transfer, stop);
  if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
  TRY(transfer.sunk);
  if (transfer.too_long) return fail(Cause::damaged, "the response is over the limit of {}", say_bytes(call.max_bytes));
  if (transfer.dead) {
    connections_.reset(curl_multi_init());  // libcurl would keep an HTTP/2 connection for the next call
    return fail(Cause::unreachable, "the connection{} went dead",
                transfer.proxy ? " to " + transfer.proxy->name() : "");
  }
  read_reply_head(transfer.easy.get(), transfer.reply);
  if (transfer.forbidden && code != CURLE_OK) return not_public();
  if (transfer.proxy) transfer.reply.peer = url->host;
  if (transfer.proxy) TRY(check_proxy(transfer, *transfer.proxy, code));
  if (code != CURLE_OK) return fail(Cause::unreachable, "{}", curl_easy_strerror(code));
  return std::move(transfer.reply);
}

}  // namespace potluck
