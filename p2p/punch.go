package main

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	punchTimeout = 2 * time.Second // for each of libp2p's three tries
	punchRetry   = 250 * time.Millisecond
	lastTryKey   = "potluck last punch"
)

// The end that accepted a circuit leads the punch. Its tries take TCP and QUIC in turn: if both got through at once,
// each end could keep another, and close the one that its peer kept.
type puncher struct{ *node }

type punchTry struct {
	at      time.Time
	overTCP bool
	dialled []ma.Multiaddr
}

func (n *node) startPunching() (err error) {
	n.punching, err = holepunch.NewService(n.host, n.identify, n.punchAddresses,
		holepunch.DirectDialTimeout(punchTimeout), holepunch.WithAddrFilter(puncher{n}))
	n.host.Network().Notify(&network.NotifyBundle{ConnectedF: func(_ network.Network, conn network.Conn) {
		if isCircuit(conn.RemoteMultiaddr()) && !n.punchFailedLately(conn.RemotePeer()) {
			go n.keepPunching(conn.RemotePeer())
		}
	}})
	return err
}

func (n *node) circuitsTo(id peer.ID) (accepted, dialled network.Conn) {
	for _, conn := range n.host.Network().ConnsToPeer(id) {
		if isCircuit(conn.RemoteMultiaddr()) && conn.Stat().Direction == network.DirInbound {
			accepted = conn
		} else if isCircuit(conn.RemoteMultiaddr()) {
			dialled = conn
		}
	}
	return accepted, dialled
}

// keepPunching is for two that call each other at once, and so have a circuit each way. One must go, or both would lead.
func (n *node) keepPunching(id peer.ID) {
	ctx, cancel := context.WithTimeout(n.ctx, directWait)
	defer cancel()
	for sleep(ctx, punchRetry) && n.directConn(id) == nil {
		switch accepted, dialled := n.circuitsTo(id); {
		case accepted != nil && dialled == nil:
			n.punching.DirectConnect(id)
		case accepted != nil && n.host.ID() > id:
			dialled.Close()
		}
	}
}

func (p puncher) lastTry(id peer.ID) punchTry {
	stored, _ := p.host.Peerstore().Get(id, lastTryKey)
	try, _ := stored.(punchTry)
	return try
}

// FilterLocal chooses what the other end is to dial. An empty list ends the try.
func (p puncher) FilterLocal(id peer.ID, own []ma.Multiaddr) []ma.Multiaddr {
	accepted, dialled := p.circuitsTo(id)
	if accepted == nil {
		return own
	}
	if dialled != nil {
		return nil
	}
	try := p.lastTry(id)
	hasQUIC := len(only(own, false)) > 0
	try.overTCP = !try.overTCP || time.Since(try.at) > 2*punchTimeout || !hasQUIC
	try.at = time.Now()
	p.host.Peerstore().Put(id, lastTryKey, try)
	return only(own, try.overTCP)
}

// FilterRemote chooses what this end dials. libp2p would add what it dialled before.
func (p puncher) FilterRemote(id peer.ID, theirs []ma.Multiaddr) []ma.Multiaddr {
	try := p.lastTry(id)
	p.host.Peerstore().SetAddrs(id, try.dialled, 0)
	if accepted, _ := p.circuitsTo(id); accepted != nil {
		theirs = only(theirs, try.overTCP)
	}
	try.dialled = theirs
	p.host.Peerstore().Put(id, lastTryKey, try)
	return theirs
}

func only(addresses []ma.Multiaddr, overTCP bool) []ma.Multiaddr {
	return slices.DeleteFunc(slices.Clone(addresses), func(a ma.Multiaddr) bool { return isTCP(a) != overTCP })
}
