#include "server/page.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/wording.h"

namespace potluck {
namespace {

constexpr const char* page_schema = R"(
  CREATE TABLE story (title TEXT NOT NULL, summary TEXT NOT NULL, text TEXT NOT NULL, picture BLOB NOT NULL);
  INSERT INTO story VALUES ('', '', '', x'');
  CREATE TABLE pledges (key BLOB PRIMARY KEY, hours REAL NOT NULL) WITHOUT ROWID;
  CREATE TABLE endorsements (key BLOB PRIMARY KEY, envelope BLOB NOT NULL) WITHOUT ROWID;
)";

Story as_shown(const Story& story) {
  return {printable(trimmed(story.title)), printable(trimmed(story.summary)), printable_lines(story.text)};
}

}  // namespace

Result<std::string> picture_type(ByteView picture) {
  if (picture.size() > Story::picture_bytes) {
    return fail(Cause::input, "the picture is over the limit of {}. Make it smaller.", say_bytes(Story::picture_bytes));
  }
  if (text_of(picture).starts_with("\x89PNG\r\n\x1A\n")) return "image/png";
  if (text_of(picture).starts_with("\xFF\xD8\xFF")) return "image/jpeg";
  return fail(Cause::input, "the picture must be a PNG or a JPEG.");
}

Result<Page> Page::open(const fs::path& folder) {
  Page page(TRY(Database::open_format(folder / "page.db", std::array{page_schema})));
  TRY(page.load());
  return page;
}

Result<> Page::load() {
  TRY(database_.run("SELECT * FROM story", {}, [&](const Row& row) {
    story_ = {row.text(0), row.text(1), row.text(2)};
    if (!row.bytes(3).empty()) picture_hash_ = hash_of(row.bytes(3));
  }));
  TRY(database_.run("SELECT * FROM pledges", {},
                    [&](const Row& row) { pledged_ += pledges_[row.as<VolunteerKey>(0)] = row.real(1).value_or(0); }));
  return database_.run("SELECT * FROM endorsements", {}, [&](const Row& row) {
    ByteReader reader(row.bytes(1));
    if (auto envelope = Signed::read(reader, limits::message_bytes))
      endorsements_[row.as<VolunteerKey>(0)] = std::move(*envelope);
  });
}

Result<> Page::set_story(Story story) {
  story = as_shown(story);
  TRY(database_.run("UPDATE story SET title = ?, summary = ?, text = ?", {story.title, story.summary, story.text}));
  story_ = std::move(story);
  ++edition_;
  return {};
}

bool Page::shows(const Story& story, ByteView picture) const {
  const auto [title, summary, text] = as_shown(story);
  return title == story_.title && summary == story_.summary && text == story_.text &&
         (picture.empty() ? !picture_hash_ : picture_hash_ == hash_of(picture));
}

Result<Bytes> Page::picture() {
  Bytes picture;
  TRY(database_.run("SELECT picture FROM story", {}, [&](const Row& row) { picture = copy_of(row.bytes(0)); }));
  return picture;
}

Result<> Page::set_picture(ByteView picture) {
  if (!picture.empty()) TRY(picture_type(picture));
  TRY(database_.run("UPDATE story SET picture = ?", {picture}));
  picture_hash_ = picture.empty() ? std::nullopt : std::optional(hash_of(picture));
  ++edition_;
  return {};
}

Result<> Page::set_pledge(const VolunteerKey& key, double hours) {
  if (hours > 0 && pledges_.size() >= most_pledges && !pledges_.contains(key)) {
    return fail(Cause::input, "the campaign has the limit of {}. Just join it.", say_count(most_pledges, "pledge"));
  }
  TRY(hours > 0
          ? database_.run("INSERT OR REPLACE INTO pledges VALUES (?, ?)", {ByteView(key.bytes), std::optional(hours)})
          : database_.run("DELETE FROM pledges WHERE key = ?", {ByteView(key.bytes)}));
  pledged_ += hours - std::exchange(pledges_[key], hours);
  if (hours == 0) pledges_.erase(key);
  if (pledges_.empty()) pledged_ = 0;
  ++edition_;
  return {};
}

Result<> Page::set_endorsement(const VolunteerKey& key, const std::optional<Signed>& endorsement) {
  if (!endorsement) {
    TRY(database_.run("DELETE FROM endorsements WHERE key = ?", {ByteView(key.bytes)}));
    endorsements_.erase(key);
  } else if (endorsements_.size() >= most_endorsements && !endorsements_.contains(key)) {
    return fail(Cause::input, "the campaign has the limit of {}.", say_count(most_endorsements, "endorsement"));
  } else {
    const auto envelope = endorsement->encode();
    TRY(database_.run("INSERT OR REPLACE INTO endorsements VALUES (?, ?)", {ByteView(key.bytes), ByteView(envelope)}));
    endorsements_[key] = *endorsement;
  }
  ++edition_;
  return {};
}

}  // namespace potluck
