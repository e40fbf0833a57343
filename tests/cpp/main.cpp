#include <gtest/gtest.h>

#include <cstdlib>

int main(int count, char** arguments) {
  // Property tests are seeded, unless whoever runs them asks for other cases.
  setenv("RC_PARAMS", "seed=1 max_success=300", 0);
  testing::InitGoogleTest(&count, arguments);
  return RUN_ALL_TESTS();
}
