// Lets visitors try a released model: one at a time, in an engine of its own, at a low priority.
#pragma once

#include "server/campaign_folder.h"
#include "server/site/work_queue.h"
#include "unit/showcase.h"

namespace potluck {

class Trials {
 public:
  // `scratch` is a folder for the pictures and rows that visitors send.
  Trials(fs::path scratch, Device device);

  // On the queue's thread. `input` is a text, a PNG or JPEG, or rows of CSV, as the model's input is.
  Result<std::vector<Guess>> run(const std::shared_ptr<const CampaignFolder>& folder, const Release& release,
                                 ByteView input, const std::stop_token& stop);

  // On the server's thread. The engine goes when nobody has used it for a while.
  WorkQueue& use_queue(Time now);
  void advance(Time now);

 private:
  struct Loaded {
    std::shared_ptr<const CampaignFolder> folder;
    BlobHash weights;
    std::optional<Tokenizer> tokenizer;
    EngineProcess engine;
  };

  Result<Loaded*> load(const std::shared_ptr<const CampaignFolder>& folder, const Release& release);
  Result<std::vector<Guess>> label(const Oracle& oracle, ByteView input) const;

  fs::path scratch_;
  Device device_;
  std::unique_ptr<Loaded> loaded_;
  std::optional<Time> used_;
  WorkQueue queue_{4};
};

}  // namespace potluck
