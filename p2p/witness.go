package main

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	dialBackTimeout   = 3 * time.Second
	testimonyTimeout  = 10 * time.Second
	mostDialBacks     = 256
	mostPorts         = 2
	mostQuestionBytes = 1024
)

// Every node is a witness for others: it says where it sees them, and whether it can dial them there.
type question struct {
	Ports []uint16 `json:"ports"`
}

type testimony struct {
	Seen    string `json:"seen"`
	Reached uint16 `json:"reached"` // one of the ports, or 0
}

type witness struct {
	// It has another key and other ports than the node, so neither a connection nor a router's mapping is reused.
	stranger host.Host
	room     chan empty
	dialling sync.Map // of peer.ID
}

func (n *node) startWitness() (err error) {
	n.witness.room = make(chan empty, mostDialBacks)
	n.witness.stranger, err = libp2p.New(overTCP(), libp2p.ConnectionGater(&n.gate), libp2p.UserAgent("potluck"),
		libp2p.ResourceManager(&network.NullResourceManager{}), libp2p.DisableIdentifyAddressDiscovery())
	n.host.SetStreamHandler(n.config.protocol("witness"), n.testify)
	return err
}

func (n *node) testify(stream network.Stream) {
	defer stream.Close()
	stream.SetDeadline(time.Now().Add(testimonyTimeout))
	id, seen := stream.Conn().RemotePeer(), stream.Conn().RemoteMultiaddr()
	var q question
	if isCircuit(seen) || json.NewDecoder(io.LimitReader(stream, mostQuestionBytes)).Decode(&q) != nil {
		return
	}
	if _, busy := n.witness.dialling.LoadOrStore(id, true); busy {
		return
	}
	defer n.witness.dialling.Delete(id)
	select {
	case n.witness.room <- empty{}:
		defer func() { <-n.witness.room }()
	default:
		return
	}
	json.NewEncoder(stream).Encode(testimony{seen.String(), n.firstOpenPort(id, seen, q.Ports)})
}

// It dials only the address that the question came from, so nobody can aim it at a third party.
func (n *node) firstOpenPort(id peer.ID, seen ma.Multiaddr, ports []uint16) uint16 {
	ip, ok := ipOf(seen)
	for _, port := range ports[:min(len(ports), mostPorts)] {
		if ok && n.gate.mayDial(seen) && n.witness.reaches(n.ctx, id, tcpAt(ip, port)) {
			// The peer will push this news, but libp2p drops pushes when many come from one network.
			n.host.Peerstore().AddAddr(id, tcpAt(ip, port), peerstore.ConnectedAddrTTL)
			n.dht.RoutingTable().TryAddPeer(id, true, true)
			return port
		}
	}
	return 0
}

func (w *witness) reaches(ctx context.Context, id peer.ID, address ma.Multiaddr) bool {
	ctx, cancel := context.WithTimeout(ctx, dialBackTimeout)
	defer cancel()
	conn, err := w.stranger.Network().(*swarm.Swarm).TransportForDialing(address).Dial(ctx, address, id)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// askWitness returns where the witness sees this node, and the port at which it reached it.
func askWitness(stream io.ReadWriter, ports []uint16) (seen ma.Multiaddr, reached uint16, err error) {
	if err := json.NewEncoder(stream).Encode(question{ports}); err != nil {
		return nil, 0, err
	}
	var t testimony
	if err := json.NewDecoder(io.LimitReader(stream, mostQuestionBytes)).Decode(&t); err != nil {
		return nil, 0, err
	}
	if slices.Contains(ports, t.Reached) {
		reached = t.Reached
	}
	seen, err = ma.NewMultiaddr(t.Seen)
	return seen, reached, err
}
