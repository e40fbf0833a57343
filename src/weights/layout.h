// How a graph's parameters lie in the files that transformers reads.
#pragma once

#include "spec/graph.h"
#include "weights/safetensors.h"

namespace potluck {

// Whether transformers has a class that computes what the model does.
bool in_transformers(const ModelSpec& model);

// No class of transformers has SwAV's head, so a ResNet keeps it in a file of its own.
inline constexpr const char* swav_head_file = "swav.safetensors";

// What the names of a family's body start with, unless it was saved without a head.
std::string_view body_prefix(Family family);

// Of a text family's two matrices that may be tied.
std::string embedding_name(Family family);
std::string output_name(Family family);

// transformers keeps GPT-2's hidden matrices as (inputs, outputs).
bool stored_transposed(Family family, const Parameter& parameter);
Sides stored_shape(Family family, const Parameter& parameter);

// The names that a file may have for a parameter, the best first.
std::vector<std::string> stored_names(const ModelSpec& model, const std::string& name);

// Whether a tensor holds masks, counts or tables that follow from the config, and so nothing learnt.
bool is_buffer(std::string_view name);

// Whether only ALBERT's sentence order needs the parameter. Most published files lack these.
bool is_for_order(Family family, const Parameter& parameter);

// Writes `rows`, each of `columns` values, as the columns of `into` from `first` on.
void transpose_rows(std::span<const float> rows, std::size_t columns, std::size_t first, std::span<float> into);

}  // namespace potluck
