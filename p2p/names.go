package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ipfs/go-cid"
	dht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p-kad-dht/records"
	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/multiformats/go-multihash"
)

const (
	copies          = 20 // of an announcement: Kademlia's k
	recordLife      = time.Hour
	renewal         = 15 * time.Minute
	announceTimeout = time.Minute
	// It announces again when the nearest nodes change, but ever more seldom, as they do all the time in a new crowd.
	firstAnnounceGap = time.Second
	lastAnnounceGap  = 30 * time.Second
	mostFound        = 32
	findTimeout      = 10 * time.Second
	findGrace        = 2 * time.Second // after the first is found, for nodes that are gone to hold up no more
)

func (n *node) startDHT() (err error) {
	n.dht, err = dht.New(n.host, dht.ProtocolPrefix(n.config.protocol("dht")), dht.Mode(dht.ModeAuto),
		dht.BucketSize(copies), dht.DisableValues(), dht.BootstrapPeersFunc(n.friends.all),
		dht.ProviderDatastore(newRecordStore(mostRecords)),
		dht.ProviderManagerOpts(records.ProvideValidity(recordLife), records.CleanupInterval(renewal)))
	return err
}

func (n *node) keyOf(name string) cid.Cid {
	hash, _ := multihash.Sum([]byte(n.config.Campaign+" "+name), multihash.SHA2_256, -1)
	return cid.NewCidV1(cid.Raw, hash)
}

func (n *node) announce(name string) {
	if _, already := n.names.LoadOrStore(name, true); !already {
		go n.keepAnnouncing(n.keyOf(name))
	}
}

func (n *node) keepAnnouncing(key cid.Cid) {
	var announced string
	var at time.Time
	gap := firstAnnounceGap
	for ; n.ctx.Err() == nil; sleep(n.ctx, watchInterval) {
		nearest := n.dht.RoutingTable().NearestPeers(kbucket.ConvertKey(string(key.Hash())), copies)
		addresses := n.host.Addrs()
		state := fmt.Sprint(nearest, addresses)
		if len(addresses) == 0 || (state == announced && time.Since(at) < renewal) {
			continue
		}
		if time.Since(at) > 2*lastAnnounceGap {
			gap = firstAnnounceGap
		}
		ctx, cancel := context.WithTimeout(n.ctx, announceTimeout)
		err := n.dht.Provide(ctx, key, len(nearest) > 0) // alone, it still tells those who ask
		cancel()
		if at = time.Now(); err == nil {
			announced = state
		}
		sleep(n.ctx, gap)
		gap = min(2*gap, lastAnnounceGap)
	}
}

// find returns others that announce the name.
func (n *node) find(ctx context.Context, name string) []contact {
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	// The parent may ask right after `meet`.
	for n.dht.RoutingTable().Size() == 0 && len(n.friends.all()) > 0 && time.Since(n.friends.metAt()) < findGrace {
		sleep(n.ctx, directPoll)
	}
	byKey := map[string]contact{}
	for info := range n.dht.FindProvidersAsync(ctx, n.keyOf(name), mostFound) {
		c, ok := contactOf(info)
		if !ok || info.ID == n.host.ID() || !n.gate.admits(info.ID) {
			continue
		}
		if len(byKey) == 0 {
			time.AfterFunc(findGrace, cancel)
		}
		byKey[c.Key] = c
	}
	return slices.AppendSeq([]contact{}, maps.Values(byKey))
}
