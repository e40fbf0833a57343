#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>

#include "base/process.h"
#include "base/text.h"
#include "base/wording.h"
#include "image/decode.h"
#include "image/packs.h"
#include "reader/paths.h"
#include "reader/words.h"

namespace potluck {
namespace {

bool among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::contains(words, word);
}

bool is_note(const fs::path& path) {
  const auto name = fs::path(folded(well_formed(path.filename().string())));
  return among(name.extension().string(),
               {".txt", ".md", ".rst", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".html", ".toml", ".yaml", ".yml"}) ||
         among(name.stem().string(), {"readme", "license", "licence", "copying", "notice", "authors", "citation"});
}

void log_left_out(std::span<const fs::path> paths, std::string_view why) {
  if (paths.empty()) return;
  warn_once(format_text("left out {} {}: {}{}", say_count(paths.size(), "file"), why, say_file(paths.front()),
                        paths.size() > 1 ? " and others" : ""));
}

fs::path plain_path(const fs::path& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).lexically_normal();
}

// Empty if the name is a file or a glob.
fs::path folder_named(const fs::path& folder, const std::string& name) {
  const auto home = name.starts_with("~/") ? environment("HOME") : std::nullopt;
  const auto path = home ? fs::path(*home) / name.substr(2) : folder / name;
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? plain_path(path) : fs::path();
}

// Where a single image lies: its class, and its path within that class's folder.
struct Place {
  std::string folder;
  std::string rest;
  bool nested = false;  // in a folder below the named one
};

// `root` is the folder that was named, or empty for a file or a glob.
Place place_of(const fs::path& file, const fs::path& root) {
  const auto path = plain_path(file);
  const auto below = root.empty() ? std::string() : path.lexically_relative(root).string();
  const auto slash = below.find('/');
  if (slash == std::string::npos) return {path.parent_path().filename().string(), path.filename().string()};
  return {below.substr(0, slash), below.substr(slash + 1), true};
}

// `train` alone may be a vehicle.
Result<> refuse_splits(const std::set<std::string>& folders, bool named_folder, std::string_view name) {
  const auto splits = std::ranges::count_if(folders, [](const auto& key) {
    auto words = key;
    std::ranges::replace(words, '-', '_');
    return std::ranges::any_of(std::views::split(words, '_'), [](const auto& word) {
      return among(std::string(std::string_view(word)),
                   {"train", "training", "test", "testing", "val", "valid", "validation"});
    });
  });
  const bool lone_split = splits == 1 && folders.size() == 1 && named_folder;
  if (splits < 2 && !lone_split) return {};
  return fail(Cause::input,
              "{} holds folders such as train and test rather than one for each class. Name the folders that hold the "
              "classes, as in `train = [\"images/train\"]` and `test = [\"images/test\"]`.",
              say_file(name));
}

void note_empty_classes(const fs::path& root, const std::set<std::string>& folders) {
  for (const auto& path : list_folder(root)) {
    const auto name = path.filename().string();
    std::error_code ignored;
    if (!fs::is_directory(path, ignored) || name.starts_with('.') || name == "__MACOSX" ||
        folders.contains(folded(name)))
      continue;
    warn_once(format_text("{} has no images, so it is not a class", say_file(path)));
  }
}

// Gives each single image of one name its class, and sorts them. Other files come first, in their own order.
Result<> label_by_folder(std::vector<ImageSource>& sources, const fs::path& folder, const std::string& name) {
  const auto root = folder_named(folder, name);
  const ImageSource* loose = nullptr;
  std::set<std::string> folders;
  std::vector<std::tuple<std::string, std::string, std::size_t>> order;
  for (auto& source : sources) {
    auto place = source.form == ImageForm::single ? place_of(source.path, root) : Place();
    if (well_formed(place.folder) != place.folder) {
      return fail(Cause::input, "the class of {} is not named in UTF-8. Rename its folder.", say_file(source.path));
    }
    order.emplace_back(folded(place.folder), std::move(place.rest), order.size());
    if (source.form != ImageForm::single) continue;
    if (place.nested || root.empty()) {
      folders.insert(std::get<0>(order.back()));
    } else {
      loose = &source;
    }
    source.folder = std::move(place.folder);
  }
  TRY(refuse_splits(folders, !root.empty(), name));
  if (!root.empty() && !folders.empty()) note_empty_classes(root, folders);
  if (loose != nullptr && !folders.empty()) {
    return fail(Cause::input, "{} lies beside the folders of the classes, so it has none. Move it into one, or away.",
                say_file(loose->path));
  }
  std::ranges::sort(order);
  std::vector<ImageSource> sorted;
  sorted.reserve(sources.size());
  for (const auto& entry : order) sorted.push_back(std::move(sources[std::get<2>(entry)]));
  sources = std::move(sorted);
  return {};
}

