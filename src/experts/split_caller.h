// All that a caller of hosts has: its peer links, the model's ends, and the pipeline between them.
#pragma once

#include "experts/pipeline.h"
#include "experts/split_campaign.h"
#include "tokenizer/tokenizer.h"

namespace potluck {

struct SplitCaller {
  std::unique_ptr<SplitCampaign> place;
  Entry served;
  std::unique_ptr<const Tokenizer> tokenizer;
  std::unique_ptr<KnownHosts> hosts;
  std::unique_ptr<Pipeline> pipeline;

  static Result<std::shared_ptr<SplitCaller>> open(const Link& link, const PipelineOptions& options,
                                                   const std::stop_token& stop);
  SplitCaller() = default;
  SplitCaller(SplitCaller&&) = delete;
  ~SplitCaller();

  const Split& split() const { return place->split; }
  Result<EngineProcess> load_ends(const EngineOptions& options, const std::stop_token& stop) const;
  // The published model, if the hosts serve exactly that.
  std::optional<BaseSpec> base() const;
};

}  // namespace potluck
