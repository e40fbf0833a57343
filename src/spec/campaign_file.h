// campaign.toml, as the owner wrote it.
#pragma once

#include <filesystem>
#include <map>

#include "spec/manifest.h"

namespace potluck {

struct DataFiles {
  std::vector<std::string> train;
  double holdout = 0.1;
  TokenizerKind tokenizer = TokenizerKind::chars;

  void fields(auto& field) {
    field("train", train, Range{1, limits::data_files});
    field("holdout", holdout, Range{0, 0.9});
    field("tokenizer", tokenizer);
  }
};

struct GoalChoice {
  std::optional<std::uint64_t> tokens;
  std::optional<std::uint64_t> rounds;
  std::optional<double> epochs;
  std::optional<double> loss;
  std::optional<double> accuracy;

  void fields(auto& field) {
    field("tokens", tokens, Range{1, 1e15});
    field("rounds", rounds, Range{1, limits::rounds});
    field("epochs", epochs, Range{1e-3, 1e6});
    field("loss", loss, Range{0, 100});
    field("accuracy", accuracy, Range{0, 1});
  }
};

struct CampaignFile {
  struct Setting {
    std::uint32_t line = 0;
    std::string value;  // spelt one way, however the file spelt it
  };

  std::filesystem::path path;
  std::string name;
  ModelSpec model;
  DataFiles data;
  Recipe training;
  GoalChoice goal;
  Policy policy;
  std::map<std::string, Setting> settings;  // the keys that the file sets, such as "model.width"

  // Paths in the file are relative to it.
  std::vector<std::filesystem::path> data_paths() const;

  // An error at the line of `key`, if the file has one.
  std::unexpected<Error> blame(const std::string& key, std::string_view message) const;

  // Completes the manifest, but for its keys, once the data is prepared.
  Result<Manifest> to_manifest(DataSpec prepared) const;
};

Result<CampaignFile> parse_campaign_file(std::string_view text, const std::filesystem::path& path);
Result<CampaignFile> read_campaign_file(const std::filesystem::path& path);

}  // namespace potluck
