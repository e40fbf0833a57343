package main

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/transport"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/multiformats/go-multistream"
)

const (
	sightingTimeout = 1500 * time.Millisecond
	sightingLife    = 20 * time.Second // routers forget an idle UDP mapping after 30 s
)

// sightings tell how a router maps this node's ports.
type sightings struct {
	overTCP atomic.Pointer[ma.Multiaddr]
	// It dials from the node's UDP port under another key, so a witness never takes that connection for calls.
	stranger transport.Transport

	mutex    sync.Mutex
	overQUIC ma.Multiaddr
	seenAt   time.Time
}

func (n *node) startSightings() error {
	key, _, err := crypto.GenerateEd25519Key(rand.Reader)
	if err == nil {
		n.sightings.stranger, err = libp2pquic.NewTransport(key, n.udp, nil, nil, nil)
	}
	return err
}

func (n *node) punchAddresses() []ma.Multiaddr {
	addresses := ma.FilterAddrs(n.host.Addrs(), isTCP)
	if seen := n.sightings.overTCP.Load(); seen != nil {
		addresses = append(addresses, *seen)
	}
	if seen := n.addressOverQUIC(); seen != nil {
		addresses = append(addresses, seen)
	}
	if len(addresses) == 0 {
		// libp2p starts punching only once it has an address, and looks for one seldom. It never uses this one.
		return []ma.Multiaddr{ma.StringCast("/p2p-circuit")}
	}
	return ma.Unique(addresses)
}

func (n *node) addressOverQUIC() ma.Multiaddr {
	s := &n.sightings
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Since(s.seenAt) < sightingLife {
		return s.overQUIC
	}
	s.overQUIC = nil
	for _, conn := range n.witnesses() {
		s.overQUIC, s.seenAt = n.sightingBy(conn), time.Now()
		if s.overQUIC != nil {
			break
		}
	}
	return s.overQUIC
}

func (n *node) sightingBy(witness network.Conn) ma.Multiaddr {
	ip, ok := ipOf(witness.RemoteMultiaddr())
	if !ok || !n.gate.mayDial(witness.RemoteMultiaddr()) {
		return nil
	}
	ctx, cancel := context.WithTimeout(n.ctx, sightingTimeout)
	defer cancel()
	conn, err := n.sightings.stranger.Dial(ctx, quicAt(ip, tcpPortOf(witness.RemoteMultiaddr())), witness.RemotePeer())
	if err != nil {
		return nil
	}
	defer conn.Close()
	stream, err := conn.OpenStream(ctx)
	if err != nil {
		return nil
	}
	stream.SetDeadline(time.Now().Add(sightingTimeout))
	seen, _, _ := askWitness(multistream.NewMSSelect(stream, n.config.protocol("witness")), nil)
	return seen
}
