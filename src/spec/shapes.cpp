// What each kind of layer takes, and what it yields.
#include <algorithm>

#include "spec/builder.h"

namespace potluck {
namespace {

using Form = Shape::Form;

// One sample's value must fit in memory with room to spare.
constexpr double most_values = 1ULL << 33;

std::string say_shape(const Shape& shape) {
  const auto channels = std::to_string(shape.channels);
  if (shape.form == Form::ids) return "token ids";
  if (shape.form == Form::sequence) return "a sequence of width " + channels;
  if (shape.form == Form::row) return "a row of width " + channels;
  return "an image of " + channels + " × " + std::to_string(shape.height) + " × " + std::to_string(shape.width);
}

void require(bool holds, const std::string& problem) {
  if (!holds) throw std::invalid_argument(problem);
}

void require_form(const Shape& shape, std::initializer_list<Form> forms, const std::string& wanted) {
  const char* advice = ".";
  if (shape.form == Form::ids) advice = ". Put an embedding before it.";
  if (shape.form == Form::image) advice = ". Put `flatten` or `global_pool` before it.";
  require(std::ranges::find(forms, shape.form) != forms.end(),
          "takes " + wanted + ", not " + say_shape(shape) + advice);
}

Shape with_width(Shape shape, const LayerSpec& spec) {
  if (spec.width > 0) shape.channels = spec.width;
  return shape;
}

Shape slide(LayerSpec& spec, Shape x) {
  require_form(x, {Form::image}, "an image");
  const bool pools = spec.kind != LayerKind::convolution;
  if (spec.kernel == 0) spec.kernel = pools ? 2 : 3;
  if (spec.stride == 0) spec.stride = pools ? spec.kernel : 1;
  const auto padding = spec.padding.value_or(pools ? 0 : spec.kernel / 2);
  spec.padding = padding;
  require(!pools || padding <= spec.kernel / 2, "may be padded by at most half its kernel.");
  const auto room = x.height + 2 * std::int64_t{padding} - spec.kernel;
  require(room >= 0,
          "has a kernel of " + std::to_string(spec.kernel) + ", which is too large for " + say_shape(x) + ".");
  x.height = x.width = room / spec.stride + 1;
  return pools ? x : with_width(x, spec);
}

Shape attend(LayerSpec& spec, const std::vector<Shape>& inputs) {
  require(inputs.size() == 1 || inputs.size() == 3, "takes one input, or three: queries, keys and values.");
  for (const auto& input : inputs) require_form(input, {Form::sequence}, "sequences");
  auto out = inputs.front();
  if (inputs.size() == 1) out.channels /= 3;
  require(spec.heads > 0 && out.channels % spec.heads == 0,
          "needs `heads` that divide its width, " + std::to_string(out.channels) + ".");
  if (spec.kv_heads == 0) spec.kv_heads = spec.heads;
  require(spec.heads % spec.kv_heads == 0, "needs `kv_heads` that divide `heads`.");
  const auto head = out.channels / spec.heads;
  require(!spec.rotary || head % 2 == 0, "turns pairs of channels, so each head's width must be even.");
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    require(inputs[i].channels == head * spec.kv_heads, "needs keys and values of width " +
                                                            std::to_string(head * spec.kv_heads) + ", not " +
                                                            say_shape(inputs[i]) + ".");
  }
  return out;
}

Shape combine(const LayerSpec& spec, const std::vector<Shape>& inputs) {
  require(inputs.size() >= 2, "takes two or more `inputs`.");
  auto out = inputs.front();
  require_form(out, {Form::sequence, Form::image, Form::row}, "numbers");
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    auto other = inputs[i];
    if (spec.kind == LayerKind::concatenate) other.channels = out.channels += other.channels;
    require(other == out, "cannot join " + say_shape(inputs.front()) + " and " + say_shape(inputs[i]) + ".");
  }
  return out;
}

Shape transform(LayerSpec& spec, const Shape& x) {
  switch (spec.kind) {
    case LayerKind::embedding:
      require_form(x, {Form::ids}, "token ids");
      require(spec.width > 0, "needs a `width`.");
      return {.form = Form::sequence, .channels = spec.width, .height = x.height};
    case LayerKind::positions:
    case LayerKind::segments:
    case LayerKind::lstm:
    case LayerKind::scored:
      require_form(x, {Form::sequence}, "a sequence");
      return with_width(x, spec);
    case LayerKind::linear:
    case LayerKind::layer_norm:
    case LayerKind::rms_norm:
    case LayerKind::unit_length:
      require_form(x, {Form::sequence, Form::row}, "a row or a sequence");
      return with_width(x, spec);
    case LayerKind::batch_norm:
      // Over a sequence, its statistics would show each token the later ones.
      require_form(x, {Form::image, Form::row}, "an image or a row");
      return x;
    case LayerKind::convolution:
    case LayerKind::max_pool:
    case LayerKind::average_pool:
      return slide(spec, x);
    case LayerKind::global_pool:
    case LayerKind::flatten:
      require_form(x, {Form::image}, "an image");
      return {.channels = x.channels * (spec.kind == LayerKind::flatten ? x.places() : 1)};
    case LayerKind::first_token:
      require_form(x, {Form::sequence}, "a sequence");
      return {.channels = x.channels};
    default:
      require_form(x, {Form::sequence, Form::image, Form::row}, "numbers");
      return x;
  }
}

}  // namespace

Shape infer_shape(LayerSpec& spec, const std::vector<Shape>& inputs) {
  Shape out;
  if (spec.kind == LayerKind::attention) {
    out = attend(spec, inputs);
  } else if (spec.kind == LayerKind::add || spec.kind == LayerKind::multiply || spec.kind == LayerKind::concatenate) {
    out = combine(spec, inputs);
  } else {
    require(inputs.size() == 1, "takes one input.");
    out = transform(spec, inputs.front());
  }
  require(static_cast<double>(out.channels) * static_cast<double>(out.places()) <= most_values,
          "yields more numbers for one sample than the limit of 8,589,934,592. Make it narrower.");
  return out;
}

}  // namespace potluck
