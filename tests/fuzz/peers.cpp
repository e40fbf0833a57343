// What passes on peer links: between peers, and to and from hosts of blocks and of experts. And offers to the tree.
#include <cmath>

#include "experts/block_calls.h"
#include "forms.h"
#include "tree/offer.h"

namespace potluck::fuzz {
namespace {

template <class Record>
constexpr Form peer_form = record_form<Record, decode_from_peer<Record>, encode_for_peer<Record>>;

template <class Record>
constexpr Form note_form =
    record_form<Record, parse_note<Record>, [](const Record& note) { return copy_of(bytes_of(print_note(note))); }>;

template <auto read>
auto read_body(ByteView bytes) {
  ByteReader body(bytes);
  return read(body);
}

template <class Record>
constexpr Form request_form = record_form<Record, read_body<read_note<Record>>, [](const Record& note) {
  return copy_of(body_in(request_with(PeerRoute::experts, note)));
}>;

Result<HostCard> read_host_card(ByteView bytes) { return read_card(bytes, 4); }
Bytes write_call_body(const BlockCall& call) { return copy_of(body_in(write_call(call))); }
Bytes write_offer(TreeOffer offer) { return offer.encode(); }

constexpr std::size_t array_values = 40;

template <bool eight_bits>
Result<> read_activations(ByteView bytes) {
  ByteReader reader(bytes);
  std::vector<float> values;
  TRY(read_array(reader, array_values, eight_bits, values));
  require(bytes.size() - reader.rest().size() == array_size(array_values, eight_bits), "an array has one size");
  require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }), "activations are finite");
  return {};
}

template <bool eight_bits>
Bytes some_activations() {
  Bytes bytes;
  write_array(std::vector(array_values, 1.5F), eight_bits, bytes);
  return bytes;
}

constexpr std::array peer_forms{
    peer_form<MeshOffer>,
    peer_form<Hello>,
    peer_form<Welcome>,
    peer_form<HubNotice>,
    peer_form<NamedKey>,
    peer_form<Leave>,
    peer_form<Named>,
    peer_form<PieceList>,
    peer_form<Want>,
    peer_form<Lead>,
    peer_form<Stretch>,
    peer_form<Holdings>,
    peer_form<SumOrder>,
    peer_form<SumCall>,
    note_form<Charge>,
    note_form<ExpertNote>,
    note_form<Roll>,
    request_form<ChargeWish>,
    request_form<ExpertNote>,
    request_form<ExpertCall>,
    record_form<BlockCall, read_body<read_call>, write_call_body>,
    Form{read_and_write_back<read_host_card, write_card>, [] { return write_card({.span = {.first = 1, .end = 3}}); }},
    Form{read_activations<false>, some_activations<false>},
    Form{read_activations<true>, some_activations<true>},
    Form{read_and_write_back<TreeOffer::parse, write_offer>,
         [] { return write_offer({.niche = "a/b", .held_out = "some text", .expert = {1, 2, 3}}); }},
};

}  // namespace

const Parser peer_parser{"peers", read_any_form<peer_forms>, seed_of_each_form<peer_forms>};

}  // namespace potluck::fuzz
