#include "weights/array_index.h"

namespace potluck {
namespace {

constexpr std::string_view index_magic = "PLARRAY1";

}  // namespace

Bytes index_of(std::span<const BlobHash> pieces) {
  auto index = copy_of(bytes_of(index_magic));
  append(index, bytes_of(pieces));
  return index;
}

std::unexpected<Error> misfit(const BlobHash& index) {
  return fail(Cause::failed, "checkpoint {} does not fit the model", index.brief());
}

Result<std::vector<BlobHash>> pieces_of_array(BlobSource& blobs, const BlobHash& index, const Slices& slices) {
  const auto index_bytes = index_magic.size() + slices.size() * sizeof(BlobHash);
  const auto listed = TRY(blobs.get(index, index_bytes));
  ByteReader reader(listed);
  if (listed.size() != index_bytes || text_of(reader.take(index_magic.size())) != index_magic) return misfit(index);
  std::vector<BlobHash> pieces(slices.size());
  for (auto& piece : pieces) piece = reader.read<BlobHash>();
  return pieces;
}

}  // namespace potluck
