package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	firstRedial = 250 * time.Millisecond
	lastRedial  = 8 * time.Second
)

// friends are the peers that the parent told it to meet. It stays connected to them.
type friends struct {
	mutex   sync.Mutex
	list    []peer.AddrInfo
	since   time.Time
	keepers map[peer.ID]context.CancelFunc
}

func (f *friends) all() []peer.AddrInfo {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.list
}

func (f *friends) metAt() time.Time {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.since
}

func (f *friends) ids() []peer.ID { return peer.AddrInfosToIDs(f.all()) }

func (f *friends) find(id peer.ID) peer.AddrInfo {
	for _, info := range f.all() {
		if info.ID == id {
			return info
		}
	}
	return peer.AddrInfo{ID: id}
}

func (n *node) meet(contacts []contact) error {
	var list []peer.AddrInfo
	for _, c := range contacts {
		info, err := c.info()
		if err != nil {
			return err
		}
		if info.ID != n.host.ID() && !slices.Contains(peer.AddrInfosToIDs(list), info.ID) {
			list = append(list, info)
		}
	}
	f := &n.friends
	f.mutex.Lock()
	defer f.mutex.Unlock()
	former := f.keepers
	f.list, f.since, f.keepers = list, time.Now(), map[peer.ID]context.CancelFunc{}
	for _, info := range list {
		if f.keepers[info.ID] = former[info.ID]; former[info.ID] == nil {
			f.keepers[info.ID] = n.befriend(info.ID)
		}
		delete(former, info.ID)
	}
	for _, end := range former {
		end()
	}
	return nil
}

func (n *node) befriend(id peer.ID) context.CancelFunc {
	ctx, cancel := context.WithCancel(n.ctx)
	n.host.ConnManager().Protect(id, "friend")
	go n.keep(ctx, id)
	return func() {
		cancel()
		n.host.ConnManager().Unprotect(id, "friend")
	}
}

func (n *node) keep(ctx context.Context, id peer.ID) {
	wait := firstRedial
	for {
		n.dial(ctx, n.friends.find(id))
		if conn := n.directConn(id); conn != nil {
			n.attend(ctx, conn)
			if time.Since(conn.Stat().Opened) > lastRedial {
				wait = firstRedial
			}
		}
		// At random, so that a crowd does not return to a restarted hub all at once.
		if !sleep(ctx, wait/2+rand.N(wait/2)) {
			return
		}
		wait = min(2*wait, lastRedial)
	}
}

// attend holds a place at a friend's relay, if it needs one, until the connection ends.
func (n *node) attend(ctx context.Context, conn network.Conn) {
	defer n.forgetRelay(conn.RemotePeer())
	var due time.Time
	for !conn.IsClosed() && sleep(ctx, watchInterval) {
		if n.presence.isBehindRouter() && n.offersRelay(conn.RemotePeer()) && time.Now().After(due) {
			due = n.reserve(ctx, conn)
		}
	}
}
