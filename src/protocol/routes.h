// The paths on which a hub and its clients agree. docs/formats.md lists them all.
#pragma once

#include <string_view>

namespace potluck::routes {

inline constexpr std::string_view campaigns = "/c/";  // then the campaign's id
inline constexpr std::string_view api = "/v1/";       // then one of these
inline constexpr std::string_view request = "request";
inline constexpr std::string_view contribution = "contribution";
inline constexpr std::string_view part = "part";
inline constexpr std::string_view order = "order";
inline constexpr std::string_view terms = "terms";
inline constexpr std::string_view sealed = "sealed";
inline constexpr std::string_view amendments = "amendments";
inline constexpr std::string_view credit = "credit";
inline constexpr std::string_view sources = "sources";
inline constexpr std::string_view address = "address/";  // then a blob's hash
inline constexpr std::string_view upload = "upload";
inline constexpr std::string_view uploaded = "uploaded";
inline constexpr std::string_view mesh = "mesh";
inline constexpr std::string_view plan = "plan";
inline constexpr std::string_view scattered = "scattered";
inline constexpr std::string_view deposit = "deposit";
inline constexpr std::string_view experts = "experts/";  // then a hosted expert's number
inline constexpr std::string_view offer = "offer";
inline constexpr std::string_view from = "?from=";  // after a sealed call's route, then an offset in its blob

inline constexpr std::string_view site_api = "/api/v1/";  // under the hub's address, not a campaign's

}  // namespace potluck::routes
