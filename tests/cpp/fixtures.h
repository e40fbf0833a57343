// Small campaigns and assertions that the tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/keys.h"
#include "base/random.h"
#include "spec/manifest.h"

namespace potluck {

using testing::HasSubstr;

// The value, or a failure of the test with the error's words.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return take_value(std::move(result));
}

template <class T>
T must(std::optional<T> value) {
  if (!value) throw std::runtime_error("a value is missing");
  return *std::move(value);
}

template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "(no error)" : result.error().message;
}

inline SecretKey test_key(std::uint8_t number) { return SecretKey(KeySeed{{number}}); }
inline SecretKey owner_key() { return test_key(1); }
inline SecretKey hub_key() { return test_key(2); }

// 848 parameters. A step has about a twenty-second of the weights' bytes.
inline Manifest tiny_manifest(std::uint64_t rounds, std::uint32_t units_per_round) {
  return {.name = "tiny",
          .owner = owner_key().public_key<OwnerKey>(),
          .hub = hub_key().public_key<HubKey>(),
          .model = {.layers = 1, .heads = 1, .width = 8, .context = 4},
          .data = {.tokenizer = {.alphabet = "abc"}, .train = {{.tokens = 100}}},
          .training = {.units_per_round = units_per_round},
          .goal = {.rounds = rounds},
          .policy = {.checkpoint_every = 3, .keep_checkpoints = 2, .evaluate_every = 0}};
}

inline std::vector<float> random_values(std::size_t count, std::uint64_t seed) {
  Random random(seed, Stream::faults);
  std::vector<float> values(count);
  for (auto& value : values) value = static_cast<float>(random.fraction() + random.fraction() - 1);
  return values;
}

}  // namespace potluck
