// Reads the TOML of a campaign file. Every mistake is reported with its line and what would be valid.
#include <ranges>

#include "base/text.h"
#include "base/wording.h"
#include "spec/model_keys.h"
#include "spec/privacy_keys.h"
#include "spec/toml.h"
#include "spec/toml_values.h"
#include "spec/training_keys.h"

namespace potluck {
namespace {

// toml++ recurses once for each part of a dotted key, and has no bound of its own.
constexpr std::ptrdiff_t dots_per_line = 2000;

using Names = std::vector<std::string_view>;

constexpr std::string_view layer_table = "model.layer";

void each_table(CampaignFile& file, ModelKeys& model, auto visit) {
  visit("model", model);
  visit("data", file.data);
  visit("training", file.training);
  visit("goal", file.goal);
  visit("policy", file.policy);
  visit("trust", file.trust);
  visit("privacy", file.privacy);
  visit("releases", file.releases);
  visit("page", file.page);
}

// The top level is the table "".
std::map<std::string_view, Names> list_keys() {
  std::map<std::string_view, Names> keys{{"", {"name", "licence"}}};
  CampaignFile file;
  ModelKeys model;
  LayerSpec layer;
  const auto list = [&](std::string_view table, auto& record) {
    if (table != layer_table) keys[""].push_back(table);
    const auto note = [&](const char* key, auto&, Range = {}) { keys[table].emplace_back(key); };
    record.fields(note);
  };
  each_table(file, model, list);
  list(layer_table, layer);
  return keys;
}

const std::map<std::string_view, Names>& valid_keys() {
  static const auto keys = list_keys();
  return keys;
}

std::string advice_for(std::string_view table, std::string_view key) {
  const auto& keys = valid_keys();
  for (const auto& [other, names] : keys) {
    if (!std::ranges::contains(names, key) || other == layer_table || table == layer_table) continue;
    if (other == "privacy" && (key == "clip" || key == "epsilon")) continue;  // more likely the other table's
    return other.empty() ? "It belongs at the top, above every table." : format_text("It belongs under [{}].", other);
  }
  // What other tools call them.
  const std::map<std::string_view, std::string_view> known{{"lr", "learning_rate"},   {"type", "kind"},
                                                           {"filters", "width"},      {"units", "width"},
                                                           {"out_channels", "width"}, {"target", "label"}};
  const auto found = known.find(key);
  const bool fits = found != known.end() && std::ranges::contains(keys.at(table), found->second);
  return format_text("The nearest valid key is `{}`.", fits ? found->second : nearest(key, keys.at(table)));
}

// Reads one table's fields, and keeps the first mistake.
class TableReader {
 public:
  // `path` leads the table's keys in the file's settings.
  TableReader(CampaignFile& file, const toml::node* table, std::string_view name, std::string path)
      : file_(file), path_(std::move(path)), table_(table == nullptr ? nullptr : table->as_table()) {
    if (table_ == nullptr && table != nullptr) {
      report(*table, format_text("`{0}` must be a table. Write [{0}] on a line of its own.", name));
    }
    if (table_ == nullptr) return;
    const auto& known = valid_keys().at(name);
    for (const auto& [key, node] : *table_) {
      if (std::ranges::contains(known, key.str())) continue;
      report(node, format_text("unknown key `{}`{}. {}", printable(shortened(key.str(), 64)),
                               name.empty() ? "" : format_text(" in [{}]", name), advice_for(name, key.str())));
    }
  }

  template <class T>
  void operator()(const char* key, T& into, Range range = {}) {
    const auto* node = table_ == nullptr ? nullptr : table_->get(key);
    if (node == nullptr) return;
    const auto reading = read_key(key, *node, into, range);
    if (!reading) return report(*node, format_text("`{}` must be {}, not {}.", key, reading.error(), say_node(*node)));
    const auto path = path_ + key;
    // Data is known by its content, so its files may move.
    const bool files = path == "data.train" || path == "data.test" || path == "data.schema";
    file_.settings[path] = {.line = node->source().begin.line, .value = files ? "" : *reading};
  }

  const Result<>& outcome() const { return outcome_; }

 private:
  void report(const toml::node& node, std::string_view message) {
    if (outcome_) outcome_ = fail(Cause::input, "{}:{}: {}", file_.path.string(), node.source().begin.line, message);
  }

