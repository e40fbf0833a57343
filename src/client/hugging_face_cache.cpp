#include "client/hugging_face_cache.h"

#include <set>
#include <thread>

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "base/wording.h"
#include "client/hugging_face_limits.h"
#include "weights/config.h"
#include "weights/layout.h"

namespace potluck {
namespace {

using Names = std::vector<std::string>;

constexpr auto lock_poll_time = std::chrono::milliseconds(100);
constexpr auto index_file = "model.safetensors.index.json";
constexpr std::array small_files{"config.json",         "generation_config.json", "preprocessor_config.json",
                                 "tokenizer.json",      "tokenizer_config.json",  "special_tokens_map.json",
                                 "chat_template.jinja", "potluck.json",           "README.md"};
constexpr std::array vocabulary_files{"vocab.json", "merges.txt", "added_tokens.json"};

// Written once a commit's files are all there, under the name of the revision that led to it.
struct Receipt {
  std::string name;
  std::string commit;
  std::vector<PublishedFile> files;

  void fields(auto& field) {
    field("name", name);
    field("commit", commit);
    field("files", files);
  }
};

fs::path receipt_path(const fs::path& folder, const std::string& revision) {
  return folder / (hash_of(bytes_of(revision)).brief() + ".json");
}

std::optional<Receipt> read_receipt(const fs::path& folder, const std::string& revision) {
  const auto text = read_text(receipt_path(folder, revision), limits::model_file_json_bytes).value_or("");
  auto receipt = parse_record<Receipt>(text, "a receipt");
  const auto is_there = [&](const PublishedFile& file) {
    std::error_code ignored;
    return fs::file_size(folder / receipt->commit / file.name, ignored) == file.bytes;
  };
  if (!receipt || !is_commit(receipt->commit) || !std::ranges::all_of(receipt->files, is_there)) return std::nullopt;
  return *std::move(receipt);
}

Result<> write_receipt(const fs::path& folder, const std::string& revision, const Receipt& receipt) {
  return write_file(receipt_path(folder, revision), bytes_of(print_record(receipt)));
}

Result<> check_listing(const ModelListing& listing) {
  const auto has = [&](std::string_view ending) {
    return std::ranges::any_of(listing.files, [&](const std::string& file) { return file.ends_with(ending); });
  };
  const auto lists = [&](std::string_view file) { return std::ranges::contains(listing.files, file); };
  const auto& name = listing.pinned.name;
  if (lists("model.safetensors") || lists(index_file)) {
    if (lists("config.json")) return {};
    return fail(Cause::input, "{} has no config.json, so it is not a model for transformers.", name);
  }
  if (lists("adapter_config.json")) {
    return fail(Cause::input, "{} holds adapters alone. Name their base model, or a copy with them merged.", name);
  }
  if (!has(".safetensors") && (has(".bin") || has(".pt") || has(".pth") || has(".ckpt"))) {
    return fail(Cause::input,
                "{} has only pickled weights, which can run code, so Potluck does not read them. Name a revision with "
                "model.safetensors, or convert them with transformers' save_pretrained.",
                name);
  }
  return fail(Cause::input, "{} has no model.safetensors, whole or sharded. Name a model that has.", name);
}

Result<Names> read_shard_names(const fs::path& folder, const std::string& model) {
  const auto what = format_text("{} of {}", index_file, model);
  const auto index = TRY(parse_json(TRY(read_text(folder / index_file, limits::model_file_json_bytes)), what));
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object()) return fail(Cause::input, "{} has no weight_map.", what);
  std::set<std::string> names;
  for (const auto& shard : *map) {
    const auto name = shard.is_string() ? shard.get<std::string>() : "";
    if (!is_plain_name(name) || !name.ends_with(".safetensors")) {
      return fail(Cause::input, "{} names `{}`, which is not a safetensors file beside it.", what,
                  printable(shortened(name, 200)));
    }
    names.insert(name);
  }
  if (names.size() > limits::published_files) {
    return fail(Cause::input, "{} names over the limit of {}.", what, say_count(limits::published_files, "file"));
  }
  return Names(names.begin(), names.end());
}

// Sizes come first, so that too much is refused before any of it is fetched.
Result<> fetch_files(HuggingFace& site, const Names& names, std::uint64_t max_bytes, const fs::path& folder,
                     Receipt& receipt) {
  const ModelName model{.name = receipt.name, .revision = receipt.commit};
  std::vector<RemoteFile> files;
  std::uint64_t total = 0;
  for (const auto& name : names) {
    files.push_back(TRY(site.describe(model, name)));
    if (files.back().bytes > max_bytes - total) {
      return fail(Cause::input, "with {}, the files of {} are over the limit of {}.", name, model.name,
                  say_bytes(max_bytes));
    }
    total += files.back().bytes;
  }
  for (const auto& file : files) {
    const auto hash = TRY(site.download(model, file, folder / file.name));
    if (file.bytes > 0) receipt.files.push_back({.name = file.name, .hash = hash, .bytes = file.bytes});
  }
  return {};
}

Result<Receipt> fetch_commit(HuggingFace& site, const ModelListing& listing, const fs::path& folder) {
  TRY(check_listing(listing));
  TRY(make_folder(folder));
  const auto lists = [&](std::string_view file) { return std::ranges::contains(listing.files, file); };
  const bool sharded = !lists("model.safetensors");
  Names names;
  std::ranges::copy_if(small_files, std::back_inserter(names), lists);
  if (!lists("tokenizer.json")) std::ranges::copy_if(vocabulary_files, std::back_inserter(names), lists);
  if (sharded) names.emplace_back(index_file);
  Receipt receipt{.name = listing.pinned.name, .commit = listing.pinned.revision};
  TRY(fetch_files(site, names, 2 * limits::tokenizer_bytes, folder, receipt));
  TRY(read_config(folder / "config.json"));  // a model that Potluck cannot run is not worth its download
  auto weights = sharded ? TRY(read_shard_names(folder, receipt.name)) : Names{"model.safetensors"};
  if (lists(swav_head_file)) weights.emplace_back(swav_head_file);
  TRY(fetch_files(site, weights, limits::published_bytes(limits::parameters), folder, receipt));
  return receipt;
}

Result<Receipt> update_receipt(const ModelName& model, const fs::path& folder, const std::string& proxy,
                               const std::stop_token& stop) {
  auto earlier = read_receipt(folder, model.revision);
  const auto offline = environment("HF_HUB_OFFLINE").value_or("0");
  const bool stay_offline = offline == "1" || offline == "true" || offline == "TRUE" || offline == "True";
  if (earlier && (is_commit(model.revision) || stay_offline)) return *earlier;
  if (stay_offline) return fail(Cause::input, "{} is not in the cache. Unset HF_HUB_OFFLINE to fetch it.", model.name);

  HuggingFace site(HuggingFace::Token::users, proxy, stop);
  auto listed = site.list(model);
  if (!listed && listed.error().cause == Cause::unreachable && earlier) {
    log_warning(format_text("using the cache's copy of {}: {}", model.name, listed.error().message));
    return *earlier;
  }
  const auto listing = TRY(std::move(listed));
  const auto& commit = listing.pinned.revision;
  if (earlier && earlier->commit == commit) return *earlier;
  auto held = read_receipt(folder, commit);
  auto receipt = held ? *std::move(held) : TRY(fetch_commit(site, listing, folder / commit));
  TRY(write_receipt(folder, commit, receipt));
  TRY(write_receipt(folder, model.revision, receipt));
  return receipt;
}

}  // namespace

Result<Descriptor> await_folder(const fs::path& folder, const std::stop_token& stop) {
  for (bool said = false; !stop.stop_requested(); said = true) {
    if (auto lock = TRY(try_lock_folder(folder))) return lock;
    if (!said) log_info(format_text("waiting for another process that is filling {}", folder.string()));
    std::this_thread::sleep_for(lock_poll_time);
  }
  return fail(Cause::cancelled, "cancelled");
}

Result<CachedModel> cache_model(const ModelName& model, const Home& home, const std::string& proxy,
                                const std::stop_token& stop) {
  auto name = model.name;
  std::ranges::replace(name, '/', '+');
  const auto folder = home.cache / "models" / "named" / name;
  const auto lock = TRY(await_folder(folder, stop));
  auto receipt = TRY(update_receipt(model, folder, proxy, stop));
  std::erase_if(receipt.files, [](const PublishedFile& file) { return !file.name.ends_with(".safetensors"); });
  return CachedModel{.folder = folder / receipt.commit,
                     .origin = {.name = receipt.name, .commit = receipt.commit, .files = std::move(receipt.files)}};
}

}  // namespace potluck
