#include "reader/paths.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/process.h"
#include "base/wording.h"
#include "reader/limits.h"
#include "reader/words.h"

namespace potluck {
namespace {

using Paths = std::vector<fs::path>;

bool is_pattern(std::string_view name) { return name.find_first_of("*?[") != std::string_view::npos; }

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_litter(const fs::path& path) {
  constexpr auto names = std::to_array<std::string_view>({"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini"});
  const auto name = path.filename().string();
  return name.starts_with('.') || name.starts_with("~$") || name == "Icon\r" ||
         std::ranges::contains(names, folded(name));
}

bool is_note(const fs::path& path) {
  constexpr auto stems = std::to_array<std::string_view>({"readme", "license", "licence", "copying", "citation"});
  constexpr auto names =
      std::to_array<std::string_view>({"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "_success",
                                       "_metadata", "_common_metadata", "dataset-metadata.json"});
  constexpr auto prose = std::to_array<std::string_view>({"", ".md", ".txt", ".rst", ".cff", ".bib"});
  const auto name = folded(path.filename().string());
  return std::ranges::contains(names, name) || name.ends_with(".names") || name.ends_with(".names.txt") ||
         (std::ranges::contains(stems, folded(path.stem().string())) &&
          std::ranges::contains(prose, kind_of_file(path)));
}

bool holds_rows(const fs::path& path) {
  constexpr auto kinds =
      std::to_array<std::string_view>({".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".data"});
  return std::ranges::contains(kinds, kind_of_file(path)) && !is_note(path);
}

void say_left_out(const fs::path& whole, Paths paths, std::string_view why) {
  if (paths.empty()) return;
  std::ranges::sort(paths);
  paths.erase(std::ranges::unique(paths).begin(), paths.end());
  std::vector<std::string> names;
  for (const auto& path : paths) names.push_back(path.filename().string());
  warn_once(format_text("{}: left out {}: {}", say_file(whole), why, say_cells(names)));
}

// The files under one folder or glob.
class Search {
 public:
  Search(fs::path whole, std::uint64_t& seen) : whole_(std::move(whole)), seen_(seen) {}

  Result<Paths> run(const fs::path& start, const fs::path& pattern) {
    Paths found{start};
    for (const auto& part : pattern) {
      if (!part.empty()) found = TRY(part == "**" ? beneath(found) : matching(found, part));
    }
    auto files = TRY(beneath(found));
    std::erase_if(files, [](const fs::path& path) { return path.empty() || is_folder(path); });
    std::ranges::sort(files);
    files.erase(std::ranges::unique(files).begin(), files.end());
    say_left_out(whole_, litter_, "hidden and desktop files");
    say_left_out(whole_, repeats_, "further links to folders that are read already");
    if (std::ranges::any_of(files, holds_rows)) {
      const auto notes = std::ranges::stable_partition(files, std::not_fn(is_note));
      say_left_out(whole_, {notes.begin(), notes.end()}, "the data set's notes");
      files.erase(notes.begin(), notes.end());
    }
    return files;
  }

 private:
  // Sorted, so that the same one of two links to a folder is followed everywhere.
  Result<Paths> list(const fs::path& folder) {
    Paths paths;
    std::error_code code;
    const fs::directory_iterator end;
    for (fs::directory_iterator at(folder.empty() ? "." : folder, code); !code && at != end; at.increment(code)) {
      if (++seen_ > limits::found_files) {
        return fail(Cause::input, "{} reaches over {} files, which is the limit. Name fewer.", say_file(whole_),
                    say_count(limits::found_files));
      }
      paths.push_back(folder / at->path().filename());
    }
    if (code) return fail(Cause::input, "cannot list {}: {}", say_file(folder), code.message());
    std::ranges::sort(paths);
    return paths;
  }

  Result<Paths> matching(const Paths& folders, const fs::path& part) {
    Paths found;
    for (const auto& folder : folders) {
      if (path_exists(folder / part)) {
        found.push_back(folder / part);
      } else if (is_pattern(part.native()) && (folder.empty() || is_folder(folder))) {
        for (auto& path : TRY(list(folder))) {
          if (::fnmatch(part.c_str(), path.filename().c_str(), 0) != 0) continue;
          (is_litter(path) && !part.native().starts_with('.') ? litter_ : found).push_back(std::move(path));
        }
      }
    }
    return found;
  }

  // These paths, and all that lies within them. Links are followed, but no folder is entered twice.
  Result<Paths> beneath(Paths found) {
    std::map<std::pair<dev_t, ino_t>, fs::path> entered;
    for (std::size_t i = 0; i < found.size(); ++i) {
      struct stat facts{};
      if (::stat(found[i].empty() ? "." : found[i].c_str(), &facts) != 0 || !S_ISDIR(facts.st_mode)) continue;
      const auto [first, fresh] = entered.try_emplace({facts.st_dev, facts.st_ino}, found[i]);
      if (fresh) {
        for (auto& path : TRY(list(found[i]))) (is_litter(path) ? litter_ : found).push_back(std::move(path));
      } else if (first->second != found[i]) {
        repeats_.push_back(found[i]);
      }
    }
    const std::set<fs::path> repeated(repeats_.begin(), repeats_.end());
    std::erase_if(found, [&](const fs::path& path) { return repeated.contains(path); });
    return found;
  }

  fs::path whole_;
  std::uint64_t& seen_;
  Paths litter_;
  Paths repeats_;
};

}  // namespace

Result<Paths> expand_paths(const fs::path& folder, std::span<const std::string> names) {
  Paths files;
  std::uint64_t seen = 0;
  for (const auto& name : names) {
    const auto home = name.starts_with("~/") ? environment("HOME") : std::nullopt;
    const fs::path start = home ? fs::path(*home) : folder;
    const fs::path rest = home ? name.substr(2) : name;
    const auto whole = start / rest;
    const bool exists = path_exists(whole);
    if (exists && !is_folder(whole)) {
      files.push_back(whole);
      continue;
    }
    if (!exists && !is_pattern(name)) return fail(Cause::input, "{} does not exist. Check the path.", say_file(whole));
    auto found = TRY(Search(whole, seen).run(start, rest));
    if (found.empty()) {
      return fail(Cause::input, "{} {} no files. Check the path.", say_file(whole), exists ? "holds" : "matches");
    }
    std::ranges::move(found, std::back_inserter(files));
  }
  return files;
}

std::uint64_t size_on_disk(const fs::path& file) {
  std::error_code code;
  const auto size = fs::file_size(file, code);
  return code ? 0 : size;
}

}  // namespace potluck
