package main

import (
	"context"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	tls "github.com/libp2p/go-libp2p/p2p/security/tls"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/quic-go/quic-go"
	"golang.org/x/sys/unix"
)

const (
	longestSilence = 15 * time.Second
	probeInterval  = 5 * time.Second
	// yamux's pings queue behind data, for long on a slow link that many share. So silence is the kernel's to judge.
	longestPing = 60 * time.Second
	// What the kernel holds unsent delays every other call on the connection.
	mostUnsentBytes = 128 << 10
	relayDelay      = 500 * time.Millisecond
)

func init() { swarm.BackoffMax = 15 * time.Second } // for the DHT's dials; a call's ignore it

func overTCP() libp2p.Option {
	muxer := *yamux.DefaultTransport
	muxer.ConnectionWriteTimeout = longestPing
	return libp2p.ChainOptions(
		libp2p.NoListenAddrs, libp2p.DisableMetrics(), libp2p.Ping(false),
		libp2p.Security(tls.ID, tls.New), libp2p.Muxer(yamux.ID, &muxer),
		// Failed hole punches would otherwise turn UDP off for good peers too.
		libp2p.UDPBlackHoleSuccessCounter(nil), libp2p.IPv6BlackHoleSuccessCounter(nil),
		libp2p.Transport(func(u transport.Upgrader, resources network.ResourceManager) (*tcp.TcpTransport, error) {
			return tcp.NewTCPTransport(tuningUpgrader{u}, resources, nil)
		}),
	)
}

func overQUIC() libp2p.Option { return libp2p.Transport(libp2pquic.NewTransport) }

// Both ends of a connection take the shorter timeout, so the dialler's is enough.
func tuneQUIC(c *quic.Config) { c.MaxIdleTimeout, c.KeepAlivePeriod = longestSilence, probeInterval }

// rankAddresses leaves QUIC out where there is TCP, which costs less CPU and tells at once that nobody listens. Hole
// punching does not ask here, and tries both.
func rankAddresses(addresses []ma.Multiaddr) (ranked []network.AddrDelay) {
	hasTCP := slices.ContainsFunc(addresses, isTCP)
	for _, address := range addresses {
		if isCircuit(address) {
			ranked = append(ranked, network.AddrDelay{Addr: address, Delay: relayDelay})
		} else if isTCP(address) || !hasTCP {
			ranked = append(ranked, network.AddrDelay{Addr: address})
		}
	}
	return ranked
}

// tuningUpgrader sees each TCP socket after libp2p has set its own options.
type tuningUpgrader struct{ transport.Upgrader }

func (u tuningUpgrader) Upgrade(ctx context.Context, t transport.Transport, conn manet.Conn, way network.Direction,
	id peer.ID, scope network.ConnManagementScope) (transport.CapableConn, error) {
	tuneTCP(conn)
	return u.Upgrader.Upgrade(ctx, t, conn, way, id, scope)
}

func (u tuningUpgrader) UpgradeGatedMaListener(t transport.Transport, l transport.GatedMaListener) transport.Listener {
	return u.Upgrader.UpgradeGatedMaListener(t, tuningListener{l})
}

type tuningListener struct{ transport.GatedMaListener }

func (l tuningListener) Accept() (manet.Conn, network.ConnManagementScope, error) {
	conn, scope, err := l.GatedMaListener.Accept()
	if err == nil {
		tuneTCP(conn)
	}
	return conn, scope, err
}

func tuneTCP(conn manet.Conn) {
	socket, ok := conn.(interface {
		syscall.Conn
		SetKeepAliveConfig(net.KeepAliveConfig) error
	})
	if !ok {
		return
	}
	socket.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: probeInterval, Interval: probeInterval / 5})
	if raw, err := socket.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) {
			unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(longestSilence.Milliseconds()))
			unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, mostUnsentBytes)
		})
	}
}
