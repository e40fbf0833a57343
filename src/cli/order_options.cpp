#include "cli/order_options.h"

#include <cmath>
#include <set>

#include "base/text.h"
#include "client/held_keys.h"

namespace potluck {
namespace {

constexpr std::size_t least_digits = 8;

}  // namespace

Result<VolunteerKey> Signer::find_key(std::string_view text) {
  std::string digits(trimmed(text));
  digits = ascii_lowered(digits);
  if (const auto whole = VolunteerKey::parse(digits)) return *whole;
  std::set<VolunteerKey> keys;
  if (digits.size() >= least_digits) {
    const auto status = TRY(remote.status());
    for (const auto& each : status.contributors) keys.insert(each.key);
    for (const auto& each : status.trust.bans) keys.insert(each.key);
    keys.insert_range(status.trust.moderators);
    keys.insert_range(status.trust.trusted);
    std::erase_if(keys, [&](const VolunteerKey& each) { return !each.hex().starts_with(digits); });
  }
  if (keys.size() == 1) return *keys.begin();
  return fail(Cause::input,
              "`{}` is not a key, nor the first {} digits or more of just one that `potluck status` lists. "
              "`potluck key show` prints a volunteer's 64 digits.",
              printable(shortened(text, 100)), least_digits);
}

std::vector<Option> OrderOptions::with(const std::vector<Option>& others) {
  std::vector<Option> options;
  link.add_to(options);
  options.append_range(others);
  options.push_back({.name = "--as",
                     .into = &signer,
                     .help = "Which of this machine's keys signs",
                     .choices = {"auto", "owner", "volunteer"}});
  return options;
}

Result<Signer> OrderOptions::connect(const std::stop_token& stop) const {
  const auto home = TRY(find_home());
  Remote remote(TRY(link.parse()), stop);
  const auto owners = signer == "volunteer" ? std::vector<SecretKey>() : TRY(owner_keys(home));
  // A stranger to a private campaign gets no manifest, and may still bind a key.
  if (const auto campaign = remote.campaign(); !campaign && campaign.error().cause != Cause::failed) {
    return std::unexpected(campaign.error());
  }
  const auto owner = std::ranges::find(owners, TRY(remote.holders()).owner, &SecretKey::public_key<OwnerKey>);
  if (owner != owners.end()) return Signer{.remote = std::move(remote), .key = *owner};
  if (signer != "owner") {
    const auto key = TRY(volunteer_key(home));
    return Signer{.remote = std::move(remote), .key = key};
  }
  return fail(Cause::input,
              "this campaign's owner key is not on this machine. Bring it with `potluck key import --owner`.");
}

std::optional<std::uint64_t> seconds_in(double days) {
  return days > 0 ? std::optional(static_cast<std::uint64_t>(std::ceil(days * 86'400))) : std::nullopt;
}

}  // namespace potluck
