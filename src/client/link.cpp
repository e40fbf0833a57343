#include "client/link.h"

#include "base/text.h"
#include "net/proxy.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

std::optional<Url> read_pasted(std::string_view text) {
  std::string bare(trimmed(text));
  bare.erase(0, bare.find_first_not_of("<(\"'`"));
  bare.erase(bare.find_last_not_of(">)\"'`.,/") + 1);
  auto url = Url::parse(bare.contains("://") ? bare : "http://" + bare);
  return url && (url->scheme == "http" || url->scheme == "https") ? std::move(url) : std::nullopt;
}

}  // namespace

Result<Link> Link::parse(std::string_view text, const std::string& proxy) {
  TRY(check_proxy_option(proxy));
  auto url = read_pasted(text);
  const auto at = url ? url->path.rfind(routes::campaigns) : std::string::npos;
  if (!url || at == std::string::npos) {
    return fail(Cause::input, "`{}` is not a campaign's link, which looks like http://HOST:PORT/c/ID.",
                printable(shortened(text, 200)));
  }
  auto id = url->path.substr(at + routes::campaigns.size());
  // Any of the campaign's pages will do.
  const auto rest = id.substr(std::min(id.find('/'), id.size()));
  id.resize(id.size() - rest.size());
  constexpr std::string_view releases = "/releases/";
  id = ascii_lowered(id);
  const auto campaign = CampaignId::parse(id);
  if (!campaign) return fail(Cause::input, "the link must end in 64 hexadecimal digits. Copy the whole of it again.");
  return Link{.url = format_text("{}{}{}{}", url->without_path, url->path.substr(0, at), routes::campaigns, id),
              .host = std::move(url->host),
              .campaign = *campaign,
              .release = rest.starts_with(releases)
                             ? std::optional(parse_count(rest.substr(releases.size())).value_or(0))
                             : std::nullopt,
              .proxy = proxy};
}

std::string Link::hub_url() const { return url.substr(0, url.rfind(routes::campaigns)); }

Result<std::string> parse_hub_url(std::string_view text) {
  if (const auto link = Link::parse(text)) return link->hub_url();
  const auto url = read_pasted(text);
  if (!url)
    return fail(Cause::input, "`{}` is not a hub's address, which looks like https://HOST or http://HOST:PORT.",
                printable(shortened(text, 200)));
  return url->without_path + url->path.substr(0, url->path.find_last_not_of('/') + 1);
}

}  // namespace potluck
