// A backbone's side of its promotion. The offer changes nothing, and only the owner's signature on it does.
#include "backbone/routes.h"
#include "base/log.h"
#include "base/process.h"
#include "server/site/call.h"

namespace potluck {
namespace {

// Entries after a checkpoint that leave its weights alone are kept, up to so many.
constexpr std::uint64_t most_kept_entries = 64;

}  // namespace

// Every term that it could start, with the best last.
Result<std::vector<Entry>> BackboneRoutes::drafts(const Annals& annals) {
  const auto key = annals.folder->key.public_key<HubKey>();
  std::vector<Entry> found;
  for (const auto& checkpoint : annals.whole) {
    const auto from = checkpoint.entry.index;
    // Volunteers who saw a term refuse another of the same number.
    if (from < annals.terms.back().index) continue;
    const auto count = std::min(annals.chain.length() - from.value, most_kept_entries);
    for (const auto entries = TRY(ledger_.entries(from, count)); const auto& last : entries) {
      if (last.index != from && (last.kind == EntryKind::round || last.has_checkpoint())) break;
      found.push_back(draft_term(annals.campaign(), last, checkpoint, key));
    }
  }
  return found;
}

Result<HttpResponse> BackboneRoutes::offer(const Annals& annals) {
  const auto terms = TRY(drafts(annals));
  if (terms.empty()) return fail(Cause::input, "it holds no whole checkpoint of the present term");
  if (const auto room = check_memory(Stepper::least_memory_bytes(annals.campaign())); !room)
    return fail(Cause::input, "{}", room.error().message);
  return HttpResponse::json(print_offer({.term = terms.back(),
                                         .hears_hub = !parts_.follower.contact().trouble,
                                         .has_data = annals.has_data,
                                         .has_held_out = annals.has_held_out,
                                         .has_peer_links = parts_.follower.has_peer_links()}));
}

Result<> BackboneRoutes::accept(const Entry& term, const Annals& annals) {
  const auto input = signing_input(Purpose::entry, {annals.campaign().id, term.term}, term.signed_part());
  if (!signature_holds(annals.chain.owner().bytes, input, term.signature))
    return fail(Cause::input, "that term is not signed by the campaign's owner");
  if (parts_.folder.note().promotion == term) return {};
  auto note = parts_.folder.note();
  note.promotion = term;
  note.known = parts_.follower.known_peers();
  return parts_.copy.hold_still([&](const Annals& now) -> Result<> {
    if (!std::ranges::contains(TRY(drafts(now)), term.hash(), &Entry::hash))
      return fail(Cause::input, "that term is not one that it offers now. Run this again");
    return parts_.folder.save(std::move(note));
  });
}

// A stranger costs it one signature or a few hashes. A limit on their rate would let them shut the owner out.
HttpResponse BackboneRoutes::answer_promotion(const HttpRequest& request, const Annals& annals) {
  const auto take = [&]() -> Result<HttpResponse> {
    const auto entries = read_entries(request.body);
    if (entries.size() != 1) return fail(Cause::input, "it takes one ledger entry, of {} bytes", sizeof(Entry));
    TRY(accept(entries.front(), annals));
    return HttpResponse::text(200, "It is becoming the hub.");
  };
  auto response = request.method == "POST" ? take() : offer(annals);
  if (response) return std::move(*response);
  const auto& [cause, why] = response.error();
  if (cause == Cause::input || cause == Cause::cancelled) return HttpResponse::text(409, why);
  log_warning("it cannot be promoted: " + why);
  return HttpResponse::text(500, "it cannot read or write its own files. Its log says why");
}

}  // namespace potluck
