// The parts of the site that a backbone serves too.
#pragma once

#include "net/http_server.h"
#include "server/chronicle.h"

namespace potluck {

// Nothing from elsewhere is loaded, and no text can become a script.
inline constexpr const char* content_policy =
    "default-src 'self'; img-src 'self' blob:; object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors "
    "'none'";

// The script, the styles or the icon, if the request is for one.
std::optional<HttpResponse> asset_response(const HttpRequest& request);

// At the campaign's link. It shows the curves, and needs only the routes under that link.
HttpResponse backbone_page(std::string_view path, std::string_view title);

Result<HttpResponse> curves_response(Chronicle& chronicle);

}  // namespace potluck
