#include "base/json.h"
#include "base/log.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "client/held_keys.h"
#include "client/site_client.h"
#include "server/site/sessions.h"

namespace potluck {
namespace {

struct Ticket {
  Sessions::Secret ticket;

  void fields(auto& field) { field("ticket", ticket); }
};

// The volunteer's first, and then the one that founds campaigns.
Result<std::vector<SecretKey>> keys_to_lend(const Home& home) {
  std::vector keys{TRY(volunteer_key(home))};
  keys.push_back(TRY(SecretKey::load_or_create(home.owner_key())));
  for (const auto earlier = TRY(owner_keys(home)); const auto& key : earlier) {
    if (key.text() != keys[1].text() && keys.size() < Sessions::most_grants) keys.push_back(key);
  }
  return keys;
}

class Login final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "HUB", .into = &hub_, .help = "The hub's address, or a campaign's link", .required = true},
        {.name = "--revoke", .into = &revoke_, .help = "Sign out every browser that acts for this machine's keys"},
        {.name = "--insecure", .into = &insecure_, .help = "Allow plain HTTP, on a network that you trust"}};
    proxy_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto url = TRY(parse_hub_url(hub_));
    if (revoke_) return sign_out(url, stop);
    const auto address = address_in_url(url);
    if (!url.starts_with("https") && !address.is_loopback() && !address.is_onion() && !insecure_) {
      return fail(Cause::input,
                  "over plain HTTP, anyone on the way could take over your browser's session. Use the hub's https:// "
                  "address, or the commands, which need no session. On a network that you trust, add --insecure.");
    }
    const auto seed = unpredictable<KeySeed>();
    const SecretKey delegate(seed);
    auto site = TRY(SiteClient::connect(url, TRY(proxy_.chosen()), delegate, stop));
    const Grant grant{.site = site.facts().key,
                      .url = url,
                      .delegate = delegate.public_key<VolunteerKey>(),
                      .expires = site.facts().date + Grant::seconds};
    std::vector<Signed> grants;
    grants.reserve(Sessions::most_grants);
    for (const auto keys = TRY(keys_to_lend(TRY(find_home()))); const auto& key : keys) {
      grants.push_back(Signed::make(key, Purpose::grant, {}, print_message(grant)));
    }
    const auto answer = TRY(site.call("POST", "logins", print_json({{"grants", json_of(grants)}})));
    const auto ticket = TRY(record_of<Ticket>(answer, "the hub's answer")).ticket;
    log_info(
        "open this link within ten minutes. It works once, and whoever uses it acts as you on this hub for a week:");
    // A browser does not send what follows the #, so the hub never sees the delegate's key.
    const auto link = Link::parse(hub_);
    print_line(format_text("{}/login#{}.{}{}", url, ticket.hex(), seed.hex(), link ? "." + link->campaign.hex() : ""));
    return {};
  }

 private:
  Result<> sign_out(const std::string& url, const std::stop_token& stop) const {
    for (const auto keys = TRY(keys_to_lend(TRY(find_home()))); const auto& key : keys) {
      TRY(TRY(SiteClient::connect(url, TRY(proxy_.chosen()), key, stop)).call("DELETE", "session"));
    }
    print_line("No browser acts for you on this hub any more.");
    return {};
  }

  std::string hub_;
  bool revoke_ = false;
  bool insecure_ = false;
  ProxyOption proxy_;
};

}  // namespace

std::unique_ptr<Command> login_command() { return std::make_unique<Login>(); }

}  // namespace potluck
