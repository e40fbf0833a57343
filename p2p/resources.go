package main

import (
	"github.com/libp2p/go-libp2p"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/net/connmgr"
	"github.com/libp2p/go-libp2p/x/rate"
)

// libp2p counts a stream's whole window as memory, 256 KiB at least, though an honest stream leaves it empty.
const (
	mostConnections        = 2048
	mostWindowBytes        = 2 << 30
	relayFactor            = 4 // a hub or backbone has so many times those two
	mostConnectionsPerPeer = 8
	mostStreamsPerPeer     = 1024
	mostWindowBytesPerPeer = 384 << 20
)

// resourceLimits replaces libp2p's, which admit eight connections from one address, and few in their handshakes.
func resourceLimits(relays bool) (libp2p.Option, error) {
	connections, memory := mostConnections, rcmgr.LimitVal64(mostWindowBytes)
	if relays {
		connections, memory = connections*relayFactor, memory*relayFactor
	}
	limits := rcmgr.PartialLimitConfig{
		System:    rcmgr.ResourceLimits{Conns: rcmgr.LimitVal(connections), Memory: memory},
		Transient: rcmgr.ResourceLimits{Conns: rcmgr.LimitVal(connections / 2), Memory: memory / 2},
		PeerDefault: rcmgr.ResourceLimits{
			Conns: mostConnectionsPerPeer, Streams: mostStreamsPerPeer, Memory: mostWindowBytesPerPeer,
		},
	}
	resources, err := rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)),
		rcmgr.WithMetricsDisabled(), rcmgr.WithConnRateLimiters(&rate.Limiter{}),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: connections / 2}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: connections / 2}}))
	if err != nil {
		return nil, err
	}
	trimmer, err := connmgr.NewConnManager(connections/2, connections*3/4)
	return libp2p.ChainOptions(libp2p.ResourceManager(resources), libp2p.ConnectionManager(trimmer)), err
}
