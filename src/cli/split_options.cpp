#include "cli/split_options.h"

#include "client/held_keys.h"
#include "experts/split_caller.h"

namespace potluck {
void SplitOptions::add_to(std::vector<Option>& options) {
  options.append_range(std::to_array<Option>(
      {{.name = "--adapter",
        .into = &adapter,
        .help = "Your own adapters or prompt, as `potluck tune` or peft saves them",
        .never_empty = true},
       {.name = "--8-bit", .into = &eight_bits, .help = "Send hosts under a third of the bytes, less exactly"},
       {.name = "--patience",
        .into = &patience,
        .help = "Seconds to wait for a host, and for each answer",
        .range = {1, 3000}},
       invite.option()}));
}

Result<std::shared_ptr<SplitCaller>> SplitOptions::open(const LinkOptions& link, const std::stop_token& stop) const {
  const auto parsed = TRY(link.parse());
  if (invite.is_given()) {
    Remote remote(parsed, stop);
    TRY(invite.accept(remote, TRY(volunteer_key(TRY(find_home())))));
  }
  return from_hub(SplitCaller::open(parsed, {eight_bits, Duration(static_cast<std::int64_t>(1000 * patience))}, stop));
}

}  // namespace potluck
