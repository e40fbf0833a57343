package main

import (
	"encoding/hex"
	"fmt"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	mostAddresses     = 16
	mostAddressLength = 512
)

// contact is a peer as the parent knows it.
type contact struct {
	Key       string   `json:"key"`
	Addresses []string `json:"addresses"`
}

// info skips addresses that it cannot read: they come from other peers, whose version may be newer.
func (c contact) info() (info peer.AddrInfo, err error) {
	raw, _ := hex.DecodeString(c.Key)
	key, err := crypto.UnmarshalEd25519PublicKey(raw)
	if err != nil {
		return info, fmt.Errorf("%q is not a peer's key", c.Key)
	}
	for _, text := range c.Addresses[:min(len(c.Addresses), mostAddresses)] {
		if address, err := ma.NewMultiaddr(text); err == nil {
			info.Addrs = append(info.Addrs, address)
		}
	}
	info.ID, err = peer.IDFromPublicKey(key)
	return info, err
}

// contactOf fails for a peer with another kind of key, which is no Potluck.
func contactOf(info peer.AddrInfo) (contact, bool) {
	key, err := info.ID.ExtractPublicKey()
	if err != nil || key.Type() != crypto.Ed25519 {
		return contact{}, false
	}
	raw, err := key.Raw()
	return contact{hex.EncodeToString(raw), texts(info.Addrs)}, err == nil
}

func texts(addresses []ma.Multiaddr) []string {
	all := []string{}
	for _, address := range addresses {
		if text := address.String(); len(all) < mostAddresses && len(text) <= mostAddressLength {
			all = append(all, text)
		}
	}
	return all
}
