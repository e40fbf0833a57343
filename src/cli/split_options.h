// Options of the commands that call hosts.
#pragma once

#include "cli/shared_options.h"

namespace potluck {

struct SplitCaller;

struct SplitOptions {
  std::string adapter;
  bool eight_bits = false;
  double patience = 120;
  InviteOption invite;

  void add_to(std::vector<Option>& options);
  Result<std::shared_ptr<SplitCaller>> open(const LinkOptions& link, const std::stop_token& stop) const;
};

}  // namespace potluck
