#include "mixture/saved_expert.h"

#include <cstring>
#include <ranges>

#include "weights/flat.h"

namespace potluck {

Result<SavedExpert> SavedExpert::parse(Bulk file, const CampaignId& campaign, const ExpertLayers& layers,
                                       std::uint32_t expert) {
  const auto damaged = [&] { return fail(Cause::damaged, "the weights of expert {} are damaged", expert); };
  ByteReader reader(file.bytes());
  auto envelope = Signed::read(reader, note_bytes);
  if (!envelope || !envelope->holds(Purpose::expert, campaign)) return damaged();
  const auto note = TRY(parse_note<ExpertNote>(bytes_of(envelope->text)));
  const auto values = reader.rest();
  if (note.expert != expert || values.size() != sizeof(float) * layers.size_of(expert) || hash_of(values) != note.hash)
    return damaged();
  return SavedExpert{note, *std::move(envelope), std::move(file), values};
}

Result<SavedExpert> SavedExpert::open(const fs::path& folder, const CampaignId& campaign, const ExpertLayers& layers,
                                      std::uint32_t expert) {
  return parse(TRY(Bulk::of_file(folder / std::to_string(expert))), campaign, layers, expert);
}

void SavedExpert::copy_to(std::span<float> weights) const {
  INVARIANT(weights.size_bytes() == values.size(), "expert {} in {} values", note.expert, weights.size());
  std::memcpy(weights.data(), values.data(), values.size());
  let_go(weights);
}

ExpertReader experts_in(fs::path folder, const CampaignId& campaign) {
  return std::bind_front(SavedExpert::open, std::move(folder), campaign);
}

Campaign whole_of(const Campaign& campaign) {
  if (!campaign.graph.model.hosted) return campaign;
  auto made = campaign;
  made.manifest.model = whole(made.manifest.model);
  made.graph = build_graph(made.manifest.model);
  return made;
}

WholeModel::WholeModel(const Campaign& campaign) : own_(campaign) {
  if (campaign.graph.model.hosted) whole_ = whole_of(campaign);
}

void WholeModel::place(std::span<const float> weights, std::span<float> into) const {
  const auto copy = [into](std::span<const float> values, std::size_t offset) {
    each_stretch(values, [&](std::span<const float> stretch, std::size_t at) {
      std::ranges::copy(stretch, &into[offset + at]);
    });
  };
  if (!whole_) return copy(weights, 0);
  // The whole has the campaign's tensors in the same order, with its experts' between them.
  const auto& all = whole_->graph.parameters;
  for (auto there = all.begin(); const auto& own : own_.graph.parameters) {
    there = std::ranges::find(there, all.end(), own.name, &Parameter::name);
    copy(weights.subspan(own.offset, own.size()), there->offset);
  }
}

Result<> WholeModel::load(BlobSource& blobs, const BlobHash& weights, std::span<float> into) const {
  if (!whole_) return load_array(blobs, weights, slices_of(own_.graph), into);
  std::vector<float> own(own_.graph.size());
  TRY(load_array(blobs, weights, slices_of(own_.graph), own));
  place(own, into);
  return {};
}

Result<> WholeModel::add_experts(const ExpertReader& read, std::span<float> into) const {
  if (!whole_) return {};
  const auto& graph = whole_->graph;
  const ExpertLayers layers(graph);
  for (std::uint32_t expert = 0; expert < layers.count(); ++expert)
    TRY(read(layers, expert)).copy_to(into.subspan(layers.offset_in(graph, expert), layers.size_of(expert)));
  return {};
}

Result<> write_whole_folder(const fs::path& folder, const Snapshot& snapshot, const ExpertReader& read,
                            ExportFormat format) {
  if (!snapshot.campaign.graph.model.hosted) return write_model_folder(folder, snapshot, format);
  const WholeModel model(snapshot.campaign);
  const auto& campaign = model.campaign();
  TRY(make_folder(folder));
  const auto weights = TRY(Bulk::zeros(sizeof(float) * campaign.graph.size(), folder));
  model.place(snapshot.weights, weights.values());
  TRY(model.add_experts(read, weights.values()));
  return write_model_folder(folder, {campaign, weights.values(), snapshot.tokenizer, snapshot.provenance}, format);
}

}  // namespace potluck
