package main

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"
)

// Each call that is being answered costs the parent a thread, and the memory of its request.
const (
	mostCalls            = 1024
	mostCallsPerPeer     = 256
	mostHeldBytes        = 512 << 20
	mostHeldBytesPerPeer = 64 << 20
	smallRequestBytes    = 16 << 10 // these never wait behind large ones
)

type callers struct {
	held        *semaphore.Weighted
	heldPerPeer int64

	mutex  sync.Mutex
	calls  int
	byPeer map[peer.ID]*caller
}

type caller struct {
	calls int
	held  *semaphore.Weighted
}

// start takes the most bytes that all requests may hold, or 0 for the usual.
func (c *callers) start(heldBytes int64) {
	heldBytes = cmp.Or(heldBytes, mostHeldBytes)
	c.held, c.heldPerPeer = semaphore.NewWeighted(heldBytes), min(heldBytes/2, mostHeldBytesPerPeer)
	c.byPeer = map[peer.ID]*caller{}
}

func (c *callers) enter(id peer.ID) (*caller, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	one := c.byPeer[id]
	if one == nil {
		one = &caller{held: semaphore.NewWeighted(c.heldPerPeer)}
	}
	if c.calls == mostCalls || one.calls == mostCallsPerPeer {
		return nil, errors.New("too many calls")
	}
	c.byPeer[id] = one
	c.calls++
	one.calls++
	return one, nil
}

func (c *callers) leave(id peer.ID) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.calls--
	if c.byPeer[id].calls--; c.byPeer[id].calls == 0 {
		delete(c.byPeer, id)
	}
}

// makeRoom waits until a request of this length may be held.
func (c *callers) makeRoom(ctx context.Context, one *caller, length int) (release func(), err error) {
	if length <= smallRequestBytes {
		return func() {}, nil
	}
	bytes := int64(length)
	if err := one.held.Acquire(ctx, bytes); err != nil {
		return nil, err
	}
	if err := c.held.Acquire(ctx, bytes); err != nil {
		one.held.Release(bytes)
		return nil, err
	}
	return func() {
		c.held.Release(bytes)
		one.held.Release(bytes)
	}, nil
}
