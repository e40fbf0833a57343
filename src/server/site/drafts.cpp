#include "server/site/drafts.h"

#include <fcntl.h>

#include <ranges>

#include "base/json.h"
#include "base/text.h"
#include "base/wording.h"

namespace potluck {
namespace {

constexpr std::size_t most_drafts = 16;
constexpr std::ptrdiff_t most_drafts_each = 2;
constexpr Duration draft_time = std::chrono::hours(24);
constexpr Duration yielding_time = std::chrono::minutes(30);  // one left alone this long gives way when room is short
constexpr std::ptrdiff_t deepest_name = 4;
constexpr std::size_t name_part_bytes = 200;

// It stays within the draft's folder, and hides nothing.
bool is_safe_name(const std::string& name) {
  const auto is_safe_part = [](const auto& range) {
    const std::string_view part(range);
    return !part.empty() && part.size() <= name_part_bytes && !part.starts_with('.');
  };
  return !name.empty() && name == printable(name) && !name.contains('\\') &&
         std::ranges::count(name, '/') < deepest_name &&
         std::ranges::all_of(std::views::split(name, '/'), is_safe_part);
}

}  // namespace

Result<> HubDraft::write(const std::string& name, std::uint64_t offset, ByteView part, std::uint64_t most_bytes) {
  if (!is_safe_name(name)) {
    return fail(Cause::input, "`{}` cannot name a file. It may have {} parts, none of which starts with a dot.",
                printable(shortened(name, 200)), deepest_name);
  }
  const auto had = files.contains(name) ? files.at(name) : 0;
  if (bytes - had + offset + part.size() > most_bytes)
    return fail(Cause::input, "the upload is over the limit of {}.", say_bytes(most_bytes));
  if (!files.contains(name) && files.size() >= limits::data_files) {
    return fail(Cause::input, "the upload is over the limit of {}. Use `potluck publish`.",
                say_count(limits::data_files, "file"));
  }
  const auto path = folder / "files" / name;
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  const Descriptor file(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (offset == 0 ? O_TRUNC : O_APPEND), 0600));
  if (!file && (errno == EISDIR || errno == ENOTDIR))
    return fail(Cause::input, "`{}` names both a file and a folder.", name);
  const bool written = file && write_all(file.get(), part);
  const auto code = errno;
  const auto size = fs::file_size(path, error);
  bytes += (files[name] = error ? 0 : size) - had;
  if (!written) return fail(Cause::disk, "cannot write {}: {}", path.string(), system_message(code));
  return {};
}

Drafts::Drafts(Host& host) : folder_(fs::absolute(host.folder().path()).lexically_normal() / "drafts") {
  for (const auto& path : list_folder(folder_)) {
    const auto id = DraftId::parse(path.filename().string());
    if (!id || !load(*id)) remove_quietly(path);
  }
}

Result<HubDraft*> Drafts::load(const DraftId& id) {
  const auto folder = folder_ / id.hex();
  const auto text = TRY(read_file(folder / "draft.json", limits::message_bytes));
  const auto origin = TRY(parse_record<HubDraft::Origin>(text_of(text), "draft.json"));
  const auto hub_key = TRY(SecretKey::load_or_create(folder / "hub.key"));
  HubDraft draft{.id = id, .origin = origin, .hub = hub_key.public_key<HubKey>(), .folder = folder};
  std::error_code error;
  for (fs::recursive_directory_iterator each(folder / "files", error), end; !error && each != end;
       each.increment(error)) {
    std::error_code no_file;
    const auto size = each->file_size(no_file);
    if (!no_file) draft.bytes += draft.files[each->path().lexically_relative(folder / "files")] = size;
  }
  return &(drafts_[id] = std::move(draft));
}

Result<HubDraft*> Drafts::open(const DraftId& id, const HubDraft::Origin& origin, bool limited) {
  if (auto* draft = find(id)) return draft;
  const auto own = [&](const HubDraft& draft) { return draft.origin.starter == origin.starter; };
  const bool over_own = std::ranges::count_if(std::views::values(drafts_), own) >= most_drafts_each;
  if (over_own || (limited && drafts_.size() >= most_drafts)) {
    const HubDraft* oldest = nullptr;
    for (const auto& each : std::views::values(drafts_)) {
      const bool yields = !each.busy && (over_own ? own(each) : clock_now() - each.touched > yielding_time);
      if (yields && (oldest == nullptr || each.touched < oldest->touched)) oldest = &each;
    }
    if (oldest == nullptr)
      return fail(Cause::input, "the hub has too many uploads under way. Try again in half an hour.");
    remove(auto(oldest->id));
  }
  TRY(make_folder(folder_ / id.hex()));
  TRY(write_file(folder_ / id.hex() / "draft.json", bytes_of(print_record(origin))));
  return load(id);
}

HubDraft* Drafts::find(const DraftId& id) {
  const auto found = drafts_.find(id);
  return found == drafts_.end() ? nullptr : &found->second;
}

void Drafts::remove(const DraftId& id) {
  drafts_.erase(id);
  // Its id may come again before the files have gone.
  const auto aside = folder_ / ("removed-" + unpredictable<DraftId>().hex());
  std::error_code ignored;
  fs::rename(folder_ / id.hex(), aside, ignored);
  sweeper_.post([aside] { remove_quietly(aside); });
}

void Drafts::advance(Time now) {
  const auto stale = std::ranges::find_if(
      drafts_, [&](const auto& each) { return !each.second.busy && now - each.second.touched > draft_time; });
  if (stale != drafts_.end()) remove(auto(stale->first));
}

}  // namespace potluck
