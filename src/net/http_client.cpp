#include "net/http_client.h"

#include <curl/curl.h>

#include "base/process.h"
#include "base/version.h"
#include "base/wording.h"
#include "net/address.h"

namespace potluck {
namespace {

constexpr long connect_seconds = 15;
constexpr long silence_seconds = 45;
constexpr std::uint64_t error_page_bytes = 65'536;

template <class T, auto release>
using Handle = std::unique_ptr<T, decltype([](T* handle) { release(handle); })>;

struct Transfer {
  const HttpCall& call;
  Handle<CURL, curl_easy_cleanup> easy{curl_easy_init()};
  Handle<curl_slist, curl_slist_free_all> headers;
  HttpReply reply;
  std::uint64_t received = 0;
  bool too_long = false;
  Result<> sunk;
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
  if (good && transfer.call.watch) transfer.call.watch(offset, bytes);
  return count;
}

void configure(Transfer& transfer, const std::string& proxy) {
  const auto& call = transfer.call;
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(transfer.easy.get(), option, value); };
  set(CURLOPT_URL, call.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, std::format("potluck/{}", product_version).c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, silence_seconds);
  set(CURLOPT_TIMEOUT_MS, long{call.deadline.count()});
  set(CURLOPT_WRITEFUNCTION, &receive);
  set(CURLOPT_WRITEDATA, &transfer);
  if (call.from > 0) set(CURLOPT_RANGE, std::format("{}-", call.from).c_str());
  if (!proxy.empty()) {
    set(CURLOPT_PROXY, proxy.c_str());
    set(CURLOPT_NOPROXY, "");  // else the environment could send traffic around it
  } else if (const auto url = Url::parse(call.url); url && Address{.host = url->host}.is_loopback()) {
    set(CURLOPT_PROXY, "");
  }
  const auto bundle = environment("CURL_CA_BUNDLE").or_else([] { return environment("SSL_CERT_FILE"); });
  if (bundle) set(CURLOPT_CAINFO, bundle->c_str());
  if (const auto folder = environment("SSL_CERT_DIR")) set(CURLOPT_CAPATH, folder->c_str());
  if (call.head) set(CURLOPT_NOBODY, 1L);
  if (!call.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, call.token.c_str());
  }
  if (!call.post) return;
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.post->size()));
  set(CURLOPT_POSTFIELDS, call.post->empty() ? "" : text_of(*call.post).data());
  transfer.headers.reset(
      curl_slist_append(curl_slist_append(nullptr, "Expect:"), "Content-Type: application/octet-stream"));
  set(CURLOPT_HTTPHEADER, transfer.headers.get());
}

void read_head(CURL* easy, HttpReply& reply) {
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &reply.status);
  for (auto* header = curl_easy_nextheader(easy, CURLH_HEADER, -1, nullptr); header != nullptr;
       header = curl_easy_nextheader(easy, CURLH_HEADER, -1, header)) {
    std::string name = header->name;
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    reply.headers[name] = header->value;
  }
  const char* redirect = nullptr;
  curl_easy_getinfo(easy, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) reply.redirect = redirect;
}

CURLcode perform(CURLM* connections, CURL* easy, const std::stop_token& stop) {
  const std::stop_callback wake(stop, [&] { curl_multi_wakeup(connections); });
  curl_multi_add_handle(connections, easy);
  int running = 1;
  while (!stop.stop_requested() && curl_multi_perform(connections, &running) == CURLM_OK && running > 0) {
    curl_multi_poll(connections, nullptr, 0, 1000, nullptr);
  }
  int queued = 0;
  const auto* message = curl_multi_info_read(connections, &queued);
  const auto code = message != nullptr ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(connections, easy);
  return code;
}

}  // namespace

std::optional<Url> Url::parse(const std::string& text) {
  const Handle<CURLU, curl_url_cleanup> url(curl_url());
  if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK) return std::nullopt;
  const auto part = [&](CURLUPart which) {
    Handle<char, curl_free> found;
    curl_url_get(url.get(), which, std::out_ptr(found), 0);
    return std::string(found ? found.get() : "");
  };
  Url parts{.scheme = part(CURLUPART_SCHEME), .host = part(CURLUPART_HOST), .path = part(CURLUPART_PATH)};
  if (parts.host.starts_with('[')) parts.host = parts.host.substr(1, parts.host.size() - 2);
  for (const auto which : {CURLUPART_PATH, CURLUPART_QUERY, CURLUPART_FRAGMENT})
    curl_url_set(url.get(), which, nullptr, 0);
  parts.without_path = part(CURLUPART_URL);
  if (parts.without_path.ends_with('/')) parts.without_path.pop_back();
  return parts;
}

HttpClient::HttpClient(std::string proxy)
    : proxy_(std::move(proxy)), connections_(nullptr, [](void* handle) { curl_multi_cleanup(handle); }) {
  [[maybe_unused]] static const auto started = curl_global_init(CURL_GLOBAL_DEFAULT);
  connections_.reset(curl_multi_init());
}

Result<HttpReply> HttpClient::send(const HttpCall& call, const std::stop_token& stop) {
  Transfer transfer{.call = call};
  configure(transfer, proxy_);
  const auto code = perform(connections_.get(), transfer.easy.get(), stop);
  if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
  TRY(transfer.sunk);
  if (transfer.too_long) return fail(Cause::damaged, "the response is over the limit of {}", say_bytes(call.max_bytes));
  if (code != CURLE_OK) {
    return fail(Cause::unreachable, "{}{}", curl_easy_strerror(code), proxy_.empty() ? "" : ", through the proxy");
  }
  read_head(transfer.easy.get(), transfer.reply);
  return std::move(transfer.reply);
}

}  // namespace potluck
