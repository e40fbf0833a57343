#include "mesh/peer_messages.h"

#include "base/json.h"

namespace potluck {

template <class Message>
Bytes encode_for_peer(const Message& message) {
  return copy_of(bytes_of(print_record(message)));
}

template <class Message>
Result<Message> decode_from_peer(ByteView bytes) {
  return parse_record<Message>(text_of(bytes), "the peer's message");
}

template Bytes encode_for_peer(const MeshOffer&);
template Result<MeshOffer> decode_from_peer(ByteView);
template Bytes encode_for_peer(const Hello&);
template Result<Hello> decode_from_peer(ByteView);
template Bytes encode_for_peer(const Welcome&);
template Result<Welcome> decode_from_peer(ByteView);
template Bytes encode_for_peer(const HubNotice&);
template Result<HubNotice> decode_from_peer(ByteView);
template Bytes encode_for_peer(const NamedKey&);
template Result<NamedKey> decode_from_peer(ByteView);
template Bytes encode_for_peer(const Leave&);
template Result<Leave> decode_from_peer(ByteView);
template Bytes encode_for_peer(const Named&);
template Result<Named> decode_from_peer(ByteView);
template Bytes encode_for_peer(const PieceList&);
template Result<PieceList> decode_from_peer(ByteView);
template Bytes encode_for_peer(const Want&);
template Result<Want> decode_from_peer(ByteView);
template Bytes encode_for_peer(const Lead&);
template Result<Lead> decode_from_peer(ByteView);
template Bytes encode_for_peer(const Stretch&);
template Result<Stretch> decode_from_peer(ByteView);
template Bytes encode_for_peer(const Holdings&);
template Result<Holdings> decode_from_peer(ByteView);
template Bytes encode_for_peer(const SumOrder&);
template Result<SumOrder> decode_from_peer(ByteView);
template Bytes encode_for_peer(const SumCall&);
template Result<SumCall> decode_from_peer(ByteView);

}  // namespace potluck
