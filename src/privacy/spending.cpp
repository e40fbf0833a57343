#include "privacy/spending.h"

#include "base/text.h"
#include "privacy/accountant.h"

namespace potluck {
namespace {

constexpr std::string_view spending_prefix = "potluck-attempts-1 ";
constexpr std::uint64_t spending_bytes = 1024;

}  // namespace

Result<std::unique_ptr<Spending>> Spending::open(const Home& home, const Campaign& campaign) {
  const auto folder = home.data / "privacy" / campaign.id.hex();
  TRY(make_folder(folder));
  auto spending = std::make_unique<Spending>();
  spending->file_ = folder / "attempts";
  spending->most_ = Accountant(campaign.manifest.privacy).most_attempts();
  spending->lock_ = TRY(try_lock_folder(folder));
  if (!spending->lock_) return fail(Cause::input, "another `potluck join` is spending this campaign's budget here.");
  if (!path_exists(spending->file_)) return spending;
  const auto text = TRY(read_text(spending->file_, spending_bytes));
  const auto digits = trimmed(std::string_view(text).substr(std::min(text.size(), spending_prefix.size())));
  const auto count = parse_count(digits);
  if (!text.starts_with(spending_prefix) || !count) {
    return fail(Cause::input, "{} is damaged, so nothing tells how much of the budget is spent. Restore it.",
                spending->file_.string());
  }
  spending->attempts_ = std::min(*count, limits::rounds);
  return spending;
}

Result<> Spending::spend() {
  if (attempts_ >= most_) return fail(Cause::failed, "this member's privacy budget is spent");
  TRY(write_file(file_, bytes_of(format_text("{}{}\n", spending_prefix, attempts_ + 1))));
  ++attempts_;
  return {};
}

}  // namespace potluck
