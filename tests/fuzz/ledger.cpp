// A ledger's entries, and the details that they commit to.
#include "campaigns.h"
#include "forms.h"
#include "ledger/chain.h"
#include "ledger/details.h"

namespace potluck::fuzz {
namespace {

template <class Details>
Result<Details> read_details(ByteView bytes) {
  return parse_details<Details>({.details = hash_of(bytes)}, text_of(bytes));
}

template <class Details>
constexpr Form details_form = record_form<Details, read_details<Details>, [](const Details& details) {
  return copy_of(bytes_of(print_details(details)));
}>;

// Each entry is linked and signed afresh, as a hub that lies would do, so that the chain's other rules are reached.
Result<> read_chain(ByteView bytes) {
  Chain chain(small_campaign());
  for (auto entry : read_entries(bytes)) {
    require(Entry::parse(entry.hex()) == entry, "an entry reads back from hexadecimal");
    entry.previous = chain.draft(entry.kind, {}).previous;
    entry.sign(campaign_key(), small_campaign().id);
    const auto before = chain.head();
    const auto extended = chain.extend(entry);
    require(chain.head() == (extended ? entry : before), "only an entry that is taken moves the chain");
    TRY(extended);
    require(entry.index.next().value == chain.length(), "an entry's index is its place");
    require(entry.weights == before.weights || entry.sets_weights() || entry.kind == EntryKind::round,
            "other kinds of entry leave the weights alone");
    require(entry.round.value <= small_campaign().manifest.goal.rounds, "no round is past the goal");
  }
  return {};
}

Bytes short_chain() {
  using enum EntryKind;
  Chain chain(small_campaign());
  Bytes bytes;
  for (const auto kind : {term, round, release, swap, heal, end, term}) {
    auto entry = chain.draft(kind, {});
    entry.step.bytes = 1;
    chain.extend_unchecked(entry);
    append(bytes, entry.bytes());
  }
  return bytes;
}

constexpr std::array ledger_forms{
    Form{read_chain, short_chain}, details_form<RoundDetails>,     details_form<CheckpointDetails>,
    details_form<Evaluation>,      details_form<EndDetails>,       details_form<TrustDetails>,
    details_form<HealDetails>,     details_form<AmendmentDetails>, details_form<SwapDetails>,
};

}  // namespace

const Parser ledger_parser{"ledger", read_any_form<ledger_forms>, seed_of_each_form<ledger_forms>};

}  // namespace potluck::fuzz
