#include "backbone/folder.h"

#include "backbone/copy.h"

namespace potluck {
namespace {

fs::path note_path(const fs::path& folder) { return folder / "backbone.json"; }

// A first start that was cut short leaves these.
bool is_unused(const fs::path& path) {
  return std::ranges::all_of(
      list_folder(path), [](const fs::path& each) { return each.filename() == "lock" || each.extension() == ".tmp"; });
}

}  // namespace

Result<BackboneFolder> BackboneFolder::open(const fs::path& path, const CampaignId& campaign) {
  const bool known = path_exists(note_path(path));
  if (!known && !is_unused(path))
    return fail(Cause::input, "{} is neither empty nor a backbone's folder. Choose another --dir.", path.string());
  if (!TRY(try_lock_folder(path))) {
    return fail(Cause::failed, "a backbone or a hub is already running on {}. Stop it, or choose another --dir.",
                path.string());
  }
  BackboneFolder folder(TRY(HubFolder::open(path)), {.campaign = campaign});
  if (!known) return folder.save(folder.note_).transform([&] { return std::move(folder); });
  const auto text = TRY(read_file(note_path(path), limits::reply_bytes));
  const auto note = parse_note(text_of(text));
  if (!note) return fail(Cause::input, "{} is damaged, or is from a newer Potluck.", note_path(path).string());
  if (note->campaign != campaign) {
    return fail(Cause::input, "{} holds a copy of another campaign, {}. Choose another --dir.", path.string(),
                note->campaign.brief());
  }
  folder.note_ = *note;
  return folder;
}

Result<> BackboneFolder::save(BackboneNote note) {
  TRY(write_file(note_path(hub_.path()), bytes_of(print_note(note))));
  note_ = std::move(note);
  return {};
}

Result<> BackboneFolder::become_hub(const std::stop_token& stop) const {
  INVARIANT(note_.promotion, "campaign {} has no promotion", note_.campaign.brief());
  if (Copy::exists(copy_path())) {
    // The term names the key that it had then.
    const auto key = TRY(SecretKey::load(copy_path() / "hub.key"));
    TRY(TRY(Copy::open(copy_path(), key, stop))->start_term(note_.promotion.value_or(Entry())));
    TRY(hub_.take_in(copy_path(), note_.campaign));
  }
  remove_quietly(copy_path().parent_path());
  remove_quietly(peers_path());
  return {};
}

}  // namespace potluck
