#include "protocol/unit.h"

#include "base/random.h"

namespace potluck {

Unit unit_for(const Recipe& recipe, EntryIndex base, RoundIndex round, std::uint32_t slot) {
  // 53 bits, which every reader of JSON keeps whole.
  const auto seed = Random(recipe.seed, Stream::unit_seeds, slot).at(round.value) >> 11;
  return {.base = base, .round = round, .slot = slot, .seed = seed, .steps = recipe.local_steps, .batch = recipe.batch};
}

}  // namespace potluck
