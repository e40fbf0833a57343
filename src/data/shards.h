// Token shards: how text becomes them, and how they are read.
#pragma once

#include "base/hash.h"
#include "data/tokenizer.h"
#include "spec/campaign_file.h"

namespace potluck {

// Reads the campaign file's text and writes its shards. Held-out ones go to `restricted`.
Result<DataSpec> prepare_data(const CampaignFile& file, BlobSink& open, BlobSink& restricted);

Bytes encode_shard(std::span<const Token> tokens, std::uint32_t vocabulary);
std::uint64_t shard_bytes(const Shard& shard, std::uint32_t vocabulary);

// Every token that it yields is below `vocabulary`.
Result<Tokens> load_shard(BlobSource& blobs, const Shard& shard, std::uint32_t vocabulary);

}  // namespace potluck
