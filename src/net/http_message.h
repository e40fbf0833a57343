// A request and a response, as a server's handler sees them.
#pragma once

#include <functional>
#include <map>

#include "base/files.h"

namespace potluck {

struct HttpRequest {
  enum class Flaw { none, truncated, oversized };

  std::string method;
  std::string path;
  std::string query;                           // after the `?`, as it came
  std::map<std::string, std::string> headers;  // by their names in lower case
  std::string peer;                            // its address; of IPv6, the first 64 bits, which are one subscriber's
  Bytes body;
  Flaw flaw = Flaw::none;  // with one, the body is empty

  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }

  // Decoded. Nothing if the query lacks it.
  std::optional<std::string> parameter(std::string_view name) const;
};

struct HttpResponse {
  unsigned status = 200;
  std::string content_type = "application/octet-stream";
  Bytes body;
  std::optional<OpenFile> file;  // in place of the body. It never changes, and is served in ranges.

  std::map<std::string, std::string> headers;  // these replace the usual ones; no value holds a line end
  bool stream = false;                         // it goes on with what is pushed, and ends with `handle_hangup`
  // Gets the bytes that this exchange took on the socket, headers included.
  std::function<void(std::uint64_t read, std::uint64_t written)> count;

  static HttpResponse typed(std::string_view type, std::string_view text);
  static HttpResponse json(std::string_view text) { return typed("application/json", text); }
  static HttpResponse text(unsigned status, std::string_view text);
};

}  // namespace potluck
