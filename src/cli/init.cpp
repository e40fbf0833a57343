#include "base/text.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/output.h"
#include "cli/templates.h"

namespace potluck {
namespace {

// More passes over the same text add little (Muennighoff et al., 2023).
constexpr std::uint64_t most_epochs = 4;
constexpr std::uint64_t tokens_per_parameter = 20;
constexpr std::uint64_t fewest_rounds = 10;

std::uint64_t fitting_rounds(const Campaign& campaign) {
  std::uint64_t corpus = 0;
  for (const auto& shard : campaign.manifest.data.train) corpus += shard.tokens;
  const auto tokens = std::min(most_epochs * corpus, tokens_per_parameter * campaign.graph.size());
  return std::max(fewest_rounds, tokens / campaign.manifest.tokens_per_round());
}

class Init final : public Command {
 public:
  std::vector<Option> options() override {
    Option kind{.name = "--template", .into = &template_, .help = "The model's size: 0.8, 11 or 85 million parameters"};
    for (const auto& each : templates) kind.choices.push_back(each.name);
    return {{.name = "DIR", .into = &folder_, .help = "Where to write campaign.toml", .required = true},
            kind,
            {.name = "--data", .into = &data_, .help = "Text files to train on", .required = true}};
  }

  Result<> run(const std::stop_token& /*stop*/) override {
    const auto path = fs::path(folder_) / "campaign.toml";
    if (path_exists(path))
      return fail(Cause::input, "{} exists already. Edit it, or name another folder.", path.string());
    const auto folder = fs::weakly_canonical(fs::absolute(path)).parent_path();
    const auto name = shortened(printable(folder.filename().string()), limits::name_bytes);
    Draft draft{.name = name.empty() ? "campaign" : name,
                .base = *std::ranges::find(templates, template_, &Template::name),
                .data = data_};
    draft.rounds = fitting_rounds(TRY(draft.try_out()));
    for (auto& file : draft.data) {
      // An absolute path that is outside the folder stays right if the folder moves.
      const auto relative = fs::proximate(file, folder);
      if (fs::path(file).is_relative() || *relative.begin() != "..") file = relative.string();
    }
    TRY(make_folder(folder));
    TRY(write_file(path, bytes_of(draft.toml()), {.replace = false}));
    print_line(std::format("Wrote {0}. Next:\n  potluck check {1}\n  potluck hub {1} --dir {2}", path.string(),
                           shell_word(path.string()), shell_word((fs::path(folder_) / "hub").string())));
    return {};
  }

 private:
  std::string folder_;
  std::string template_{templates.front().name};
  std::vector<std::string> data_;
};

}  // namespace

std::unique_ptr<Command> init_command() { return std::make_unique<Init>(); }

}  // namespace potluck
