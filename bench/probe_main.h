// The `main` of a program that a benchmark drives.
#pragma once

#include <iostream>
#include <span>
#include <vector>

#include "base/error.h"

namespace potluck {

inline int run_probe(int count, char** words, Result<> (*probe)(std::span<const std::string>)) try {
  const auto outcome = probe(std::vector<std::string>(words + 1, words + count));
  if (!outcome) std::cerr << outcome.error().message << '\n';
  return outcome ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

}  // namespace potluck
