package main

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

var nat64 = netip.MustParsePrefix("64:ff9b::/32")

func has(address ma.Multiaddr, code int) bool {
	return slices.ContainsFunc(address, func(c ma.Component) bool { return c.Code() == code })
}

func isCircuit(address ma.Multiaddr) bool { return has(address, ma.P_CIRCUIT) }
func isTCP(address ma.Multiaddr) bool     { return has(address, ma.P_TCP) && !isCircuit(address) }

func ipOf(address ma.Multiaddr) (netip.Addr, bool) {
	if len(address) == 0 || (address[0].Code() != ma.P_IP4 && address[0].Code() != ma.P_IP6) {
		return netip.Addr{}, false
	}
	return netip.AddrFromSlice(address[0].RawValue())
}

// isPublic is false for a name, which may stand for anything.
func isPublic(address ma.Multiaddr) bool {
	ip, ok := ipOf(address)
	if ok && nat64.Contains(ip) {
		return isPublic(tcpAt(netip.AddrFrom4([4]byte(ip.AsSlice()[12:])), 0))
	}
	return ok && manet.IsPublicAddr(address)
}

func tcpPortOf(address ma.Multiaddr) uint16 {
	text, _ := address.ValueForProtocol(ma.P_TCP)
	port, _ := strconv.ParseUint(text, 10, 16)
	return uint16(port)
}

func family(ip netip.Addr) string {
	if ip.Is4() {
		return "ip4"
	}
	return "ip6"
}

func tcpAt(ip netip.Addr, port uint16) ma.Multiaddr {
	return ma.StringCast(fmt.Sprintf("/%s/%s/tcp/%d", family(ip), ip.WithZone(""), port))
}

func quicAt(ip netip.Addr, port uint16) ma.Multiaddr {
	return ma.StringCast(fmt.Sprintf("/%s/%s/udp/%d/quic-v1", family(ip), ip.WithZone(""), port))
}

// tcpAtHost takes an IP address or a name.
func tcpAtHost(host string, port uint16) (ma.Multiaddr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return tcpAt(ip, port), nil
	}
	return ma.NewMultiaddr(fmt.Sprintf("/dns/%s/tcp/%d", host, port))
}

func circuitVia(relay peer.ID, address ma.Multiaddr) ma.Multiaddr {
	return address.Encapsulate(ma.StringCast("/p2p/" + relay.String() + "/p2p-circuit"))
}

func relayOf(circuit ma.Multiaddr) string {
	id, _ := circuit.ValueForProtocol(ma.P_P2P)
	return id
}
