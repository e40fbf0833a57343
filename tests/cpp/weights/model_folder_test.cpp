#include <cmath>

#include "exported.h"
#include "weights/tensor_files.h"

namespace potluck::model_folder_test {
namespace {

constexpr std::string_view lfs_pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";

class Folder : public testing::Test {
 protected:
  const fs::path& path() const { return scratch.path(); }
  std::string refusal() const { return error_of(ModelFolder::open(path())); }

  // Replaces model.safetensors with the tensors that `change` keeps, under the names that it gives them.
  void rewrite(const fs::path& name, const std::function<bool(LazyTensor&)>& change) const {
    const auto file = must(SafetensorsFile::open(path() / "model.safetensors"));
    std::vector<LazyTensor> tensors;
    for (const auto& [stored, listing] : file.tensors()) {
      std::vector<float> values(count_values(listing.shape));
      must(file.read(stored, listing.shape, values));
      LazyTensor tensor{stored, listing.shape, [values] { return values; }};
      if (change(tensor)) tensors.push_back(tensor);
    }
    must(write_safetensors(path() / name, tensors));
  }

  Scratch scratch;
};

TEST_F(Folder, EveryFamilyComesBackAsItWasWritten) {
  std::vector<ModelSpec> models;
  for (const auto family : {Family::gpt2, Family::llama, Family::albert, Family::resnet, Family::mlp, Family::graph}) {
    models.push_back(small_model(family));
  }
  models.back().graph = {
      {.kind = LayerKind::embedding, .width = 4}, {.kind = LayerKind::lstm}, {.kind = LayerKind::linear}};
  models.push_back(small_model(Family::gpt2));
  std::tie(models.back().bias, models.back().tied, models.back().width) =
      std::tuple(true, false, 264);  // read in two bands
  models.back().layers = 1;
  models.push_back(small_model(Family::resnet));
  std::tie(models.back().task, models.back().outputs, models.back().image) = std::tuple(Task::swav, 0, 400);
  models.push_back(small_model(Family::resnet));  // which transformers cannot run
  std::tie(models.back().bottleneck, models.back().activation) = std::pair(true, Activation::silu);
  for (std::uint8_t seed = 0; const auto& model : models) {
    const Trained trained(model, ++seed);
    must(trained.write(path()));
    const auto opened = must(ModelFolder::open(path()));
    const auto facts = [](const ModelSpec& m, const Encoding& e) {
      return std::tuple(m.family, m.task, m.activation, m.context, m.image, e.kind, e.classes, e.columns.size(),
                        e.image.value_or(ImageSpec()).crop);
    };
    EXPECT_EQ(facts(opened.graph.model, opened.reading.encoding), facts(model, encoding_for(model)));
    EXPECT_TRUE(weights_in(path()) == trained.weights) << int{seed};
  }
}

TEST_F(Folder, AnEditOfTheConfigCounts) {
  must(Trained(small_model(Family::llama)).write(path()));
  edit(path() / "config.json", R"("rope_scaling": null)",
       R"("rope_parameters": {"rope_type": "llama3", "rope_theta": 500, "factor": 8, "low_freq_factor": 2,
          "high_freq_factor": 3})");
  const auto rope = must(ModelFolder::open(path())).graph.model.rope;
  EXPECT_EQ(std::tuple(rope.theta, rope.factor, rope.low, rope.high, rope.context), std::tuple(500, 8, 2, 3, 8));

