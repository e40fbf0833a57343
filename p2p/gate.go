package main

import (
	"sync"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// gate keeps out dropped peers, and keeps others from aiming this node at its own network.
type gate struct {
	privateAddresses bool
	dropped          sync.Map // of peer.ID
}

func (g *gate) admits(id peer.ID) bool {
	_, dropped := g.dropped.Load(id)
	return !dropped
}

func (g *gate) mayDial(address ma.Multiaddr) bool { return g.privateAddresses || isPublic(address) }

// libp2p has resolved names by now. A circuit opens no socket, and the dial to its relay comes here in turn.
func (g *gate) InterceptAddrDial(_ peer.ID, address ma.Multiaddr) bool {
	return isCircuit(address) || g.mayDial(address)
}

func (g *gate) InterceptPeerDial(id peer.ID) bool           { return g.admits(id) }
func (g *gate) InterceptAccept(network.ConnMultiaddrs) bool { return true }

func (g *gate) InterceptSecured(_ network.Direction, id peer.ID, _ network.ConnMultiaddrs) bool {
	return g.admits(id)
}

func (g *gate) InterceptUpgraded(conn network.Conn) (bool, control.DisconnectReason) {
	return g.admits(conn.RemotePeer()), 0
}
