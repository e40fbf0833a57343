#include "base/log.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "client/held_keys.h"
#include "server/hub_folder.h"

namespace potluck {
namespace {

class KeyCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return {
        {.name = "ACTION",
         .into = &action_,
         .help = "What to do",
         .required = true,
         .choices = {"show", "export", "import", "replace-hub", "rotate-owner"}},
        {.name = "FILE", .into = &file_, .help = "To export to or import from; by default, standard output or input"},
        {.name = "--owner", .into = &owner_, .help = "The owner's key, not the volunteer's"},
        {.name = "--dir", .into = &folder_, .help = "For replace-hub and rotate-owner: the stopped hub's folder"},
        {.name = "--campaign", .into = &campaign_, .help = "Where it holds several: the start of the id of one"}};
  }

  Result<> run(const std::stop_token& stop) override {
    const auto home = TRY(find_home());
    if (action_ == "import") return import_key(home, stop);
    if (action_ != "export" && !file_.empty()) return fail(Cause::input, "`key {}` takes no FILE.", action_);
    if (action_ == "replace-hub" || action_ == "rotate-owner") return start_term(home);
    const auto key = TRY(chosen_key(home));
    if (action_ == "show") {
      print_line(key.public_key<VolunteerKey>().hex());
      return {};
    }
    log_info("this is a secret: whoever has it is you");
    if (file_.empty()) {
      print_line(trimmed(key.text()));
      return {};
    }
    if (path_exists(file_)) return fail(Cause::input, "{} exists already. Choose another name.", file_);
    return write_file(file_, bytes_of(key.text()), {.secret = true, .replace = false});
  }

 private:
  Result<SecretKey> chosen_key(const Home& home) const {
    if (!owner_) return volunteer_key(home);
    // An operator needs a new owner's key before that owner has started anything.
    if (action_ == "show" || path_exists(home.owner_key())) return SecretKey::load_or_create(home.owner_key());
    return fail(Cause::input, "this machine has no owner's key. `potluck key show --owner` makes one.");
  }

  Result<> import_key(const Home& home, const std::stop_token& stop) const {
    const auto key = TRY(file_.empty() ? SecretKey::parse(TRY(LineInput().next(stop)).value_or(""), "the input")
                                       : SecretKey::load(file_));
    const auto id = key.public_key<VolunteerKey>();
    if (owner_) {
      print_line(format_text("Owner's key {} is in {}.", id.brief(), TRY(adopt_owner_key(home, key)).string()));
      return {};
    }
    const auto file = home.data / "volunteer.key";
    // The earlier key has standing and credit of its own.
    if (const auto old = SecretKey::load(file); path_exists(file) && (!old || old->text() != key.text())) {
      const auto name = old ? old->public_key<VolunteerKey>().brief() : unpredictable<VolunteerKey>().brief();
      const auto aside = home.data / format_text("volunteer-{}.key", name);
      TRY(rename_durably(file, aside));
      print_line(format_text("The earlier key is kept in {}.", aside.string()));
    }
    TRY(make_folder(home.data));
    TRY(write_file(file, bytes_of(key.text()), {.secret = true}));
    print_line(format_text("This machine now volunteers as key {}.", id.brief()));
    return {};
  }

  Result<fs::path> chosen_campaign() const {
    auto paths = HubFolder::campaigns_in(folder_);
    if (paths.empty()) return fail(Cause::input, "{} holds no campaign. Name the hub's --dir.", folder_);
    std::erase_if(paths, [this](const fs::path& path) { return !path.filename().string().starts_with(campaign_); });
    if (paths.size() == 1) return paths.front();
    return fail(Cause::input, "name just one of the campaigns in {}, with --campaign and the start of its id.",
                folder_);
  }

  Result<> start_term(const Home& home) const {
    const auto path = TRY(chosen_campaign());
    const auto locked = TRY(HubFolder::open(folder_));
    // A key that is lost can be replaced too.
    if (action_ == "replace-hub") TRY(SecretKey::load_or_create(path / "hub.key"));
    const auto folder = TRY(CampaignFolder::open(path));
    const auto held = TRY(owner_keys(home));
    if (action_ == "replace-hub") {
      print_line(
          format_text("The hub's key is now {}. Start the hub again: volunteers who hear from it refuse the old key.",
                      TRY(folder.start_term(held, std::nullopt)).brief()));
      return {};
    }
    // It is saved first, so that no crash leaves a campaign whose owner's key is lost.
    const SecretKey next(unpredictable<KeySeed>());
    const auto file = TRY(add_owner_key(home, next));
    if (const auto started = folder.start_term(held, next.public_key<OwnerKey>()); !started) {
      if (started.error().cause == Cause::input) remove_quietly(file);
      return std::unexpected(started.error());
    }
    print_line(format_text("The campaign's owner key is now the one in {}. Back it up, and start the hub again.",
                           TRY(adopt_owner_key(home, next)).string()));
    return {};
  }

  std::string action_;
  std::string file_;
  std::string folder_ = usual_hub_folder;
  std::string campaign_;
  bool owner_ = false;
};

}  // namespace

std::unique_ptr<Command> key_command() { return std::make_unique<KeyCommand>(); }

}  // namespace potluck
