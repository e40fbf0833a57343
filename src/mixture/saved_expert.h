// An expert's weights as the hub keeps and serves them: a note that it has signed, and the values.
#pragma once

#include "base/bulk.h"
#include "base/files.h"
#include "mixture/expert_calls.h"
#include "weights/model_folder.h"

namespace potluck {

struct SavedExpert {
  static constexpr std::uint64_t note_bytes = limits::KiB;

  ExpertNote note;
  Signed envelope;
  Bulk file;
  ByteView values;  // within the file, and not aligned

  // It checks the size, the hash and the signature, but not whose that is.
  static Result<SavedExpert> parse(Bulk file, const CampaignId& campaign, const ExpertLayers& layers,
                                   std::uint32_t expert);
  static Result<SavedExpert> open(const fs::path& folder, const CampaignId& campaign, const ExpertLayers& layers,
                                  std::uint32_t expert);
  void copy_to(std::span<float> weights) const;
};

using ExpertReader = std::function<Result<SavedExpert>(const ExpertLayers& layers, std::uint32_t expert)>;

// For a hub's own folder of experts.
ExpertReader experts_in(fs::path folder, const CampaignId& campaign);

// The same campaign, with its experts' tensors in its graph.
Campaign whole_of(const Campaign& campaign);

// A campaign's model as one engine or one export holds it: with any experts that it has on hosts.
class WholeModel {
 public:
  // The campaign must outlive it.
  explicit WholeModel(const Campaign& campaign);

  const Campaign& campaign() const { return whole_ ? *whole_ : own_; }

  // Both put the campaign's own weights in their places in `into`, which is of the whole graph.
  void place(std::span<const float> weights, std::span<float> into) const;
  Result<> load(BlobSource& blobs, const BlobHash& weights, std::span<float> into) const;
  // Fills the rest, if there is any.
  Result<> add_experts(const ExpertReader& read, std::span<float> into) const;

 private:
  const Campaign& own_;
  std::optional<Campaign> whole_;  // only where that differs
};

// As `write_model_folder`, with any hosted experts.
Result<> write_whole_folder(const fs::path& folder, const Snapshot& snapshot, const ExpertReader& read,
                            ExportFormat format = ExportFormat::safetensors);

}  // namespace potluck
