// The three stages of preparing data, which each kind does in its own way, and what they share.
#pragma once

#include "data/pile.h"
#include "data/prepare.h"
#include "data/spool.h"

namespace potluck {

using Report = std::function<Result<>(double share)>;

// The files under `train`, or those under `test`.
struct Source {
  std::string key;  // "data.train" or "data.test"
  std::vector<std::string> names;
  std::vector<fs::path> paths;
};

struct Preparation {
  const CampaignFile& file;
  const Reading* base;
  const PrepareOptions& options;
  Source train;
  Source test;
  std::optional<Tokenizer> given;  // the base model's tokenizer, or the one that the file names
  fs::path folder;                 // for work

  // Shows a stage's progress, and fails once the work is to stop.
  Report reporter(std::string_view stage) const;

  // An error in the owner's files gains the line of the key that names them.
  template <class T>
  Result<T> blamed(const Source& source, Result<T> result) const {
    if (result || result.error().cause == Cause::cancelled || result.error().cause == Cause::disk) return result;
    return file.blame(source.key, result.error().message);
  }

  // The share of `train` to hold out, which is none if there are test files.
  double holdout() const { return test.names.empty() ? file.data.holdout : 0; }

  // Fills `spec.train` and `spec.visit`, with shards to suit the recipe's units. With `whole` there is one shard.
  Result<> deal_training(Pile& pile, bool whole, BlobSink& sink, DataSpec& spec) const;

  // The same for images, rows and conversations, and `spec.holdout` too. Refuses a side that is left empty.
  Result<> deal_both(Pile& training, Pile& held_out, BlobSink& sink, DataSpec& spec) const;
};

// What the last stage reads and makes.
struct Cutting {
  Spool& train;
  Spool& test;  // empty without test files
  BlobSink& sink;
  DataSpec spec;  // it starts with the encoding
  std::vector<std::string> warnings;
};

struct Stages {
  // Reads the files to learn how to encode them.
  Result<Reading> (*survey)(const Preparation& job);

  // Adds to the spool the items that it lacks. This is the slow stage, and it depends on no key of the recipe.
  Result<> (*encode)(const Preparation& job, const Reading& reading, const Source& source, Spool& spool);

  // Holds some out, and writes the shards.
  Result<> (*cut)(const Preparation& job, Cutting& cutting);
};

Result<Reading> survey_text(const Preparation& job);

extern const Stages text_stages;
extern const Stages record_stages;

// Refuses a key of [data] that has no effect on this model's input, and a task that the input does not suit.
Result<> check_data_keys(const CampaignFile& file);

// Nothing if the tokenizer is to be made from the text.
Result<std::optional<Tokenizer>> given_tokenizer(const CampaignFile& file, const Reading* base);

}  // namespace potluck
