// Reads the TOML of a campaign file. Every mistake is reported with its line and what would be valid.
#include <toml++/toml.h>

#include <cmath>
#include <ranges>

#include "base/text.h"
#include "base/wording.h"
#include "spec/campaign_file.h"

namespace potluck {
namespace {

// toml++ recurses once for each part of a dotted key, and has no bound of its own.
constexpr std::ptrdiff_t dots_per_line = 2000;

using Names = std::vector<std::string_view>;

void each_table(CampaignFile& file, auto visit) {
  visit("model", file.model);
  visit("data", file.data);
  visit("training", file.training);
  visit("goal", file.goal);
  visit("policy", file.policy);
}

// The top level is the table "".
std::map<std::string_view, Names> valid_keys() {
  std::map<std::string_view, Names> keys{{"", {"name"}}};
  CampaignFile file;
  each_table(file, [&](const char* table, auto& record) {
    keys[""].emplace_back(table);
    const auto note = [&](const char* key, auto&, Range = {}) { keys[table].emplace_back(key); };
    record.fields(note);
  });
  return keys;
}

std::string advice_for(std::string_view table, std::string_view key) {
  const auto keys = valid_keys();
  for (const auto& [other, names] : keys) {
    if (!std::ranges::contains(names, key)) continue;
    return other.empty() ? "It belongs at the top, above every table." : std::format("It belongs under [{}].", other);
  }
  return std::format("The nearest valid key is `{}`.", key == "lr" ? "learning_rate" : nearest(key, keys.at(table)));
}

std::string say_range(Range range) { return std::format("from {} to {}", range.low, range.high); }

std::string say_whole_range(Range range) {
  return std::format("from {} to {}", say_count(static_cast<std::uint64_t>(range.low)),
                     say_count(static_cast<std::uint64_t>(range.high)));
}

// A value's one spelling, or what it should have been.
using Reading = std::expected<std::string, std::string>;

Reading read_value(const toml::node& node, bool& into, Range /*range*/) {
  if (!node.is_boolean()) return std::unexpected("true or false, without quotes");
  into = node.value_or(false);
  return std::format("{}", into);
}

Reading read_value(const toml::node& node, double& into, Range range) {
  into = node.is_number() ? node.value_or(std::nan("")) : std::nan("");
  if (!range.holds(into)) return std::unexpected("a number " + say_range(range));
  return std::format("{}", into);
}

// People write 3e6 for a count, and TOML calls that a float.
template <std::unsigned_integral T>
Reading read_value(const toml::node& node, T& into, Range range) {
  double number = 0;
  if (!read_value(node, number, range) || number != std::floor(number)) {
    return std::unexpected("a whole number " + say_whole_range(range));
  }
  into = static_cast<T>(number);
  return std::to_string(into);
}

Reading read_value(const toml::node& node, std::string& into, Range range) {
  into = node.value_or(std::string());
  if (!node.is_string() || !range.holds(static_cast<double>(into.size())) || into.contains('\0')) {
    return std::unexpected(std::format("text in quotes, {} bytes long", say_whole_range(range)));
  }
  return into;
}

template <class Enum>
  requires std::is_enum_v<Enum>
Reading read_value(const toml::node& node, Enum& into, Range /*range*/) {
  const auto names = names_of(into);
  std::string word(trimmed(node.value_or(std::string())));
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) return std::unexpected(say_choices(names));
  into = static_cast<Enum>(found - names.begin());
  return word;
}

Reading read_value(const toml::node& node, std::vector<std::string>& into, Range range) {
  const auto problem =
      std::unexpected(std::format("a list of file names in quotes, {} of them", say_whole_range(range)));
  const Range path_bytes{1, 4096};
  into.clear();
  if (const auto* list = node.as_array()) {
    for (const auto& item : *list) {
      if (!read_value(item, into.emplace_back(), path_bytes)) return problem;
    }
  } else if (!read_value(node, into.emplace_back(), path_bytes)) {
    return problem;
  }
  if (!range.holds(static_cast<double>(into.size()))) return problem;
  return std::string();  // data is known by its content, so its files may move
}

template <class T>
Reading read_value(const toml::node& node, std::optional<T>& into, Range range) {
  return read_value(node, into.emplace(), range);
}

std::string say_node(const toml::node& node) {
  if (node.is_string()) return std::format("\"{}\"", printable(shortened(node.value_or(std::string()), 40)));
  if (node.is_boolean()) return node.value_or(false) ? "true" : "false";
  if (node.is_integer()) return std::to_string(node.value_or(std::int64_t{0}));
  if (node.is_number()) return std::format("{}", node.value_or(0.0));
  if (node.is_array()) return "this list";
  return node.is_table() ? "a table" : "a date or time";
}

// Reads one table's fields, and keeps the first mistake.
class TableReader {
 public:
  TableReader(CampaignFile& file, const toml::table& root, std::string_view name)
      : file_(file), name_(name), table_(name.empty() ? &root : root[name].as_table()) {
    if (table_ == nullptr && root.contains(name)) {
      report(*root.get(name), std::format("`{0}` must be a table. Write [{0}] on a line of its own.", name));
    }
    if (table_ == nullptr) return;
    const auto known = valid_keys().at(name);
    for (const auto& [key, node] : *table_) {
      if (std::ranges::contains(known, key.str())) continue;
      report(node, std::format("unknown key `{}`{}. {}", printable(shortened(key.str(), 64)),
                               name.empty() ? "" : std::format(" in [{}]", name), advice_for(name, key.str())));
    }
  }

