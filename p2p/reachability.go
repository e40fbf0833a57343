package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	watchInterval = 250 * time.Millisecond
	// A verdict is checked again after a wait that doubles, as a busy moment may have spoiled the first.
	firstRecheck  = 5 * time.Second
	lastRecheck   = 10 * time.Minute
	mostWitnesses = 2
)

func (n *node) watchReachability() {
	var due time.Time
	var basis string
	wait := firstRecheck
	for sleep(n.ctx, watchInterval) {
		witnesses, ports := n.witnesses(), n.presence.ports()
		if len(witnesses) == 0 {
			continue
		}
		// A new connection to the hub may mean a new network.
		if now := fmt.Sprint(witnesses[0].ID(), ports); now != basis {
			basis, wait = now, firstRecheck
		} else if time.Now().Before(due) {
			continue
		}
		if n.checkReachability(witnesses, ports) {
			due, wait = time.Now().Add(wait), min(2*wait, lastRecheck)
		} else {
			due = time.Now().Add(firstRecheck)
		}
	}
}

// witnesses are its friends. A hub may have none, and then asks those that came to it first.
func (n *node) witnesses() (conns []network.Conn) {
	candidates := n.friends.ids()
	if len(candidates) == 0 {
		all := n.host.Network().Conns()
		slices.SortFunc(all, func(a, b network.Conn) int { return a.Stat().Opened.Compare(b.Stat().Opened) })
		for _, conn := range all {
			candidates = append(candidates, conn.RemotePeer())
		}
	}
	for _, id := range candidates {
		known, _ := n.host.Peerstore().FirstSupportedProtocol(id, n.config.protocol("witness"))
		if conn := n.directConn(id); conn != nil && known != "" {
			conns = append(conns, conn)
		}
		if len(conns) == mostWitnesses {
			break
		}
	}
	return conns
}

// checkReachability is false if no witness answered.
func (n *node) checkReachability(witnesses []network.Conn, ports []uint16) (answered bool) {
	var confirmed ma.Multiaddr
	for _, conn := range witnesses {
		seen, reached, err := n.question(conn, ports)
		ip, ok := ipOf(seen)
		if err != nil || !ok {
			continue
		}
		answered = true
		if conn.Stat().Direction == network.DirOutbound {
			n.sightings.overTCP.Store(&seen)
		}
		if reached != 0 {
			confirmed = tcpAt(ip, reached)
			break
		}
	}
	if answered {
		n.presence.change(func(p *presence) { p.confirmed, p.refuted = confirmed, confirmed == nil })
	}
	return answered
}

func (n *node) question(conn network.Conn, ports []uint16) (ma.Multiaddr, uint16, error) {
	ctx, cancel := context.WithTimeout(n.ctx, testimonyTimeout)
	defer cancel()
	stream, err := n.host.NewStream(network.WithNoDial(ctx, "witness"), conn.RemotePeer(), n.config.protocol("witness"))
	if err != nil {
		return nil, 0, err
	}
	defer stream.Close()
	stream.SetDeadline(time.Now().Add(testimonyTimeout))
	return askWitness(stream, ports)
}
