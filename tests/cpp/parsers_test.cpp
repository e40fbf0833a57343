// The fuzz targets, on their seeds and on mutants that are the same in every run.
#include <gtest/gtest.h>

#include "../fuzz/parser.h"

namespace potluck::parsers_test {
namespace {

using namespace fuzz;

constexpr int mutants_of_each_parser = 400;
constexpr int most_edits = 3;

class Parsers : public testing::TestWithParam<const Parser*> {};

TEST_P(Parsers, SeedsAreAccepted) {
  const auto seeds = GetParam()->seeds();
  EXPECT_FALSE(seeds.empty());
  for (const auto& seed : seeds) {
    const auto outcome = GetParam()->read(seed);
    EXPECT_TRUE(outcome) << outcome.error().message << "\nin " << testing::PrintToString(text_of(seed));
  }
}

TEST_P(Parsers, MutantsAreRefusedWithAMessageOrHaveEveryProperty) {
  const auto seeds = GetParam()->seeds();
  Random random(1, Stream::faults);
  int accepted = 0;
  for (int turn = 0; turn < mutants_of_each_parser; ++turn) {
    const auto& seed = seeds.at(turn % seeds.size());
    auto mutant = seed;
    for (auto edits = 1 + random.below(most_edits); edits > 0; --edits) mutant = mutant_of(mutant, random);
    while (mutant == seed) mutant = mutant_of(mutant, random);
    ASSERT_NO_THROW(accepted += accepts(*GetParam(), mutant) ? 1 : 0) << testing::PrintToString(text_of(mutant));
  }
  EXPECT_GE(accepted, mutants_of_each_parser / 50);
  EXPECT_GE(mutants_of_each_parser - accepted, mutants_of_each_parser / 50);
}

INSTANTIATE_TEST_SUITE_P(Each, Parsers, testing::ValuesIn(parsers().begin(), parsers().end()),
                         [](const auto& each) { return std::string(each.param->name); });

}  // namespace
}  // namespace potluck::parsers_test
