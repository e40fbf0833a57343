// libpng and libjpeg report an error by calling a function that must not return.
#pragma once

#include <csetjmp>
#include <string>

namespace potluck {

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): an exception may not pass through C.
class Escape {
 public:
  // False if `leave` was called meanwhile. No destructor runs then, so `calls` has no variable that needs one.
  template <class Calls>
  bool attempt(const Calls& calls) {
    if (setjmp(place_) != 0) return false;
    calls();
    return true;
  }

  [[noreturn]] void leave() { std::longjmp(place_, 1); }

  std::string reason;

 private:
  std::jmp_buf place_{};
};
// NOLINTEND(modernize-avoid-setjmp-longjmp)

}  // namespace potluck
