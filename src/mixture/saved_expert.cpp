#include "mixture/saved_expert.h"

#include <cstring>
#include <ranges>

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
  auto made = campaign;
  made.manifest.model = whole(made.manifest.model);
  made.graph = build_graph(made.manifest.model);
  return made;
}

Result<> fill_whole(const Campaign& campaign, std::span<const float> weights, const ExpertReader& read,
                    const Graph& whole, std::span<float> into) {
  // The whole has the campaign's tensors in the same order, with its experts' between them.
  for (auto there = whole.parameters.begin(); const auto& own : campaign.graph.parameters) {
    there = std::ranges::find(there, whole.parameters.end(), own.name, &Parameter::name);
    each_stretch(weights.subspan(own.offset, own.size()), [&](std::span<const float> stretch, std::size_t at) {
      std::ranges::copy(stretch, &into[there->offset + at]);
    });
  }
  const ExpertLayers layers(whole);
  for (std::uint32_t expert = 0; campaign.graph.model.hosted && expert < layers.count(); ++expert)
    TRY(read(layers, expert)).copy_to(into.subspan(layers.offset_in(whole, expert), layers.size_of(expert)));
  return {};
}

Result<> write_whole_folder(const fs::path& folder, const Snapshot& snapshot, const ExpertReader& read,
                            ExportFormat format) {
  if (!snapshot.campaign.graph.model.hosted) return write_model_folder(folder, snapshot, format);
  const auto campaign = whole_of(snapshot.campaign);
  TRY(make_folder(folder));
  const auto weights = TRY(Bulk::zeros(sizeof(float) * campaign.graph.size(), folder));
  TRY(fill_whole(snapshot.campaign, snapshot.weights, read, campaign.graph, weights.values()));
  return write_model_folder(folder, {campaign, weights.values(), snapshot.tokenizer, snapshot.provenance}, format);
}

}  // namespace potluck
