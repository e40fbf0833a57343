#include <algorithm>
#include <ranges>

#include "base/log.h"
#include "base/text.h"
#include "cli/config_file.h"
#include "cli/consent.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "client/remote.h"
#include "unit/engine_choice.h"

namespace potluck {
namespace {

constexpr std::string_view unit_heading = "# Written by `potluck service install`, format 1.";
constexpr std::uint64_t unit_file_bytes = 256 * limits::KiB;

// A service has none of the shell's variables, and without these it would take another key, engine or route.
constexpr std::array path_variables{"POTLUCK_HOME",    "POTLUCK_ENGINE", "XDG_DATA_HOME", "XDG_CACHE_HOME",
                                    "XDG_CONFIG_HOME", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"};
constexpr std::array plain_variables{"ALL_PROXY",      "all_proxy", "HTTP_PROXY", "http_proxy",  "HTTPS_PROXY",
                                     "https_proxy",    "NO_PROXY",  "no_proxy",   "HF_ENDPOINT", "CUDA_VISIBLE_DEVICES",
                                     "POTLUCK_SANDBOX"};

// As systemd.syntax(7) reads a word. Only in a command's arguments is `$` special.
Result<std::string> quoted_word(std::string_view word, bool argument) {
  if (well_formed(word) != word)
    return fail(Cause::input, "a unit file cannot hold `{}`, which is not UTF-8.", printable(word));
  std::string text = "\"";
  for (const char c : word) {
    if (c == '"' || c == '\\') text += '\\';
    if (c == '%' || (c == '$' && argument)) text += c;
    text += std::iscntrl(static_cast<unsigned char>(c)) != 0 ? format_text("\\x{:02x}", c) : std::string(1, c);
  }
  return text + '"';
}

Result<std::string> unit_text(const std::vector<std::string>& arguments, bool low_priority) {
  const auto program = own_program().string();
  if (program.find_first_of("\"'\\") != std::string::npos) {
    return fail(Cause::input, "systemd runs no program with a quote or a backslash in its path. Move {}.", program);
  }
  auto text = format_text("{}\n[Unit]\nDescription=Potluck volunteer\n\n[Service]\nExecStart={}", unit_heading,
                          TRY(quoted_word(program, false)));
  for (const auto& word : arguments) text += " " + TRY(quoted_word(word, true));
  std::vector<const char*> names(std::from_range, path_variables);
  names.append_range(plain_variables);
  for (const char* name : names) {
    auto value = environment(name);
    if (!value) continue;
    if (std::ranges::contains(path_variables, name)) value = fs::absolute(*value);
    text += "\nEnvironment=" + TRY(quoted_word(format_text("{}={}", name, *value), false));
  }
  // Between services a priority counts for nothing, and a weight does.
  return format_text(
      "{}\n{}Restart=on-failure\nRestartSec=300\nRestartPreventExitStatus=2\nTimeoutStopSec=10\n\n"
      "[Install]\nWantedBy=default.target\n",
      text, low_priority ? "CPUWeight=10\n" : "");
}

class Service final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "ACTION", .into = &action_, .help = "What to do", .required = true, .choices = {"install", "remove"}},
        {.name = "LINK", .into = &links_, .help = "The campaigns that it joins"},
        {.name = "--weights", .into = &weights_, .help = "How several links share the time", .never_empty = true},
        {.name = "--yes", .into = &yes_, .help = "Do not show the campaigns and ask"}};
    proxy_.add_to(options);
    guest_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto folder = TRY(user_config_folder()) / "systemd" / "user";
    const auto file = folder / "potluck.service";
    const bool there = path_exists(file);
    if (there && !TRY(read_text(file, unit_file_bytes)).starts_with(unit_heading)) {
      return fail(Cause::input, "{} was not written by this Potluck. Move it away first.", file.string());
    }
    if (action_ == "install") return from_hub(install(file, stop));
    if (!there) return fail(Cause::input, "there is no service at {}.", file.string());
    remove_quietly(folder / "default.target.wants" / file.filename());
    remove_quietly(file);
    if (path_exists(file)) return fail(Cause::disk, "cannot remove {}", file.string());
    print_line(
        format_text("Removed {}. If it is running, stop it with\n  systemctl --user stop potluck", file.string()));
    return {};
  }

 private:
  Result<> install(const fs::path& file, const std::stop_token& stop) const {
    if (links_.empty()) return fail(Cause::input, "name the link of at least one campaign to join.");
    const auto settings = TRY(guest_.settle());
    for (const auto& [kind, gpu] : settings.devices) TRY(choose_engine(kind, gpu));
    TRY(parse_weights(weights_, links_.size()));
    std::vector<std::string> arguments{"join"};
    for (const auto& text : links_) {
      const auto link = TRY(LinkOptions{.link = text, .proxy = proxy_}.parse());
      arguments.push_back(link.url);
      if (yes_) continue;
      describe_offer(TRY(Remote(link, stop).campaign()), link, settings);
      if (TRY(ask_consent(stop))) continue;
      print_line("Nothing was installed.");
      return {};
    }
    arguments.emplace_back("--yes");
    if (!weights_.empty()) arguments.push_back("--weights=" + weights_);
    if (proxy_.proxy != ProxyOption().proxy) arguments.push_back("--proxy=" + proxy_.proxy);
    arguments.append_range(guest_.words());
    const auto text = TRY(unit_text(arguments, settings.low_priority));
    TRY(make_folder(file.parent_path()));
    // It may hold a proxy's password.
    TRY(write_file(file, bytes_of(text), {.secret = true}));
    if (environment("POTLUCK_KEY")) log_warning("the service uses the key in Potluck's folder, and not POTLUCK_KEY");
    print_line(format_text(
        "Wrote {}. To start it now and at each login:\n"
        "  systemctl --user daemon-reload && systemctl --user enable potluck && systemctl --user restart potluck\n"
        "`loginctl enable-linger` keeps it going while you are logged out, and `journalctl --user -fu potluck` shows "
        "its log.",
        file.string()));
    return {};
  }

  std::string action_;
  std::vector<std::string> links_;
  std::string weights_;
  bool yes_ = false;
  ProxyOption proxy_;
  GuestOptions guest_;
};

}  // namespace

std::unique_ptr<Command> service_command() { return std::make_unique<Service>(); }

}  // namespace potluck
