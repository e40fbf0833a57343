// Finds a tokenizer's files.
#include <algorithm>
#include <array>
#include <ranges>

#include "base/files.h"
#include "base/text.h"
#include "tokenizer/bpe_file.h"
#include "tokenizer/limits.h"

namespace potluck::tokenizing {
namespace {

struct Files {
  fs::path folder;
  fs::path main;    // tokenizer.json, or the vocabulary
  fs::path merges;  // empty with tokenizer.json
};

// OpenAI's names, and Hugging Face's.
constexpr auto gpt2_names = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"encoder.json", "vocab.bpe"}, {"vocab.json", "merges.txt"}});

Result<Files> find_files(const fs::path& path) {
  if (!path_exists(path)) return fail(Cause::input, "there is no tokenizer at {}. Check the path.", path.string());
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  const auto folder = is_folder ? path : path.parent_path();
  if (is_folder && path_exists(folder / "tokenizer.json")) return Files{folder, folder / "tokenizer.json"};
  for (const auto& [vocabulary, merges] : gpt2_names) {
    Files files{folder, folder / vocabulary, folder / merges};
    const bool meant = is_folder ? path_exists(files.main) || path_exists(files.merges)
                                 : path.filename() == vocabulary || path.filename() == merges;
    if (!meant) continue;
    if (path_exists(files.main) && path_exists(files.merges)) return files;
    return fail(Cause::input, "{} and {} belong together, and one is missing. Put both in the folder.",
                files.main.string(), merges);
  }
  if (!is_folder && path.extension() != ".model" && path.filename() != "vocab.txt") return Files{folder, path};
  return fail(Cause::input,
              "{} {} tokenizer.json, nor GPT-2's vocabulary files. From a SentencePiece .model or a vocab.txt, "
              "transformers makes a tokenizer.json with AutoTokenizer's save_pretrained.",
              path.string(), is_folder ? "has no" : "is no");
}

// Empty if there is no such file.
Result<std::string> read_beside(const fs::path& file) {
  if (!path_exists(file)) return "";
  auto text = TRY(read_text(file, limits::tokenizer_config_bytes));
  TRY(refuse_lfs_pointer(text, file.string()));
  return text;
}

Result<Node> read_config(const fs::path& file) {
  const auto text = TRY(read_beside(file));
  return Node::parse(text.empty() ? "{}" : text, file.string());
}

Result<std::vector<std::string>> read_merges(const fs::path& file) {
  const auto text = TRY(read_text(file, limits::tokenizer_bytes));
  TRY(refuse_lfs_pointer(text, file.string()));
  std::vector<std::string> merges;
  for (std::size_t number = 0; const auto part : std::views::split(text, '\n')) {
    const auto line = trimmed(std::string_view(part));
    ++number;
    if (line.empty() || line.starts_with("#version")) continue;
    if (std::ranges::count(line, ' ') != 1) {
      return fail(Cause::input, "{}:{}: `{}` is not two tokens with a space between them. Download the file again.",
                  file.string(), number, shown(line));
    }
    if (merges.size() == limits::vocabulary) {
      return fail(Cause::input, "{} has more than {} merges. Use a smaller tokenizer.", file.string(), merges.size());
    }
    merges.emplace_back(line);
  }
  return merges;
}

// The end of text, and what transformers has saved as added: with their settings, or in older folders without.
Result<std::vector<AddedToken>> read_added(const Node& vocabulary, const Node& config, const Node& plain) {
  std::vector<AddedToken> added;
  const auto full = config["added_tokens_decoder"];
  TRY((full.is_object() ? full : plain).for_each_member([&](std::string_view key, const Node& value) -> Result<> {
    if (full.is_object()) {
      const auto id = parse_count(key).value_or(limits::vocabulary);
      if (id >= limits::vocabulary) return value.broken("is not a token's id");
      added.emplace_back(TRY(AddedToken::read(value))).id = static_cast<Token>(id);
    } else {
      added.emplace_back(std::string(key), static_cast<Token>(TRY(value.count_below(limits::vocabulary))));
    }
    return {};
  }));
  const std::string end = "<|endoftext|>";
  if (vocabulary[end].stated() && !std::ranges::contains(added, end, &AddedToken::content)) {
    added.emplace_back(end, static_cast<Token>(TRY(vocabulary[end].count_below(limits::vocabulary))), true);
  }
  std::ranges::stable_sort(added, {}, &AddedToken::id);
  return added;
}

Result<std::string> convert_gpt2(const Files& files, const Node& config) {
  BpeFile file{.words = Words::gpt2};
  const auto vocabulary = TRY(Node::parse(TRY(read_text(files.main, limits::tokenizer_bytes)), files.main.string()));
  file.vocabulary = vocabulary.print();
  file.merges = TRY(read_merges(files.merges));
  file.added = TRY(read_added(vocabulary, config, TRY(read_config(files.folder / "added_tokens.json"))));
  file.prefix_space = TRY(config["add_prefix_space"].flag_or(false));
  return file.json();
}

}  // namespace
}  // namespace potluck::tokenizing

namespace potluck {

using namespace tokenizing;

Result<Tokenizer> Tokenizer::open(const fs::path& path) {
  const auto files = TRY(find_files(path));
  const auto config = TRY(read_config(files.folder / "tokenizer_config.json"));
  const auto special = TRY(read_config(files.folder / "special_tokens_map.json"));
  std::vector configs{config, special};
  // transformers lets the older file win, except where a newer version wrote the configuration.
  if (!config["added_tokens_decoder"].stated()) std::ranges::reverse(configs);
  auto json = TRY(files.merges.empty() ? read_text(files.main, limits::tokenizer_bytes) : convert_gpt2(files, config));
  const auto tokenizer = TRY(assemble(std::move(json), configs, files.main.string()));
  const auto jinja = TRY(read_beside(files.folder / "chat_template.jinja"));
  return jinja.empty() ? tokenizer : tokenizer.with_chat_template(jinja);
}

}  // namespace potluck
