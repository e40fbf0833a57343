#include "base/json.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "client/site_client.h"

namespace potluck {
namespace {

class Operate final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options;
    link_.add_to(options);
    options.push_back({.name = "ACTION",
                       .into = &action_,
                       .help = "What to do. Only a campaign that is not approved can be removed",
                       .required = true,
                       .choices = {"approve", "suspend", "remove"}});
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto link = TRY(link_.parse());
    const auto file = TRY(find_home()).owner_key();
    if (!path_exists(file))
      return fail(Cause::input,
                  "this machine has no owner's key. Bring the operator's with `potluck key import --owner`.");
    auto site = TRY(SiteClient::connect(link.hub_url(), link.proxy, TRY(SecretKey::load(file)), stop));
    const auto route = "campaigns/" + link.campaign.hex();
    const std::string_view state = action_ == "approve" ? "approved" : "suspended";
    TRY(action_ == "remove" ? site.call("DELETE", route)
                            : site.call("PUT", route + "/approval", print_json({{"approval", state}})));
    print_line(format_text("The campaign is {}.", action_ == "remove" ? "deleted" : state));
    return {};
  }

 private:
  LinkOptions link_;
  std::string action_;
};

}  // namespace

std::unique_ptr<Command> operate_command() { return std::make_unique<Operate>(); }

}  // namespace potluck
