// Turning the owner's files into shards.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "base/hash.h"
#include "spec/campaign_file.h"
#include "tokenizer/tokenizer.h"

namespace potluck {

// How a model that exists already reads its inputs.
struct Reading {
  Encoding encoding;  // its `tokenizer` may be absent, as the next field stands for it
  std::optional<Tokenizer> tokenizer;
};

struct PrepareOptions {
  std::filesystem::path cache;  // work is kept under this folder, so a later call resumes or reuses it
  std::stop_token stop;
  std::function<void(std::string_view stage, double share)> progress;  // from 0 to 1 in each stage; may be empty
};

struct Prepared {
  DataSpec spec;
  std::unique_ptr<BlobSource> blobs;  // all that `spec` names, kept on the disk for as long as this lives
};

// `base` is for a campaign with `from`. The result depends on the files' content and the keys, and on nothing else.
Result<Prepared> prepare_data(const CampaignFile& file, const Reading* base, const PrepareOptions& options);

Result<Tokenizer> load_tokenizer(BlobSource& blobs, const TokenizerSpec& spec);

}  // namespace potluck
