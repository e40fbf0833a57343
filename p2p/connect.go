package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	connectTimeout = 30 * time.Second
	lookupTimeout  = 10 * time.Second
	// A peer that is not where it was said to be is most likely gone, and the caller should soon know.
	secondLookupTimeout = 2 * time.Second
	handshakeTries      = 4
	handshakeRetry      = 200 * time.Millisecond
	directWait          = 5 * time.Second
	directPoll          = 10 * time.Millisecond
	punchMemory         = 10 * time.Minute
	punchFailedKey      = "potluck punch failed"
)

func (n *node) directConn(id peer.ID) network.Conn {
	for _, conn := range n.host.Network().ConnsToPeer(id) {
		if !conn.IsClosed() && !isCircuit(conn.RemoteMultiaddr()) {
			return conn
		}
	}
	return nil
}

func (n *node) isConnected(id peer.ID) bool {
	return n.host.Network().Connectedness(id) != network.NotConnected
}

// connect gets the best connection that can be had soon. Calls that come together share the work.
func (n *node) connect(ctx context.Context, info peer.AddrInfo) error {
	if n.directConn(info.ID) != nil {
		return nil
	}
	shared := n.dials.DoChan(info.String(), func() (any, error) {
		ctx, cancel := context.WithTimeout(n.ctx, connectTimeout)
		defer cancel()
		if err := n.dial(ctx, info); err != nil || n.awaitDirect(ctx, info.ID) {
			return nil, err
		}
		return nil, n.leaveNarrowRelay(ctx, info.ID)
	})
	select {
	case result := <-shared:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// dial gets any connection: at the given addresses, or else where the DHT or a friend's relay has the peer.
func (n *node) dial(ctx context.Context, info peer.AddrInfo) error {
	if !n.gate.admits(info.ID) {
		return errors.New("the peer was dropped")
	}
	if n.isConnected(info.ID) {
		return nil
	}
	err := n.dialAt(ctx, info)
	if err == nil {
		return nil
	}
	timeout := secondLookupTimeout
	if errors.Is(err, swarm.ErrNoAddresses) || errors.Is(err, swarm.ErrNoGoodAddresses) {
		timeout = lookupTimeout
	}
	tried := n.host.Peerstore().Addrs(info.ID)
	others := slices.DeleteFunc(n.whereElse(ctx, info.ID, timeout), func(a ma.Multiaddr) bool { return ma.Contains(tried, a) })
	if n.isConnected(info.ID) || (len(others) > 0 && n.dialAt(ctx, peer.AddrInfo{ID: info.ID, Addrs: others}) == nil) {
		return nil
	}
	return fmt.Errorf("the peer is unreachable: %s", causeOf(err))
}

func (n *node) dialAt(ctx context.Context, info peer.AddrInfo) (err error) {
	for range handshakeTries {
		n.host.Network().(*swarm.Swarm).Backoff().Clear(info.ID)
		err = n.host.Connect(network.WithAllowLimitedConn(ctx, "call"), info)
		// Two that dial each other at once, from the ports they listen on, get one TCP connection with two clients.
		if err == nil || !strings.Contains(err.Error(), "failed to negotiate") || !sleep(ctx, rand.N(handshakeRetry)) {
			break
		}
	}
	return err
}

func (n *node) whereElse(ctx context.Context, id peer.ID, timeout time.Duration) []ma.Multiaddr {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	go func() { // the DHT dials the peer itself, and would then wait for more than a circuit
		for !n.isConnected(id) && sleep(ctx, directPoll) {
		}
		cancel()
	}()
	info, _ := n.dht.FindPeer(ctx, id)
	for _, friend := range n.friends.ids() {
		if conn := n.directConn(friend); conn != nil && n.offersRelay(friend) {
			info.Addrs = append(info.Addrs, circuitVia(friend, conn.RemoteMultiaddr()))
		}
	}
	return info.Addrs
}

func (n *node) punchFailedLately(id peer.ID) bool {
	stored, _ := n.host.Peerstore().Get(id, punchFailedKey)
	failed, _ := stored.(time.Time)
	return time.Since(failed) < punchMemory
}

// awaitDirect waits for hole punching, which the other side of a new circuit starts.
func (n *node) awaitDirect(ctx context.Context, id peer.ID) bool {
	if n.punchFailedLately(id) {
		return n.directConn(id) != nil
	}
	ctx, cancel := context.WithTimeout(ctx, directWait)
	defer cancel()
	for n.directConn(id) == nil {
		if !sleep(ctx, directPoll) {
			n.host.Peerstore().Put(id, punchFailedKey, time.Now())
			return false
		}
	}
	return true
}

// leaveNarrowRelay moves to the relays that the peer itself names, if old addresses led to one that only introduces.
func (n *node) leaveNarrowRelay(ctx context.Context, id peer.ID) error {
	named := ma.FilterAddrs(n.host.Peerstore().Addrs(id), isCircuit)
	for _, conn := range n.host.Network().ConnsToPeer(id) {
		same := func(a ma.Multiaddr) bool { return relayOf(a) == relayOf(conn.RemoteMultiaddr()) }
		if isNarrow(conn) && len(named) > 0 && !slices.ContainsFunc(named, same) {
			conn.Close()
		}
	}
	return n.dial(ctx, peer.AddrInfo{ID: id})
}

// causeOf makes one line of libp2p's many.
func causeOf(err error) string {
	var failed *swarm.DialError
	switch {
	case errors.Is(err, swarm.ErrNoAddresses):
		return "no address of it is known"
	case !errors.As(err, &failed) || len(failed.DialErrors) == 0:
		return err.Error()
	case errors.Is(err, swarm.ErrNoGoodAddresses) && errors.Is(err, swarm.ErrGaterDisallowedConnection):
		return "its addresses are private"
	}
	return failed.DialErrors[len(failed.DialErrors)-1].Cause.Error()
}
