package main

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/protocol"
)

const format = 1

type config struct {
	Format           int    `json:"format"`
	Secret           string `json:"secret"`
	Campaign         string `json:"campaign"`
	Host             string `json:"host"`
	Port             uint16 `json:"port"`
	OutwardHost      string `json:"outward_host"`
	Relaying         string `json:"relaying"`
	PrivateAddresses bool   `json:"private_addresses"`
	MapPorts         bool   `json:"map_ports"`
	LocalDiscovery   bool   `json:"local_discovery"`
	RequestBytes     int    `json:"request_bytes"` // 0 for the most that a call can carry
	IntakeBytes      int64  `json:"intake_bytes"`
	Socket           string `json:"socket"`
	Handler          string `json:"handler"`
}

func (c config) check() error {
	if c.Format != format {
		return fmt.Errorf("potluck-mesh speaks format %d, not %d: install it together with potluck", format, c.Format)
	}
	if id, err := hex.DecodeString(c.Campaign); err != nil || len(id) == 0 {
		return errors.New("the campaign's id is not hexadecimal")
	}
	if _, known := circuitLimits[c.Relaying]; !known && c.relays() {
		return fmt.Errorf("relaying is %q, and must be none, introductions or all", c.Relaying)
	}
	return nil
}

func (c config) relays() bool { return c.Relaying != "none" }

func (c config) identity() (crypto.PrivKey, error) {
	digits, labelled := strings.CutPrefix(strings.TrimSpace(c.Secret), "potluck-secret-key-1 ")
	seed, err := hex.DecodeString(digits)
	if !labelled || err != nil || len(seed) != ed25519.SeedSize {
		return nil, errors.New("the secret is not a Potluck key")
	}
	return crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed))
}

// tag stands for the campaign. libp2p lists its protocols to whoever connects, and the id is part of the link.
func (c config) tag() string {
	sum := sha256.Sum256([]byte("potluck-mesh " + c.Campaign))
	return hex.EncodeToString(sum[:16])
}

func (c config) protocol(name string) protocol.ID {
	return protocol.ID(fmt.Sprintf("/potluck/%d/%s/%s", format, c.tag(), name))
}
