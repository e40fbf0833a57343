package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	ma "github.com/multiformats/go-multiaddr"
)

const portTries = 16

func (n *node) startListening() error {
	resolved, err := net.ResolveIPAddr("ip", n.config.Host)
	if err != nil || resolved.IP == nil {
		return fmt.Errorf("cannot listen on %q, which is no address", n.config.Host)
	}
	ip, _ := netip.AddrFromSlice(resolved.IP)
	ip = ip.Unmap()
	port, err := n.listen(ip)
	// The kernel picks a port that is free for TCP, and it may not be for UDP.
	for try := 1; try < portTries && n.config.Port == 0 && errors.Is(err, syscall.EADDRINUSE); try++ {
		port, err = n.listen(ip)
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d is in use: choose another for peer links", n.config.Port)
	}
	if err != nil {
		return fmt.Errorf("cannot listen for peers: %w", err)
	}
	var given ma.Multiaddr
	if n.config.OutwardHost != "" {
		if given, err = tcpAtHost(n.config.OutwardHost, port); err != nil {
			return fmt.Errorf("the outward host %q is no address or name", n.config.OutwardHost)
		}
	} else if ip.IsLoopback() && n.config.PrivateAddresses {
		given = tcpAt(ip, port)
	}
	n.presence.change(func(p *presence) { p.given, p.port = given, port })
	if given == nil {
		go n.watchReachability()
	}
	return nil
}

// listen uses one port number for TCP and QUIC.
func (n *node) listen(ip netip.Addr) (uint16, error) {
	port, err := freePort(netip.AddrPortFrom(ip, n.config.Port))
	if err != nil {
		return 0, err
	}
	addresses := []ma.Multiaddr{tcpAt(ip, port), quicAt(ip, port)}
	if ip == netip.IPv6Unspecified() {
		addresses = append(addresses, tcpAt(netip.IPv4Unspecified(), port), quicAt(netip.IPv4Unspecified(), port))
	}
	return port, n.host.Network().Listen(addresses...)
}

// libp2p binds with SO_REUSEPORT, and so would silently share a port with another node.
func freePort(wanted netip.AddrPort) (uint16, error) {
	tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(wanted))
	if err != nil {
		return 0, err
	}
	defer tcp.Close()
	port := tcp.Addr().(*net.TCPAddr).AddrPort().Port()
	udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(wanted.Addr(), port)))
	if err != nil {
		return 0, err
	}
	return port, udp.Close()
}
