package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"
	ma "github.com/multiformats/go-multiaddr"
)

func TestOnlyPublicAddressesMayBeDialled(t *testing.T) {
	for host, public := range map[string]bool{
		"/ip4/44.0.0.2": true, "/ip6/2600::1": true, "/ip6/64:ff9b::44.0.0.2": true,
		"/ip4/10.0.0.1": false, "/ip4/127.0.0.1": false, "/ip4/169.254.0.1": false, "/ip4/100.64.0.1": false,
		"/ip6/::1": false, "/ip6/fd00::1": false, "/ip6/::ffff:10.0.0.1": false, "/ip6/64:ff9b::10.0.0.1": false,
		"/dns4/example.org": false,
	} {
		if new(gate).mayDial(ma.StringCast(host+"/tcp/1")) != public {
			t.Error(host)
		}
	}
}

func TestAnOverlongFrameIsRefusedUnread(t *testing.T) {
	_, err := readFrame(strings.NewReader("\x02\x00\x00\x00\x01\x00\x00\x04{}"), &empty{})
	expectError(t, err, "too long")
}

func TestOnlyTheParentIsServedAndCalled(t *testing.T) {
	socket := fmt.Sprint("potluck-mesh-test-", os.Getpid(), time.Now().UnixNano())
	another := parent{pid: os.Getpid() + 1, handler: socket}
	if err := another.serve(socket, nil); err != nil {
		t.Fatal(err)
	}
	_, err := another.dial(t.Context())
	expectError(t, err, "another process")
	conn, err := net.Dial("unix", "@"+socket)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(20 * time.Second))
	if _, err := conn.Read(make([]byte, 1)); err != io.EOF {
		t.Error(err)
	}
}

func TestAGreedyCallerLeavesRoomForOthers(t *testing.T) {
	var c callers
	c.start(0)
	var greedy *caller
	for range mostCallsPerPeer {
		greedy, _ = c.enter("greedy")
	}
	_, err := c.enter("greedy")
	expectError(t, err, "too many")
	c.makeRoom(t.Context(), greedy, mostHeldBytesPerPeer)
	brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err = c.makeRoom(brief, greedy, mostRequestBytes)
	expectError(t, err, "deadline")
	honest, err := c.enter("honest")
	if err == nil {
		_, err = c.makeRoom(t.Context(), honest, mostRequestBytes)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestAFullRecordStoreStillRenews(t *testing.T) {
	store, first, second := newRecordStore(1), datastore.NewKey("first"), datastore.NewKey("second")
	store.Put(t.Context(), first, nil)
	expectError(t, store.Put(t.Context(), second, nil), "no room")
	renewed := store.Put(t.Context(), first, nil)
	store.Delete(t.Context(), first)
	if added := store.Put(t.Context(), second, nil); renewed != nil || added != nil {
		t.Error(renewed, added)
	}
}

func TestTheMeterCountsOverlapOnceAndNeitherIdlenessNorFailures(t *testing.T) {
	var m meter
	m.begin(time.Unix(0, 0))
	m.begin(time.Unix(1, 0))
	m.end(time.Unix(2, 0), 100, true)
	m.end(time.Unix(4, 0), 300, true)
	m.begin(time.Unix(100, 0))
	m.end(time.Unix(200, 0), 100, false)
	if m.rate() != 100 {
		t.Error(m.rate())
	}
}