  CampaignFile& file_;
  std::string path_;
  const toml::table* table_;
  Result<> outcome_;
};

std::string_view syntax_advice(std::string_view line) {
  if (line.contains("“") || line.contains("”") || line.contains("‘") || line.contains("’")) {
    return " Use straight quotes (\"), not curly ones.";
  }
  if (line.contains("\u00A0")) return " The line has a no-break space; type an ordinary one.";
  if (line.contains('\\')) return " Write a path with / between its parts.";
  if (line.contains('=')) return " Text goes in quotes, and numbers look like 3_072_000 or 0.1.";
  return " A line is either [table] or key = value.";
}

Result<toml::table> parse_toml(std::string_view text, const std::filesystem::path& path) {
  std::vector<std::string_view> lines;
  for (const auto line : std::views::split(text, '\n')) {
    lines.emplace_back(line);
    if (std::ranges::count(line, '.') > dots_per_line) {
      return fail(Cause::input, "{}:{}: a line may have at most {} dots. Break a long list over several lines.",
                  path.string(), lines.size(), dots_per_line);
    }
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const auto line = error.source().begin.line;
    const auto advice = line >= 1 && line <= lines.size() ? syntax_advice(lines[line - 1]) : "";
    return fail(Cause::input, "{}:{}: {}.{}", path.string(), line, error.description(), advice);
  }
}

Result<> check_choices(const CampaignFile& file) {
  if (file.data.train.empty() && file.model.family != Family::own) {
    return file.blame("data.train", "there is no data. Under [data], add train = [\"your-text.txt\"].");
  }
  if (!file.data.test.empty() && file.settings.contains("data.holdout")) {
    return file.blame("data.holdout", "`test` names what is held out, so `holdout` has no effect. Remove one.");
  }
  const auto& goal = file.goal;
  if (std::ranges::count(std::array{goal.tokens.has_value(), goal.rounds.has_value(), goal.epochs.has_value()}, true) >
      1) {
    return file.blame(goal.rounds ? "goal.rounds" : "goal.epochs", "keep only one of `tokens`, `rounds` and `epochs`.");
  }
  if (file.settings.contains("releases.credit") && !file.releases.is_restricted()) {
    return file.blame("releases.credit", R"(`credit` has no effect without access = "contributors".)");
  }
  return check_training_keys(file);
}

template <class Record>
Result<> read_table(CampaignFile& file, const toml::node* table, std::string_view name, const std::string& path,
                    Record& record) {
  TableReader reader(file, table, name, path + ".");
  record.fields(reader);
  return reader.outcome();
}

// Some keys choose the defaults of the others, so the table is read again over those.
Result<> read_model(CampaignFile& file, const toml::table& root, ModelKeys& keys, const ModelSpec* base) {
  keys.model = TRY(model_beneath(file, keys, base));
  TRY(read_table(file, root.get("model"), "model", "model", keys));
  if (const auto* layers = root["model"]["layer"].as_array()) {
    for (std::size_t i = 0; i < layers->size(); ++i) {
      const auto path = format_text("{}.{}", layer_table, i);
      file.settings[path] = {.line = layers->get(i)->source().begin.line};
      TRY(read_table(file, layers->get(i), layer_table, path, keys.model.graph[i] = {}));
    }
  }
  file.from = keys.from;
  file.model = keys.model;
  // Another task has other outputs.
  file.model.new_head |= base != nullptr && base->task != file.model.task;
  return check_model_keys(file, base);
}

Result<CampaignFile> parse_over(std::string_view text, const std::filesystem::path& path, const ModelSpec* base) {
  const auto root = TRY(parse_toml(text, path));
  CampaignFile file{.path = path, .text = std::string(text), .name = "campaign"};
  TableReader top(file, &root, "", "");
  top("name", file.name, Range{1, limits::name_bytes});
  top("licence", file.licence, Range{1, 200});
  auto outcome = top.outcome();
  const auto read = [&](const char* table, auto& record) {
    if (outcome) outcome = read_table(file, root.get(table), table, table, record);
  };
  ModelKeys model;
  each_table(file, model, read);
  TRY(outcome);
  TRY(read_model(file, root, model, base));
  TRY(settle_data_elsewhere(file));
  file.training = recipe_with(file, file.training.traffic, base != nullptr);
  file.policy = policy_with(file, file.training.traffic);
  TRY(check_choices(file));
  if (file.from.empty() || base != nullptr) TRY(file.check_model());
  return file;
}

}  // namespace

Result<CampaignFile> parse_campaign_file(std::string_view text, const std::filesystem::path& path) {
  return parse_over(text, path, nullptr);
}

Result<CampaignFile> CampaignFile::over(const ModelSpec& base_model, BaseSpec origin) const {
  auto file = TRY(parse_over(text, path, &base_model));
  file.base = std::move(origin);
  return file;
}

}  // namespace potluck
