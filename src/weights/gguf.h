// A GPT-2 or a Llama as llama.cpp loads it.
#pragma once

#include "weights/config.h"
#include "weights/gguf_file.h"
#include "weights/model_folder.h"

namespace potluck {

Result<> check_gguf(const ModelSpec& model);

// The weights must outlive it.
struct GgufModel {
  GgufKeys keys;
  std::vector<LazyTensor> tensors;
};

// Refuses a tokenizer that llama.cpp would run differently.
Result<GgufModel> to_gguf(const Snapshot& snapshot, const TextMarks& marks);

}  // namespace potluck
