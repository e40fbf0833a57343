#include "mesh/piece_store.h"

#include "mesh/peer_messages.h"

namespace potluck {

PieceStore::PieceStore(fs::path folder, std::uint64_t room_bytes)
    : folder_(std::move(folder)), room_bytes_(room_bytes) {
  for (const auto& path : list_folder(folder_)) {
    std::error_code gone;
    const auto bytes = fs::file_size(path, gone);
    if (const auto piece = BlobHash::parse(path.filename().string()); piece && !gone) {
      add(*piece, bytes);
    } else {
      remove_quietly(path);
    }
  }
}

void PieceStore::add(const BlobHash& piece, std::uint64_t bytes) {
  if (places_.contains(piece)) return;
  places_[piece] = uses_.emplace(uses_.end(), piece, bytes);
  bytes_ += bytes;
  while (bytes_ > room_bytes_) forget(uses_.front().first);
}

void PieceStore::forget(BlobHash piece) {
  const auto place = places_.extract(piece);
  if (!place) return;
  bytes_ -= place.mapped()->second;
  uses_.erase(place.mapped());
  remove_quietly(folder_ / piece.hex());
}

bool PieceStore::has(const BlobHash& piece) {
  const std::scoped_lock lock(mutex_);
  const auto place = places_.find(piece);
  if (place != places_.end()) uses_.splice(uses_.end(), uses_, place->second);
  return place != places_.end();
}

Result<Bytes> PieceStore::get(const BlobHash& piece) {
  auto bytes = read_file(folder_ / piece.hex(), piece_bytes);
  if (bytes && hash_of(*bytes) == piece) return bytes;
  const std::scoped_lock lock(mutex_);
  forget(piece);
  return fail(Cause::missing, "it does not have piece {}", piece.brief());
}

Result<> PieceStore::put(const BlobHash& piece, ByteView bytes) {
  TRY(make_folder(folder_));
  TRY(write_file(folder_ / piece.hex(), bytes, {.durable = false}));
  const std::scoped_lock lock(mutex_);
  add(piece, bytes.size());
  return {};
}

}  // namespace potluck
