// A model's folder as the base of a campaign.
#include <set>

#include "base/log.h"
#include "base/wording.h"
#include "weights/layout.h"
#include "weights/model_folder.h"
#include "weights/tensor_files.h"

namespace potluck {
namespace {

// Null for a parameter that the campaign draws for itself.
const StoredTensor* source_of(const ModelFolder& base, const Graph& campaign, const Parameter& parameter) {
  if (parameter.part == TensorPart::adapter) return nullptr;
  if (parameter.part == TensorPart::head && campaign.model.new_head) return nullptr;
  return base.tensors->find(base.graph.model, parameter.name);
}

Result<> check_base_for(const ModelFolder& base, const Graph& campaign, const Parameter& parameter) {
  const auto& ours = campaign.model;
  const auto& theirs = base.graph.model;
  const auto& name = base.origin.name;
  const bool head = parameter.part == TensorPart::head;
  const auto* const stored = source_of(base, campaign, parameter);
  if (stored == nullptr) {
    if (parameter.part == TensorPart::body) {
      return fail(Cause::input, "{} has no tensor {}. Remove the keys that change its sizes.", name, parameter.name);
    }
    if (parameter.kind != TensorKind::frozen || is_for_order(ours.family, parameter)) return {};
    return fail(Cause::input, "{} has no {}, which would stay random, as it is frozen. Set `new_head = true`.", name,
                parameter.name);
  }
  const auto wanted = stored_shape(ours.family, parameter);
  if (stored->listing->shape == wanted) return stored->check(ours.family, parameter);
  if (head && ours.task == Task::classify && theirs.task == Task::classify) {
    return fail(Cause::input, "{} has {} classes, and the data has {}. Set `new_head = true` under [model].", name,
                theirs.outputs, ours.outputs);
  }
  return fail(Cause::input, "{} has {} as {}, and this campaign needs {}. {}", name, parameter.name,
              stored->listing->shape, wanted,
              head ? "Set `new_head = true` under [model]." : "Keep the base model's sizes, tokenizer and columns.");
}

}  // namespace

Result<> ModelFolder::check_base_of(const Graph& campaign) const {
  if (campaign.model.family != graph.model.family) {
    return fail(Cause::input, "{} is of the family `{}`, not `{}`. Remove `family`, or name another model in `from`.",
                origin.name, name_of(graph.model.family), name_of(campaign.model.family));
  }
  std::set<std::string_view> kept;
  for (const auto& parameter : campaign.parameters) {
    TRY(check_base_for(*this, campaign, parameter));
    kept.insert(parameter.name);
  }
  for (const auto& parameter : graph.parameters) {
    if (parameter.part == TensorPart::head || kept.contains(parameter.name)) continue;
    return fail(Cause::input, "this campaign has no place for {} of {}. Remove the keys that change its sizes.",
                parameter.name, origin.name);
  }
  return {};
}

Result<> ModelFolder::read_base_of(const Graph& campaign, std::span<float> weights) const {
  TRY(check_base_of(campaign));
  std::vector<std::string_view> fresh;
  for (const auto& parameter : campaign.parameters) {
    if (const auto* const stored = source_of(*this, campaign, parameter)) {
      TRY(stored->read(campaign.model.family, parameter, weights));
    } else if (parameter.part == TensorPart::head && !campaign.model.new_head) {
      fresh.push_back(parameter.name);
    }
  }
  if (fresh.empty()) return {};
  log_info(format_text("{} lacks {} of the head, such as {}; the campaign draws its own", origin.name,
                       say_count(fresh.size(), "tensor"), fresh.front()));
  return {};
}

}  // namespace potluck
