#include "server/site/archive.h"

#include <numeric>

#include "base/text.h"
#include "data/growing_file.h"
#include "mixture/saved_expert.h"
#include "server/chronicle.h"
#include "unit/evaluate.h"
#include "weights/flat.h"
#include "weights/model_folder.h"

namespace potluck {
namespace {

constexpr std::size_t block_bytes = 512;
constexpr std::uint64_t card_points = 50;

// POSIX ustar. A size of 8 GiB or more takes GNU's binary form.
std::string tar_header(std::string_view name, std::uint64_t size) {
  std::string header(block_bytes, '\0');
  const auto put = [&](std::size_t at, std::string_view text) { header.replace(at, text.size(), text); };
  put(0, name.substr(0, 99));
  put(100, "0000644");
  put(108, "0000000");
  put(116, "0000000");
  if (size < 8 * limits::GiB) {
    put(124, format_text("{:011o}", size));
  } else {
    const std::array big_endian{std::byteswap(size)};
    put(124, "\x80");
    put(128, text_of(bytes_of(big_endian)));
  }
  put(136, format_text("{:011o}", std::time(nullptr)));
  put(148, "        0");
  put(257, "ustar");
  put(263, "00");
  const auto bytes = bytes_of(header);
  put(148, format_text("{:06o}", std::accumulate(bytes.begin(), bytes.end(), 0U)) + '\0');
  return header;
}

Result<> write_tar(const fs::path& model, const fs::path& path) {
  auto tar = TRY(GrowingFile::open(path));
  for (const auto& each : list_folder(model)) {
    const auto file = TRY(open_file(each));
    TRY(tar.append(bytes_of(tar_header((model.filename() / each.filename()).string(), file.size))));
    Bytes part;
    for (std::uint64_t at = 0; at < file.size; at += part.size()) {
      part.resize(std::min(limits::MiB, file.size - at));
      TRY(file.read_at(at, part));
      TRY(tar.append(part));
    }
    TRY(tar.append(Bytes((block_bytes - file.size % block_bytes) % block_bytes)));
  }
  TRY(tar.append(Bytes(2 * block_bytes)));
  return tar.flush();
}

// It names no volunteer, as a copy could not follow a name's withdrawal.
Result<Provenance> provenance_of(const CampaignFolder& folder, const Release& release) {
  auto chronicle = TRY(Chronicle::open(folder.chronicle_path(), Database::Mode::read));
  Provenance provenance{.name = folder.campaign.manifest.name,
                        .round = release.round,
                        .tokens = release.tokens,
                        .weights_hash = release.weights};
  provenance.loss = TRY(chronicle.evaluation_at(release.round)).value_or(EvaluationPoint()).loss;
  for (const auto points = TRY(chronicle.evaluations(card_points)); const auto& each : points) {
    if (each.loss && each.round <= release.round.value)
      provenance.curve.push_back({{each.round}, *each.loss, each.accuracy});
  }
  return provenance;
}

Result<> make_archive(const CampaignFolder& folder, const Release& release, const fs::path& scratch,
                      const fs::path& path) {
  const auto& campaign = folder.campaign;
  auto blobs = folder.blobs();
  const auto tokenizer = TRY(tokenizer_of(campaign.manifest, blobs));
  const auto bulk = TRY(Bulk::zeros(sizeof(float) * campaign.graph.size(), scratch));
  const auto weights = bulk.values();
  TRY(load_array(blobs, release.weights, slices_of(campaign.graph), weights));
  const auto provenance = TRY(provenance_of(folder, release));
  const auto model = scratch / archive_name(campaign.id, release);
  TRY(write_whole_folder(model, {campaign, weights, tokenizer, provenance},
                         experts_in(folder.experts_path(), campaign.id)));
  TRY(write_tar(model, scratch / "tar"));
  return rename_durably(scratch / "tar", path);
}

}  // namespace

std::string archive_name(const CampaignId& campaign, const Release& release) {
  return format_text("potluck-{}-release-{}", campaign.brief(), release.number);
}

Result<OpenFile> archive_of(const CampaignFolder& folder, const Release& release, std::uint64_t oldest) {
  const auto path = folder.archives_path() / std::to_string(release.number);
  if (path_exists(path)) return open_file(path);
  for (const auto& each : list_folder(folder.archives_path())) {
    if (parse_count(each.filename().string()) < oldest) remove_quietly(each);
  }
  const auto scratch = folder.archives_path() / "making";
  const auto made = make_archive(folder, release, scratch, path);
  remove_quietly(scratch);
  return made.and_then([&] { return open_file(path); });
}

}  // namespace potluck
