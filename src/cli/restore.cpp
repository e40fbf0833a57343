#include "base/log.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "client/held_keys.h"
#include "server/backup.h"

namespace potluck {
namespace {

class Restore final : public Command {
 public:
  std::vector<Option> options() override {
    return {{.name = "BACKUP", .into = &backup_, .help = "The folder that `potluck backup` wrote", .required = true},
            {.name = "--dir", .into = &folder_, .help = "The new hub's folder", .never_empty = true}};
  }

  Result<> run(const std::stop_token& stop) override {
    const auto held = TRY(owner_keys(TRY(find_home())));
    for (const auto all = TRY(from_hub(restore(backup_, folder_, held, stop))); const auto& each : all) {
      print_row(each.id.brief(), format_text("{}, after round {}", printable(each.name), each.round.value));
      if (each.ended || each.new_term) continue;
      log_warning(
          format_text("the owner's key of {0} is not on this machine, so volunteers who saw later rounds will refuse "
                      "the hub. Before you start it, run `potluck key import --owner`, then "
                      "`potluck key replace-hub --dir {1} --campaign {0}`.",
                      each.id.brief(), shell_word(folder_)));
    }
    print_line(format_text("Run `potluck hub --dir {}` at the old hub's address, and volunteers carry on.",
                           shell_word(folder_)));
    return {};
  }

 private:
  std::string backup_;
  std::string folder_ = usual_hub_folder;
};

}  // namespace

std::unique_ptr<Command> restore_command() { return std::make_unique<Restore>(); }

}  // namespace potluck
