#include "net/http_message.h"

#include <charconv>
#include <ranges>

namespace potluck {
namespace {

std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    std::uint8_t byte = 0;
    const auto digits = text.substr(i + 1, 2);
    if (text[i] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end()) {
      plain += static_cast<char>(byte);
      i += 2;
    } else {
      plain += text[i] == '+' ? ' ' : text[i];
    }
  }
  return plain;
}

}  // namespace

std::optional<std::string> HttpRequest::parameter(std::string_view name) const {
  for (const auto part : std::views::split(query, '&')) {
    const std::string_view pair(part);
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('='))
      return unescaped(pair.substr(name.size() + 1));
  }
  return std::nullopt;
}

HttpResponse HttpResponse::typed(std::string_view type, std::string_view text) {
  return {.content_type = std::string(type), .body = copy_of(bytes_of(text))};
}

HttpResponse HttpResponse::text(unsigned status, std::string_view text) {
  return {.status = status,
          .content_type = "text/plain; charset=utf-8",
          .body = copy_of(bytes_of(std::string(text) + "\n"))};
}

}  // namespace potluck
