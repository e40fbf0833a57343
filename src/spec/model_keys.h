// The [model] table: the defaults beneath its keys, and which keys each family takes.
#pragma once

#include "spec/campaign_file.h"

namespace potluck {

enum class Preset { small, medium, large, xl };
constexpr auto names_of(Preset) { return std::to_array<std::string_view>({"small", "medium", "large", "xl"}); }

struct ModelKeys {
  ModelSpec model;
  std::string from;
  std::optional<Preset> preset;
  std::uint32_t depth = 0;

  void fields(auto& field) {
    model.chosen_fields(field);
    field("from", from, Range{1, 4096});
    field("preset", preset);
    field("depth", depth, Range{10, 152});
  }
};

bool takes_key(Family family, std::string_view key);

// What the keys that were read make of their family, preset and depth, or else the base model.
Result<ModelSpec> model_beneath(const CampaignFile& file, const ModelKeys& keys, const ModelSpec* base);

// Refuses a key that would have no effect, or that the base model has already decided otherwise.
Result<> check_model_keys(const CampaignFile& file, const ModelSpec* base);

}  // namespace potluck
