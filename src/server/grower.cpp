#include "server/grower.h"

#include <ranges>

#include "base/headed.h"
#include "base/wording.h"

namespace potluck {
namespace {

constexpr std::ptrdiff_t most_open = 8;  // on their way, or waiting; a moderator's is always taken
constexpr std::size_t most_cases = 1024;
constexpr Duration silence_time = std::chrono::minutes(1);  // between parts
// Nothing of a tree is pruned, so only moderators add to a folder of this size.
constexpr std::uint64_t most_folder_bytes = 100'000'000'000;

Result<std::vector<SwapDetails>> swaps_in(const CampaignFolder& folder) {
  auto ledger = TRY(LedgerDb::open(folder.ledger_path(), Database::Mode::read));
  const auto entries = TRY(ledger.entries_of(EntryKind::swap));
  std::vector<SwapDetails> swaps;
  swaps.reserve(entries.size());
  for (const auto& entry : entries)
    swaps.push_back(TRY(parse_details<SwapDetails>(entry, TRY(ledger.details(entry.index)))));
  return swaps;
}

}  // namespace

HttpResponse Grower::handle(const VolunteerKey& author, ByteView body) {
  const auto news = take(author, body);
  if (!news && news.error().cause == Cause::unreachable) return HttpResponse::text(503, news.error().message);
  if (!news && news.error().cause == Cause::disk) log_warning(news.error().message);
  if (news) return {.body = head_of(*news)};
  return {.body = head_of(OfferNews{.taken = false,
                                    .message = news.error().cause == Cause::disk ? "the hub cannot write to its disk."
                                                                                 : news.error().message})};
}

Result<OfferNews> Grower::take(const VolunteerKey& author, ByteView body) {
  const bool moderates = hub_.members().moderates(author);
  if (const auto refusal = hub_.members().refusal_of(author); refusal && !moderates)
    return fail(Cause::input, "{}.", refusal->message);
  if (!moderates && !hub_.chain().tree()) return fail(Cause::input, "the campaign has no tree.");
  if (!hub_.chain().ended()) return fail(Cause::input, "a tree needs a frozen base. End the campaign first.");
  ByteReader reader(body);
  const auto part = TRY(read_head<OfferPart>(reader, "the part"));
  const auto piece = reader.rest();
  if (!cases_.contains(author) || cases_.at(author).part.offer != part.offer) {
    // A place costs a whole first part.
    if (part.offset > 0 || piece.size() != std::min(part.size, OfferPart::most_bytes)) return OfferNews();
    const auto open = std::ranges::count_if(cases_, [](const auto& each) { return !each.second.news.taken; });
    if (std::ranges::contains(whole_, author) || (!moderates && (open >= most_open || cases_.size() >= most_cases)))
      return fail(Cause::unreachable, "The hub is busy with other offers.");
    TRY(make_folder(folder_.scratch_path()));
    cases_[author] = {part, std::make_unique<GrowingBulk>(folder_.scratch_path()), clock_now()};
  }
  auto& own = cases_.at(author);
  const auto left = own.part.size - own.news.received;
  if (left == 0 || part.offset != own.news.received || piece.size() != std::min(left, OfferPart::most_bytes))
    return own.news;
  TRY(own.bytes->write(part.offset, piece));
  own.heard = clock_now();
  own.news.received += piece.size();
  if (piece.size() == left) whole_.push_back(author);
  return own.news;
}

void Grower::advance(bool full) {
  std::erase_if(cases_, [&](const auto& each) {
    return clock_now() > each.second.heard + silence_time && !std::ranges::contains(whole_, each.first);
  });
  if (whole_.empty() || hub_.is_swapping()) return;
  if (auto recording = std::exchange(recording_, std::nullopt)) {
    auto& [number, message] = *recording;
    const bool recorded = hub_.chain().swap().number() == number;
    return conclude(recorded, recorded ? std::move(message) : "the base has changed meanwhile.");
  }
  if (!judging_.valid()) {
    const auto author = whole_.front();
    std::packaged_task task([this, author, full, moderates = hub_.members().moderates(author),
                             bytes = cases_.at(author).bytes->take(), chain = hub_.chain()] {
      return bytes.and_then([&](const Bulk& all) { return judge(author, moderates, full, all, chain); });
    });
    judging_ = task.get_future();
    return (thread_ ? *thread_ : thread_.emplace()).post(std::move(task));
  }
  if (judging_.wait_for(Duration(0)) != std::future_status::ready) return;
  auto ruling = judging_.get();
  if (!ruling && ruling.error().cause == Cause::input) return conclude(false, ruling.error().message);
  if (!ruling) {
    log_warning("cannot judge an offer for the tree: " + ruling.error().message);
    return conclude(false, "the hub cannot judge it. Its log says why.");
  }
  recording_.emplace(hub_.chain().swap().number() + 1, ruling->message);
  hub_.swap(std::move(ruling->job));
}

void Grower::conclude(bool taken, std::string message) {
  if (taken) log_info(format_text("swap {}, by {}: {}", hub_.chain().swap().number(), whole_.front().brief(), message));
  auto& own = cases_.at(whole_.front());
  own = {.part = own.part, .heard = clock_now(), .news = {own.news.received, taken, std::move(message)}};
  whole_.pop_front();
}

Result<Ruling> Grower::judge(const VolunteerKey& author, bool moderates, bool full, const Bulk& bytes,
                             const Chain& chain) const {
  const auto as_input = [](Error error) { return Error{Cause::input, std::move(error.message)}; };
  const auto offer = TRY(TreeOffer::parse(bytes.bytes()).transform_error(as_input));
  TRY(allows_tree(folder_.campaign.manifest));
  if (offer.kind != OfferKind::add && !moderates)
    return fail(Cause::input, "only the campaign's owner and its moderators may {}.", name_of(offer.kind));
  if (offer.weights != chain.head().weights) return fail(Cause::input, "the base has changed meanwhile.");
  if (offer.kind != OfferKind::undo && !room_)
    return fail(Cause::input, "the hub must compare experts with an engine, and {}.", room_.error().message);
  if (full && offer.kind == OfferKind::add) return fail(Cause::input, "the campaign is over its quota on this hub.");
  if (!moderates && folder_bytes(folder_.path) > most_folder_bytes)
    return fail(Cause::input, "the campaign's folder is over the limit of {}.", say_bytes(most_folder_bytes));
  if (offer.kind == OfferKind::add)
    TRY(TreeExpert::parse(folder_.campaign.graph.model, offer.expert).transform_error(as_input));
  auto blobs = folder_.blobs();
  auto held_out = folder_.held_out();
  std::optional<TreeModel> model;
  const auto loss_of = [&](ByteView expert, std::string_view text) -> Result<double> {
    auto& own = model ? *model : model.emplace(TRY(TreeModel::load(folder_.campaign, offer.weights, blobs, options_)));
    return own.wear(expert).and_then([&] { return own.loss_on(text, stop_.get_token()); });
  };
  auto swaps = TRY(swaps_in(folder_));
  auto ruling = TRY(judge_offer({blobs, held_out, chain.tree(), std::move(swaps), loss_of}, offer, author));
  if (ruling.job.details.held_out) TRY(held_out.put(bytes_of(offer.held_out)));
  return ruling;
}

}  // namespace potluck
