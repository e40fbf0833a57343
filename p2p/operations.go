package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
)

const mostListedPeers = 16

// operation has the fields of all that the parent can ask for.
type operation struct {
	Op       string    `json:"op"`
	Peer     contact   `json:"peer"`
	Peers    []contact `json:"peers"`
	Name     string    `json:"name"`
	MaxBytes uint64    `json:"max_bytes"`
	Seconds  float64   `json:"seconds"`
}

type called struct {
	Relayed bool `json:"relayed"`
}

type found struct {
	Peers []contact `json:"peers"`
}

type status struct {
	Addresses []string  `json:"addresses"`
	Reachable bool      `json:"reachable"`
	Up        float64   `json:"up"`
	Down      float64   `json:"down"`
	Sent      int64     `json:"sent"`
	Received  int64     `json:"received"`
	Peers     []contact `json:"peers"`
}

func (n *node) operate(ctx context.Context, op operation, body []byte) (any, []byte, error) {
	switch op.Op {
	case "call":
		ctx, cancel := context.WithTimeout(ctx, op.patience())
		defer cancel()
		response, relayed, err := n.call(ctx, op.Peer, body, op.MaxBytes)
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("the peer gave no answer in %g s", op.Seconds)
		}
		return called{relayed}, response, err
	case "meet":
		return empty{}, nil, n.meet(op.Peers)
	case "announce":
		n.announce(op.Name)
		return empty{}, nil, nil
	case "find":
		return found{n.find(ctx, op.Name)}, nil, nil
	case "drop":
		return empty{}, nil, n.drop(op.Peer)
	case "status":
		return n.status(), nil, nil
	}
	return nil, nil, fmt.Errorf("there is no operation %q", op.Op)
}

func (op operation) patience() time.Duration {
	const longest = 365 * 24 * time.Hour // more could overflow
	return time.Duration(min(op.Seconds, longest.Seconds()) * float64(time.Second))
}

func (n *node) drop(c contact) error {
	info, err := c.info()
	if err != nil {
		return err
	}
	n.gate.dropped.Store(info.ID, true)
	n.dht.RoutingTable().RemovePeer(info.ID)
	n.host.Network().ClosePeer(info.ID)
	return nil
}

func (n *node) status() status {
	return status{
		Addresses: texts(n.host.Addrs()),
		Reachable: n.presence.reachable(),
		Up:        n.up.rate(),
		Down:      n.down.rate(),
		Sent:      n.traffic.sent.Load(),
		Received:  n.traffic.received.Load(),
		Peers:     n.dialablePeers(),
	}
}

// Only reachable nodes serve the DHT, so its table tells which they are.
func (n *node) dialablePeers() []contact {
	peers := n.dht.RoutingTable().ListPeers()
	rand.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	contacts := []contact{}
	for _, id := range peers {
		if len(contacts) == mostListedPeers || n.host.Network().Connectedness(id) != network.Connected {
			continue
		}
		if c, ok := contactOf(n.host.Peerstore().PeerInfo(id)); ok && len(c.Addresses) > 0 {
			contacts = append(contacts, c)
		}
	}
	return contacts
}
