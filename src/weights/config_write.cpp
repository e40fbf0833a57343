#include "base/json.h"
#include "weights/config.h"
#include "weights/layout.h"

namespace potluck {
namespace {

std::string_view activation_name(Activation activation) {
  return activation == Activation::gelu_tanh ? "gelu_new" : name_of(activation);
}

Json gpt2_keys(const ModelConfig& config) {
  const auto& model = config.model;
  return {{"architectures", {"GPT2LMHeadModel"}},
          {"n_layer", model.layers},
          {"n_head", model.heads},
          {"n_embd", model.width},
          {"n_inner", model.hidden},
          {"n_positions", model.positions},
          {"activation_function", activation_name(model.activation)},
          {"layer_norm_epsilon", model.epsilon},
          {"attn_pdrop", 0.0},
          {"embd_pdrop", model.dropout},
          {"resid_pdrop", model.dropout}};
}

// transformers 5 reads this older spelling too, and other programs read no other.
Json rope_scaling(const Rope& rope) {
  if (rope.factor == 1) return nullptr;
  return {{"rope_type", "llama3"},
          {"factor", rope.factor},
          {"low_freq_factor", rope.low},
          {"high_freq_factor", rope.high},
          {"original_max_position_embeddings", rope.context}};
}

Json llama_keys(const ModelConfig& config) {
  const auto& model = config.model;
  return {{"architectures", {"LlamaForCausalLM"}},
          {"num_hidden_layers", model.layers},
          {"num_attention_heads", model.heads},
          {"num_key_value_heads", model.kv_heads},
          {"head_dim", model.head_width},
          {"hidden_size", model.width},
          {"intermediate_size", model.hidden},
          {"max_position_embeddings", model.positions},
          {"hidden_act", activation_name(model.activation)},
          {"rms_norm_eps", model.epsilon},
          {"attention_bias", model.bias},
          {"mlp_bias", model.bias},
          {"rope_theta", model.rope.theta},
          {"rope_scaling", rope_scaling(model.rope)}};
}

Json albert_keys(const ModelConfig& config) {
  const auto& model = config.model;
  return {{"architectures", {"AlbertForPreTraining"}},
          {"num_hidden_layers", model.layers},
          {"num_attention_heads", model.heads},
          {"hidden_size", model.width},
          {"intermediate_size", model.hidden},
          {"embedding_size", model.embedding},
          {"max_position_embeddings", model.positions},
          {"hidden_act", activation_name(model.activation)},
          {"layer_norm_eps", model.epsilon},
          {"hidden_dropout_prob", model.dropout},
          {"classifier_dropout_prob", model.dropout}};
}

Json resnet_keys(const ModelConfig& config) {
  const auto& model = config.model;
  Json keys{{"architectures", {model.task == Task::swav ? "ResNetModel" : "ResNetForImageClassification"}},
            {"num_channels", model.channels},
            {"embedding_size", model.width},
            {"hidden_sizes", model.widths},
            {"depths", model.blocks},
            {"layer_type", model.bottleneck ? "bottleneck" : "basic"},
            {"hidden_act", activation_name(model.activation)}};
  for (std::size_t i = 0; i < config.classes.size(); ++i) {
    keys["id2label"][std::to_string(i)] = config.classes[i];
    keys["label2id"][config.classes[i]] = i;
  }
  return keys;
}

constexpr std::array writers{gpt2_keys, llama_keys, albert_keys, resnet_keys};

// An absent key would take the default of a published tokenizer, so one that has no token is null.
Json mark_keys(const TextMarks& marks) {
  Json ends = marks.ends;
  if (marks.ends.size() < 2) ends = marks.ends.empty() ? Json() : Json(marks.ends.front());
  return {{"bos_token_id", json_of(marks.begin)}, {"eos_token_id", ends}, {"pad_token_id", json_of(marks.pad)}};
}

}  // namespace

std::string config_text(const ModelConfig& config, const TextMarks& marks) {
  const auto& model = config.model;
  Json keys{{"model_type", "potluck"}};
  if (in_transformers(model)) {
    keys = writers.at(std::to_underlying(model.family))(config);
    keys.update({{"model_type", name_of(model.family)}, {"dtype", "float32"}});
    if (model.input == Input::text) {
      keys.update({{"vocab_size", model.vocabulary}, {"tie_word_embeddings", model.tied}});
      keys.update(mark_keys(marks));
    }
  }
  return print_json(keys, 2) + "\n";
}

std::string generation_config_text(const TextMarks& marks) { return print_json(mark_keys(marks), 2) + "\n"; }

}  // namespace potluck
