package main

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	introductionBytes   = 256 << 10
	mostReservations    = 4096
	mostCircuitsPerPeer = 256
	reservationLife     = time.Hour
	reservationRetry    = 5 * time.Second
)

// A circuit ends after this time, or these bytes in one direction. The next call opens another.
var circuitLimits = map[string]relay.RelayLimit{
	"introductions": {Duration: 2 * time.Minute, Data: introductionBytes},
	"all":           {Duration: 6 * time.Hour, Data: 64 << 30},
}

func (n *node) startRelay() error {
	if !n.config.relays() {
		return nil
	}
	limit := circuitLimits[n.config.Relaying]
	_, err := relay.New(n.host, relay.WithACL(membersOnly{n}), relay.WithResources(relay.Resources{
		Limit: &limit, ReservationTTL: reservationLife, MaxCircuits: mostCircuitsPerPeer, BufferSize: 16 << 10,
		MaxReservations: mostReservations, MaxReservationsPerASN: mostReservations,
		MaxReservationsPerIP: mostReservations / 4,
	}))
	return err
}

type membersOnly struct{ *node }

func (m membersOnly) AllowReserve(id peer.ID, _ ma.Multiaddr) bool            { return m.isMember(id) }
func (m membersOnly) AllowConnect(id peer.ID, _ ma.Multiaddr, _ peer.ID) bool { return m.isMember(id) }

func (n *node) offersRelay(id peer.ID) bool {
	known, _ := n.host.Peerstore().FirstSupportedProtocol(id, proto.ProtoIDv2Hop)
	return known != ""
}

// reserve asks to be reachable through a relay, and returns when to ask again.
func (n *node) reserve(ctx context.Context, conn network.Conn) time.Time {
	id := conn.RemotePeer()
	reservation, err := client.Reserve(ctx, n.host, peer.AddrInfo{ID: id})
	if err != nil {
		n.forgetRelay(id)
		return time.Now().Add(reservationRetry)
	}
	bulk := reservation.LimitData == 0 || reservation.LimitData > introductionBytes
	n.presence.change(func(p *presence) { p.circuits[id] = circuit{circuitVia(id, conn.RemoteMultiaddr()), bulk} })
	return time.Now().Add(reservationLife / 2) // by its own clock, which may not be the relay's
}

func (n *node) forgetRelay(id peer.ID) {
	n.presence.change(func(p *presence) { delete(p.circuits, id) })
}

// isNarrow tells whether a connection goes through a relay that only introduces.
func isNarrow(conn network.Conn) bool {
	limit, _ := conn.Stat().Extra[client.StatLimitData].(uint64)
	return limit != 0 && limit <= introductionBytes
}
