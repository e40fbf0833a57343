package main

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p"
	dht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"go.uber.org/fx"
	"golang.org/x/sync/singleflight"
)

type node struct {
	config config
	ctx    context.Context // of the work in the background
	stop   context.CancelFunc

	host     host.Host
	identify identify.IDService
	udp      *quicreuse.ConnManager
	dht      *dht.IpfsDHT
	punching *holepunch.Service
	gate     gate

	presence  presence
	friends   friends
	witness   witness
	sightings sightings
	dials     singleflight.Group
	names     sync.Map // that it announces

	dialHandler func(context.Context) (net.Conn, error)
	callers     callers
	up, down    meter
	traffic     traffic
}

func newNode(c config, dialHandler func(context.Context) (net.Conn, error)) (*node, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	n := &node{config: c, dialHandler: dialHandler}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.gate.privateAddresses = c.PrivateAddresses
	n.presence.privateAddresses = c.PrivateAddresses
	n.traffic.relays = c.relays()
	// It listens only when it has all its protocols, so that the first peer hears of them.
	for _, step := range []func() error{
		n.startHost, n.startDHT, n.startAnswering, n.startWitness, n.startRelay, n.startSightings,
		n.startPunching, n.startListening, n.startLocalDiscovery,
	} {
		if err := step(); err != nil {
			n.stop()
			return nil, err
		}
	}
	return n, nil
}

func (n *node) startHost() error {
	key, err := n.config.identity()
	if err != nil {
		return err
	}
	limits, err := resourceLimits(n.config.relays())
	if err != nil {
		return err
	}
	options := []libp2p.Option{
		libp2p.Identity(key), libp2p.UserAgent("potluck"), libp2p.ConnectionGater(&n.gate), limits,
		overTCP(), overQUIC(), libp2p.EnableRelay(), libp2p.SwarmOpts(swarm.WithDialRanker(rankAddresses)),
		libp2p.BandwidthReporter(&n.traffic), libp2p.WithFxOption(fx.Populate(&n.identify, &n.udp)),
		// libp2p's own ways to learn addresses want several witnesses, all public. A campaign may have only its hub.
		libp2p.AddrsFactory(n.presence.advertised), libp2p.DisableIdentifyAddressDiscovery(),
		libp2p.ForceReachabilityPrivate(),
	}
	if n.config.MapPorts {
		options = append(options, libp2p.NATPortMap())
	}
	if n.host, err = libp2p.New(options...); err != nil {
		return err
	}
	tuneQUIC(n.udp.ClientConfig())
	return n.presence.publishOn(n.host.EventBus())
}

func (n *node) startLocalDiscovery() error {
	if !n.config.LocalDiscovery {
		return nil
	}
	service := "_pl" + n.config.tag()[:12] + "._udp" // a service's name has at most 15 letters
	if err := mdns.NewMdnsService(n.host, service, n).Start(); err != nil {
		return fmt.Errorf("local discovery did not start: %w", err)
	}
	return nil
}

// HandlePeerFound is how mDNS reports. The gate still decides what is dialled.
func (n *node) HandlePeerFound(info peer.AddrInfo) { n.host.Connect(n.ctx, info) }

// isMember tells whether a connected peer says that it is of this campaign.
func (n *node) isMember(id peer.ID) bool {
	for _, conn := range n.host.Network().ConnsToPeer(id) {
		<-n.identify.IdentifyWait(conn)
	}
	known, _ := n.host.Peerstore().FirstSupportedProtocol(id, n.config.protocol("call"))
	return known != ""
}

// sleep is false if the context ended first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