  must(Trained(small_model(Family::resnet), 2).write(path()));
  edit(path() / "config.json", R"("1": "bee")", R"("1": "hornet")");
  edit(path() / "preprocessor_config.json", "20", "32");
  const auto opened = must(ModelFolder::open(path()));
  EXPECT_EQ(opened.reading.encoding.classes[1], "hornet");
  EXPECT_EQ(opened.graph.model.image, 32);
}

TEST_F(Folder, AConfigThatPotluckCannotHonourIsRefusedByName) {
  must(Trained(small_model(Family::gpt2)).write(path()));
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("mistral")", R"(model_type is "mistral")"},
      {R"("gpt2", "scale_attn_by_inverse_layer_idx": true)", "scale_attn_by_inverse_layer_idx is true"},
      {R"("gpt2", "activation_function": "quick_gelu")", "quick_gelu"},
      {R"("gpt2", "n_head": 0)", "n_head is 0"},
      {R"("gpt2", "n_embd": "wide")", "n_embd is \"wide\""},
      {R"("gpt2", "n_layer": 4000000000)", "`layers` would be 4000000000"},
      {R"("gpt2", "n_layer": 256, "n_embd": 32768, "n_head": 2)", "more parameters than the limit"},
      {R"("gpt2")", "transformer.wte.weight is [256, 8], where the model's config needs [50257, 768]"},
      {R"("llama", "quantization_config": {"bits": 4})", "quantised"},
      {R"("llama", "rope_scaling": {"type": "yarn"})", R"(rope_scaling.type is "yarn")"},
      {R"("llama", "rope_parameters": {"rope_type": "llama3"})", "rope_parameters.factor is absent"},
      {R"("llama", "attention_bias": true)", "mlp_bias"},
      {R"("albert", "num_hidden_groups": 2)", "num_hidden_groups is 2"},
      {R"("resnet", "downsample_in_first_stage": true)", "downsample_in_first_stage"},
      {R"("resnet", "id2label": {"0": "a", "2": "b"})", "no gap"},
      {R"("resnet", "num_labels": 4000000000)", "the limit is 100000 classes"},
  };
  for (const auto& [keys, words] : cases) {
    scratch.write("config.json", R"({"model_type": )" + keys + "}");
    EXPECT_THAT(refusal(), HasSubstr(words));
  }
}

