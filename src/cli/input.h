// What people type.
#pragma once

#include <optional>
#include <stop_token>

#include "base/error.h"

namespace potluck {

class LineInput {
 public:
  // The next line of standard input, without its end, or nothing after the last. A stop ends the wait.
  Result<std::optional<std::string>> next(const std::stop_token& stop);

 private:
  std::string read_;
};

}  // namespace potluck
