#include "server/backup.h"

#include "base/text.h"
#include "base/wording.h"
#include "cli/hosting_options.h"
#include "cli/output.h"
#include "cli/shared_options.h"

namespace potluck {
namespace {

class Backup final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{{.name = "--dir", .into = &folder_, .help = "The hub's folder; the hub may be running"},
                                {.name = "--out",
                                 .into = &out_,
                                 .help = "An empty folder, or an earlier backup to bring up to date",
                                 .required = true,
                                 .never_empty = true}};
    bucket_.add_to(options);
    proxy_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto bucket = TRY(bucket_.chosen(TRY(proxy_.chosen())));
    for (const auto all = TRY(from_hub(back_up(folder_, out_, bucket, stop))); const auto& each : all) {
      print_row(each.id.brief(), format_text("{}, after round {}; {} were new", printable(each.name), each.round.value,
                                             say_bytes(each.new_bytes)));
    }
    print_line(format_text(
        "The backup in {} has the hub's keys, but no owner's. Keep that with `potluck key export --owner`.", out_));
    return {};
  }

 private:
  std::string folder_ = usual_hub_folder;
  std::string out_;
  BucketOption bucket_;
  ProxyOption proxy_;
};

}  // namespace

std::unique_ptr<Command> backup_command() { return std::make_unique<Backup>(); }

}  // namespace potluck