  template <class T>
  void operator()(const char* key, T& into, Range range = {}) {
    const auto* node = table_ == nullptr ? nullptr : table_->get(key);
    if (node == nullptr) return;
    const auto reading = read_value(*node, into, range);
    if (!reading) return report(*node, std::format("`{}` must be {}, not {}.", key, reading.error(), say_node(*node)));
    const auto path = name_.empty() ? std::string(key) : std::format("{}.{}", name_, key);
    file_.settings[path] = {.line = node->source().begin.line, .value = *reading};
  }

  const Result<>& outcome() const { return outcome_; }

 private:
  void report(const toml::node& node, std::string_view message) {
    if (outcome_) outcome_ = fail(Cause::input, "{}:{}: {}", file_.path.string(), node.source().begin.line, message);
  }

  CampaignFile& file_;
  std::string_view name_;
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
  if (file.data.train.empty()) {
    return file.blame("data.train", "there is no data. Under [data], add train = [\"your-text.txt\"].");
  }
  const auto& goal = file.goal;
  if (std::ranges::count(std::array{goal.tokens.has_value(), goal.rounds.has_value(), goal.epochs.has_value()}, true) >
      1) {
    return file.blame(goal.rounds ? "goal.rounds" : "goal.epochs", "keep only one of `tokens`, `rounds` and `epochs`.");
  }
  for (const char* key : {"training.outer_rate", "training.outer_momentum"}) {
    if (file.training.rule == Rule::sync && file.settings.contains(key)) {
      return file.blame(key, "this key has no effect under rule = \"sync\". Remove it, and set `learning_rate`.");
    }
  }
  return {};
}

}  // namespace

Result<CampaignFile> parse_campaign_file(std::string_view text, const std::filesystem::path& path) {
  const auto root = TRY(parse_toml(text, path));
  CampaignFile file{.path = path, .name = "campaign"};
  TableReader top(file, root, "");
  top("name", file.name, Range{1, limits::name_bytes});
  auto outcome = top.outcome();
  const auto read = [&](const char* table, auto& record) {
    TableReader reader(file, root, table);
    record.fields(reader);
    if (outcome) outcome = reader.outcome();
  };
  each_table(file, read);
  TRY(outcome);
  // Three keys choose the defaults of the others, so that table is read again over them.
  file.training = preset_recipe(file.training.rule, file.training.traffic, file.training.optimizer.kind);
  read("training", file.training);
  TRY(check_choices(file));
  return file;
}

}  // namespace potluck