TEST_F(Folder, WhatStandsInForAModelsFilesIsNamed) {
  for (const char* name : {"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}) {
    must(Trained(small_model(Family::gpt2)).write(path()));
    scratch.write(name, lfs_pointer);
    EXPECT_THAT(refusal(), HasSubstr(std::string(name) + " is a Git LFS pointer"));
  }
  fs::remove(path() / "model.safetensors");
  EXPECT_THAT(refusal(), HasSubstr("has no model.safetensors"));
  const auto pickle = scratch.write("pytorch_model.bin", "PK");
  EXPECT_THAT(refusal(), HasSubstr("pytorch_model.bin holds pickled weights"));
  EXPECT_THAT(error_of(ModelFolder::open(pickle)), HasSubstr("pickled weights"));
  scratch.write("adapter_config.json", "{}");
  EXPECT_THAT(refusal(), HasSubstr("holds a PEFT adapter"));
}

TEST_F(Folder, ATokenizerMayHaveFewerTokensOnlyByPadding) {
  for (const auto& [rows, fits] :
       {std::pair(255, false), {256, true}, {259, true}, {320, true}, {321, false}, {512, false}}) {
    auto model = small_model(Family::gpt2);
    model.vocabulary = rows;
    must(Trained(model).write(path()));
    EXPECT_THAT(refusal(), HasSubstr(fits ? "(no error)" : "the tokenizer does not match the model")) << rows;
  }
}

TEST_F(Folder, ShardsWithoutThePrefixReadAsTheWholeDoes) {
  const Trained trained(small_model(Family::gpt2));
  must(trained.write(path()));
  for (const bool first : {true, false}) {
    rewrite(first ? "a.safetensors" : "b.safetensors", [&](LazyTensor& tensor) {
      tensor.name.erase(0, tensor.name.find('.') + 1);
      return tensor.name.starts_with("h.0") == first;
    });
  }
  fs::rename(path() / "model.safetensors", path() / "whole.safetensors");
  const auto list = [&](std::string_view second) {
    scratch.write("model.safetensors.index.json",
                  format_text(R"({{"weight_map": {{"x": "b.safetensors", "y": "{}"}}}})", second));
    return refusal();
  };
  EXPECT_THAT(list("../a.safetensors"), HasSubstr("in the same folder"));
  EXPECT_THAT(list("c.safetensors"), HasSubstr("c.safetensors, which is not there"));
  EXPECT_THAT(list("b.safetensors"), HasSubstr("lacks the tensor transformer.h.0."));
  fs::copy(path() / "b.safetensors", path() / "c.safetensors");
  EXPECT_THAT(list("c.safetensors"), HasSubstr("have the tensor"));
  list("a.safetensors");
  EXPECT_EQ(weights_in(path()), trained.weights);
}

TEST_F(Folder, WeightsThatAreQuantisedOrNotFiniteAreRefused) {
  Trained trained(small_model(Family::llama));
  trained.weights.back() = NAN;
  must(trained.write(path()));
  EXPECT_THAT(error_of(must(ModelFolder::open(path())).read_weights(trained.weights)), HasSubstr("not finite"));
  auto bytes = std::string(text_of(must(read_file(path() / "model.safetensors", limits::MiB))));
  scratch.write("model.safetensors", bytes.replace(bytes.find("F32"), 3, "I32"));
  EXPECT_THAT(refusal(), HasSubstr("is I32, so the model is quantised"));
}

TEST_F(Folder, FilesThatHaveMoreThanTheNotesSayAreBelieved) {
  auto model = small_model(Family::gpt2);
  must(Trained(model).write(path() / "plain"));
  std::tie(model.bias, model.tied) = std::pair(true, false);
  const Trained tuned(model);
  must(tuned.write(path() / "tuned"));
  fs::rename(path() / "tuned/model.safetensors", path() / "plain/model.safetensors");
  EXPECT_EQ(weights_in(path() / "plain"), tuned.weights);
}

TEST_F(Folder, OtherClassesNeedANewHead) {
  const Trained base(small_model(Family::resnet));
  must(base.write(path()));
  const auto opened = must(ModelFolder::open(path()));
  auto model = opened.graph.model;
  model.outputs = 5;
  EXPECT_THAT(error_of(opened.check_base_of(build_graph(model))),
              HasSubstr("3 classes, and the data has 5. Set `new_head"));
  model.new_head = true;
  model.freeze = {"stages.0"};
  Trained next(model, 2);
  const auto head = next.values("classifier.1.weight");
  must(opened.read_base_of(next.campaign.graph, next.weights));
  for (const auto& parameter : next.campaign.graph.parameters) {
    if (parameter.part == TensorPart::head) continue;
    EXPECT_EQ(next.values(parameter.name), base.values(parameter.name));
  }
  EXPECT_EQ(next.values("classifier.1.weight"), head);
  EXPECT_THAT(error_of(opened.check_base_of(build_graph(small_model(Family::mlp)))), HasSubstr("family `resnet`"));
}

TEST_F(Folder, AModelWithoutAHeadIsOnlyABase) {
  must(Trained(small_model(Family::albert)).write(path()));
  rewrite("model.safetensors", [](const LazyTensor& tensor) { return !tensor.name.starts_with("sop_classifier"); });
  EXPECT_EQ(weights_in(path()).size(), build_graph(small_model(Family::albert)).size());
  rewrite("model.safetensors", [](const LazyTensor& tensor) { return tensor.name.starts_with("albert"); });
  const auto opened = must(ModelFolder::open(path()));
  std::vector<float> weights(opened.graph.size());
  EXPECT_THAT(error_of(opened.read_weights(weights)), HasSubstr("has no output layer"));
  must(opened.read_base_of(opened.graph, weights));
  auto model = opened.graph.model;
  model.lora.rank = 2;
  EXPECT_THAT(error_of(opened.check_base_of(build_graph(model))), HasSubstr("would stay random"));
}

TEST_F(Folder, AVolunteerReadsOnlyWhatIsFrozenFromFilesNamedByHash) {
  auto model = small_model(Family::gpt2);
  const Trained base(model);
  must(base.write(path()));
  const std::array files{path() / "0123abcd"};
  fs::rename(path() / "model.safetensors", files[0]);
  model.freeze = {"h.0", "wte"};
  const Trained before(model, 2);
  auto after = before;
  must(read_frozen(after.campaign.graph, files, after.weights));
  for (const auto& parameter : after.campaign.graph.parameters) {
    EXPECT_EQ(after.values(parameter.name),
              (parameter.kind == TensorKind::frozen ? base : before).values(parameter.name));
  }
  EXPECT_THAT(error_of(read_frozen(after.campaign.graph, {}, after.weights)), HasSubstr("lack the tensor"));
}

}  // namespace
}  // namespace potluck::model_folder_test
