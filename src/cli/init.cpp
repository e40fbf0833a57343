#include "base/text.h"
#include "cli/command.h"
#include "cli/draft.h"
#include "cli/output.h"

namespace potluck {
namespace {

// More text than this for each parameter is better spent on a larger model (Hoffmann et al., 2022).
constexpr std::uint64_t tokens_per_parameter = 20;
constexpr std::uint64_t fewest_rounds = 10;

std::uint64_t fitting_rounds(const Campaign& campaign) {
  const auto& manifest = campaign.manifest;
  auto rounds = manifest.goal.rounds;
  if (manifest.model.task == Task::next_token && !manifest.base) {
    rounds = std::min(rounds, tokens_per_parameter * campaign.graph.size() / manifest.tokens_per_round());
  }
  return std::max(fewest_rounds, rounds);
}

// An absolute path that is outside the folder stays right if the folder moves.
std::string seen_from(const fs::path& folder, const std::string& file) {
  const auto relative = fs::proximate(file, folder);
  return fs::path(file).is_relative() || *relative.begin() != ".." ? relative.string() : file;
}

class Init final : public Command {
 public:
  std::vector<Option> options() override {
    return {
        {.name = "DIR", .into = &folder_, .help = "Where to write campaign.toml", .required = true},
        {.name = "--template", .into = &template_, .help = "The kind of model", .choices = template_names()},
        {.name = "--data", .into = &data_, .help = "Files, folders or globs to train on", .required = true},
        {.name = "--from", .into = &from_, .help = "A model to start from: a Hugging Face name, a folder or a link"},
        {.name = "--column", .into = &column_, .help = "The column that holds the text"},
        {.name = "--label", .into = &label_, .help = "A table's column to predict, by heading or number"},
        {.name = "--ignore", .into = &ignore_, .help = "A table's columns to leave out"},
        {.name = "--regress", .into = &regress_, .help = "The label is a number to come close to, not a class"}};
  }

  Result<> run(const std::stop_token& stop) override {
    const auto path = fs::path(folder_) / "campaign.toml";
    if (path_exists(path))
      return fail(Cause::input, "{} exists already. Edit it, or name another folder.", path.string());
    const auto folder = fs::weakly_canonical(fs::absolute(path)).parent_path();
    auto draft = make_draft(shortened(printable(folder.filename().string()), limits::name_bytes));
    const auto campaign = TRY(draft.try_out(stop));
    draft.set("goal", "rounds", std::format("{}  # or epochs, tokens, loss, accuracy", fitting_rounds(campaign)),
              "epochs");
    for (auto& file : data_) file = seen_from(folder, file);
    draft.set("data", "train", toml_list(data_));
    if (!from_.empty() && path_exists(from_)) draft.set("model", "from", toml_string(seen_from(folder, from_)));
    TRY(make_folder(folder));
    TRY(write_file(path, bytes_of(draft.toml()), {.replace = false}));
    print_line(std::format("Wrote {0}. Next:\n  potluck check {1}\n  potluck hub {1} --dir {2}", path.string(),
                           shell_word(path.string()), shell_word((fs::path(folder_) / "hub").string())));
    return {};
  }

 private:
  Draft make_draft(const std::string& name) const {
    Draft draft(template_);
    draft.set("", "name", toml_string(name.empty() ? "campaign" : name));
    draft.set("data", "train", toml_list(data_));
    if (label_.empty()) draft.remove("data", std::to_array<std::string_view>({"label"}));
    draft.remove("data", std::to_array<std::string_view>({"ignore"}));
    if (!label_.empty()) draft.set("data", "label", toml_string(label_));
    if (!ignore_.empty()) draft.set("data", "ignore", toml_list(ignore_));
    if (!column_.empty()) draft.set("data", "column", toml_string(column_));
    if (regress_) draft.set("model", "task", "\"regress\"");
    if (!from_.empty()) draft.start_from(from_);
    // The owner's classes are seldom the base model's.
    if (!from_.empty() && (template_ == "resnet" || template_ == "graph" || template_ == "mlp")) {
      draft.set("model", "task", regress_ ? "\"regress\"" : "\"classify\"");
      draft.set("model", "new_head", "true");
    }
    return draft;
  }

  std::string folder_;
  std::string template_ = "tiny";
  std::vector<std::string> data_;
  std::string from_;
  std::string column_;
  std::string label_;
  std::vector<std::string> ignore_;
  bool regress_ = false;
};

}  // namespace

std::unique_ptr<Command> init_command() { return std::make_unique<Init>(); }

}  // namespace potluck
