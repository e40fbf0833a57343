// A shuffle whose order is the same with any standard library, as std::shuffle's is not.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "base/random.h"

namespace potluck {

// Fisher and Yates: place i swaps with i + below(size − i).
template <class T>
void shuffle(std::vector<T>& items, Random random) {
  for (std::size_t i = 0; i + 1 < items.size(); ++i) std::swap(items[i], items[i + random.below(items.size() - i)]);
}

}  // namespace potluck
