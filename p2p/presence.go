package main

import (
	"maps"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

const (
	mostOwnAddresses = 8
	mostCircuits     = 4
)

// presence is where others can find this node.
type presence struct {
	privateAddresses bool
	emitter          event.Emitter
	changing         sync.Mutex // keeps events in order

	mutex     sync.Mutex
	port      uint16
	given     ma.Multiaddr   // by the configuration
	confirmed ma.Multiaddr   // by a witness, which dialled it
	refuted   bool           // the witnesses could not
	own       []ma.Multiaddr // of its interfaces and mapped ports
	circuits  map[peer.ID]circuit
}

type circuit struct {
	address ma.Multiaddr
	bulk    bool
}

func (p *presence) publishOn(bus event.Bus) (err error) {
	p.circuits = map[peer.ID]circuit{}
	p.emitter, err = bus.Emitter(new(event.EvtLocalReachabilityChanged), eventbus.Stateful)
	return err
}

// change makes the host advertise its addresses afresh, and the DHT serve or not.
func (p *presence) change(apply func(*presence)) {
	p.changing.Lock()
	defer p.changing.Unlock()
	p.mutex.Lock()
	apply(p)
	p.mutex.Unlock()
	reachability := network.ReachabilityPrivate
	if p.reachable() {
		reachability = network.ReachabilityPublic
	}
	p.emitter.Emit(event.EvtLocalReachabilityChanged{Reachability: reachability})
}

func (p *presence) reachable() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.given != nil || p.confirmed != nil
}

func (p *presence) isBehindRouter() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.refuted
}

// ports are those at which a witness should try it: its own, and any that a router has mapped.
func (p *presence) ports() []uint16 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	ports := []uint16{p.port}
	for _, address := range p.own {
		if port := tcpPortOf(address); !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

// advertised gets all of the host's addresses, and chooses what others are told.
func (p *presence) advertised(all []ma.Multiaddr) (chosen []ma.Multiaddr) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.own = ma.FilterAddrs(all, isTCP)
	onlyLoopback := !slices.ContainsFunc(p.own, func(a ma.Multiaddr) bool { return !manet.IsIPLoopback(a) })
	own := ma.FilterAddrs(p.own, func(address ma.Multiaddr) bool {
		if isPublic(address) {
			return !p.refuted
		}
		return p.privateAddresses && (onlyLoopback || !manet.IsIPLoopback(address))
	})
	chosen = own[:min(len(own), mostOwnAddresses)]
	for _, address := range []ma.Multiaddr{p.given, p.confirmed} {
		if address != nil {
			chosen = append(chosen, address)
		}
	}
	if p.refuted {
		chosen = append(chosen, p.bestCircuits()...)
	}
	return chosen
}

// A caller takes whichever relay answers first, so those that only introduce are named only when there is no other.
func (p *presence) bestCircuits() []ma.Multiaddr {
	var bulk, narrow []ma.Multiaddr
	for _, id := range slices.Sorted(maps.Keys(p.circuits)) {
		if c := p.circuits[id]; c.bulk {
			bulk = append(bulk, c.address)
		} else {
			narrow = append(narrow, c.address)
		}
	}
	if len(bulk) == 0 {
		bulk = narrow
	}
	return bulk[:min(len(bulk), mostCircuits)]
}
