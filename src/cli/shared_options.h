// Options that several commands take.
#pragma once

#include "cli/command.h"
#include "client/link.h"
#include "engine/engine.h"
#include "net/address.h"
#include "unit/engine_process.h"
#include "weights/model_folder.h"

namespace potluck {

class Remote;

inline constexpr const char* usual_hub_folder = "potluck-hub";
inline constexpr Range seed_range{0, (1ULL << 53) - 1};

// Half, since a core's second hardware thread adds little, and the machine's owner may want some.
inline unsigned usual_threads() { return std::max(1U, usable_cores() / 2); }

struct MachineOptions {
  std::uint64_t threads = usual_threads();
  std::string device = "auto";

  void add_to(std::vector<Option>& options);
  Device chosen_device() const;
  std::uint32_t thread_count() const { return static_cast<std::uint32_t>(threads); }
  EngineOptions engine_options() const { return {.device = chosen_device(), .threads = thread_count()}; }
};

struct FormatOption {
  std::string format = "safetensors";

  void add_to(std::vector<Option>& options);
  ExportFormat chosen() const;
};

struct ProxyOption {
  // The default is a word, so that `--proxy "$UNSET"` is an error and not a direct connection.
  std::string proxy = "auto";

  void add_to(std::vector<Option>& options);

  // As HttpClient takes it.
  Result<std::string> chosen() const;
};

struct LinkOptions {
  std::string link;
  ProxyOption proxy;

  void add_to(std::vector<Option>& options);

  // Logs which proxy leads to the hub, before anything is sent.
  Result<Link> parse() const;
};

// Without its port. The host is empty if that is no URL.
inline Address address_in_url(const std::string& url) { return {.host = Url::parse(url).value_or(Url()).host}; }

struct InviteOption {
  std::string invitation;

  Option option() { return {.name = "--invite", .into = &invitation, .help = "The invitation that you were given"}; }
  bool is_given() const { return !invitation.empty(); }

  // Has the hub let this key in, if there is an invitation.
  Result<> accept(Remote& remote, const SecretKey& key) const;
};

// What a hub lacks is not a mistake in the user's input, as a missing file is.
template <class T>
Result<T> from_hub(Result<T> result) {
  if (!result && result.error().cause == Cause::missing) result.error().cause = Cause::failed;
  return result;
}

}  // namespace potluck
