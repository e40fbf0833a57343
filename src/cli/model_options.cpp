#include "cli/model_options.h"

#include "client/base_model.h"
#include "unit/outside_engine.h"

namespace potluck {

void ModelOptions::add_to(std::vector<Option>& options) {
  options.push_back({.name = "DIR",
                     .into = &name,
                     .help = "A model folder, a Hugging Face name or a campaign's link",
                     .required = true});
  machine.add_to(options);
  proxy.add_to(options);
}

Result<ModelFolder> ModelOptions::open(std::initializer_list<Task> tasks, std::string_view verb,
                                       const std::stop_token& stop) const {
  auto folder = TRY(open_model(name, stop, TRY(proxy.chosen())));
  const auto& model = folder.graph.model;
  if (model.family == Family::own) return fail(Cause::input, "{}", only_its_script);
  if (model.input == Input::text) TRY(tokenizer_in(folder));
  if (std::ranges::contains(tasks, model.task)) return folder;
  const char* other = model.task == Task::next_token ? "generate" : "eval";
  return fail(Cause::input, "{} was trained for the task `{}`, so it cannot {}. Try `potluck {}`.", name,
              name_of(model.task), verb,
              model.task == Task::classify || model.task == Task::regress ? "predict" : other);
}

Result<EngineProcess> ModelOptions::engine_for(const ModelFolder& folder) const {
  TRY(check_memory(sizeof(float) * folder.graph.size()));
  auto engine = TRY(EngineProcess::create(folder.graph, machine.engine_options()));
  TRY(folder.read_weights(engine.weights()));
  return engine;
}

Result<Tokenizer> tokenizer_in(const ModelFolder& folder) {
  const auto& tokenizer = folder.reading.tokenizer;
  if (!tokenizer) return fail(Cause::input, "{} has no tokenizer.", folder.origin.name);
  return *tokenizer;
}

}  // namespace potluck