class Listing {
 public:
  explicit Listing(bool labelled) : labelled_(labelled) {}

  // Yields nothing for a file that has no images of its own.
  Result<std::optional<ImageSource>> probe(const fs::path& path) {
    // Some downloaders leave an IDX file both packed and unpacked.
    if (!seen_.insert(unpacked_name(plain_path(path)).string()).second) {
      repeats_.push_back(path);
      return std::nullopt;
    }
    const auto file = TRY(open_file(path));
    const auto start = TRY(first_bytes(file));
    if (!is_decodable(start)) {
      if (is_note(path)) {
        if (!names_cifar_classes(path)) notes_.push_back(path);
        return std::nullopt;
      }
      TRY(refuse_known_format(path, start));
      if (has_cifar_name(path)) return probe_cifar(file, labelled_);
      if (auto idx = TRY(probe_idx(file, start))) {
        if (idx->shape.channels > 0) return idx;
        label_files_.push_back(path);
        return std::nullopt;
      }
    }
    const auto shape = TRY(decode_image(path, Decode::header)).shape;
    return ImageSource{path, ImageForm::single, shape};
  }

  // By name, or else the only two that are left over.
  Result<> pair_idx_files(std::span<ImageSource> sources) const {
    std::vector<ImageSource*> unpaired;
    std::set<fs::path> used;
    for (auto& source : sources) {
      if (source.form != ImageForm::idx) continue;
      source.labels = find_idx_labels(source.path).value_or("");
      if (source.labels.empty()) unpaired.push_back(&source);
      used.insert(unpacked_name(plain_path(source.labels)));
    }
    auto spare = label_files_;
    std::erase_if(spare, [&](const fs::path& path) { return used.contains(unpacked_name(plain_path(path))); });
    if (unpaired.size() == 1 && spare.size() == 1) {
      unpaired.front()->labels = spare.front();
    } else if (!unpaired.empty()) {
      return fail(Cause::input,
                  "{} has no labels. Put their file beside it, under its name with \"labels\" for \"images\" and "
                  "\"idx1\" for \"idx3\".",
                  say_file(unpaired.front()->path));
    } else if (!spare.empty()) {
      return fail(Cause::input, "{} holds labels for none of the images. Name their file too, or leave it out.",
                  say_file(spare.front()));
    }
    return {};
  }

  void log_omissions() const {
    log_left_out(notes_, "with notes rather than images");
    log_left_out(repeats_, "that came twice");
  }

 private:
  bool labelled_;
  std::set<std::string> seen_;
  std::vector<fs::path> label_files_;
  std::vector<fs::path> notes_;
  std::vector<fs::path> repeats_;
};

}  // namespace

Result<std::vector<ImageSource>> list_images(const fs::path& folder, std::span<const std::string> names, bool labelled,
                                             const Watch& watch) {
  Listing listing(labelled);
  std::vector<ImageSource> all;
  for (std::size_t n = 0; n < names.size(); ++n) {
    const auto paths = TRY(expand_paths(folder, names.subspan(n, 1)));
    std::vector<ImageSource> sources;
    for (std::size_t i = 0; i < paths.size(); ++i) {
      TRY(watch.reached(n * paths.size() + i, names.size() * paths.size()));
      if (auto source = TRY(listing.probe(paths[i]))) sources.push_back(*std::move(source));
    }
    if (labelled) TRY(label_by_folder(sources, folder, names[n]));
    std::ranges::move(sources, std::back_inserter(all));
  }
  if (labelled) TRY(listing.pair_idx_files(all));
  listing.log_omissions();
  if (!all.empty()) return all;
  return fail(Cause::input, "there are no images in {}. Name PNG or JPEG files, IDX files or CIFAR's .bin files.",
              say_file(names.empty() ? folder : folder / names.front()));
}

}  // namespace potluck
