package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

// A handler's connection ends when its caller gives up.
type handler func(conn net.Conn, from contact, request []byte)

func echo(conn net.Conn, _ contact, request []byte) { writeFrame(conn, empty{}, request) }

func onLoopback(number int) config {
	return config{
		Format: format, Secret: fmt.Sprintf("potluck-secret-key-1 %064x\n", number), Campaign: "ca",
		Host: "127.0.0.1", Relaying: "none", PrivateAddresses: true,
	}
}

func started(t *testing.T, c config, handle handler) *node {
	n, err := newNode(c, func(context.Context) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			defer theirs.Close()
			var header incoming
			if request, err := readFrame(theirs, &header); err == nil {
				handle(theirs, header.Peer, request)
			}
		}()
		return ours, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.close)
	return n
}

func (n *node) close() {
	n.stop()
	n.dht.Close()
	n.host.Close()
}

func (n *node) contact() contact {
	c, _ := contactOf(n.host.Peerstore().PeerInfo(n.host.ID()))
	c.Addresses = n.status().Addresses
	return c
}

func (n *node) ask(to contact, request []byte, seconds float64) ([]byte, error) {
	_, response, err := n.operate(n.ctx, operation{Op: "call", Peer: to, MaxBytes: 1 << 20, Seconds: seconds}, request)
	return response, err
}

func expectAnswer(t *testing.T, from *node, to contact, request, wanted []byte) {
	t.Helper()
	if response, err := from.ask(to, request, 20); err != nil || !bytes.Equal(response, wanted) {
		t.Errorf("got %d bytes and %v", len(response), err)
	}
}

func expectError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, not %q", err, cause)
	}
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 20*time.Second {
			t.Fatal("waited in vain for", what)
		}
	}
}

func TestTheHandlerLearnsTheCallersKey(t *testing.T) {
	ada := started(t, onLoopback(0), echo)
	bob := started(t, onLoopback(1), func(conn net.Conn, from contact, _ []byte) { echo(conn, from, []byte(from.Key)) })
	const keyOfZeroSeed = "3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29"
	expectAnswer(t, ada, bob.contact(), nil, []byte(keyOfZeroSeed))
}

func TestACrowdCallsEachOtherAllAtOnce(t *testing.T) {
	var nodes []*node
	for number := range 4 {
		nodes = append(nodes, started(t, onLoopback(number), echo))
	}
	var calls sync.WaitGroup
	for i := range 256 {
		if from, to := nodes[i%4], nodes[i/4%4]; from != to {
			request := bytes.Repeat([]byte{byte(i)}, i*1000)
			calls.Go(func() { expectAnswer(t, from, to.contact(), request, request) })
		}
	}
	calls.Wait()
}

func TestOverlongBodiesAreRefused(t *testing.T) {
	ada, bob := started(t, onLoopback(0), echo), started(t, onLoopback(1), echo)
	_, err := ada.ask(bob.contact(), make([]byte, 1<<20+1), 20)
	expectError(t, err, "were the most")
	_, err = ada.ask(bob.contact(), make([]byte, mostRequestBytes+1), 20)
	expectError(t, err, "a request has at most")
}

func TestACallerThatGivesUpEndsTheHandler(t *testing.T) {
	ended := make(chan empty, 1)
	ada := started(t, onLoopback(0), echo)
	bob := started(t, onLoopback(1), func(conn net.Conn, from contact, request []byte) {
		if len(request) == 0 {
			echo(conn, from, nil)
			return
		}
		io.Copy(io.Discard, conn)
		ended <- empty{}
	})
	expectAnswer(t, ada, bob.contact(), nil, nil)
	_, err := ada.ask(bob.contact(), []byte("wait"), 0.5)
	expectError(t, err, "no answer in 0.5 s")
	await(t, "the handler to end", func() bool { return len(ended) == 1 })
}

func TestARestartedPeerIsReachedAtOnce(t *testing.T) {
	ada, bob := started(t, onLoopback(0), echo), started(t, onLoopback(1), echo)
	there, again := bob.contact(), onLoopback(1)
	again.Port = bob.presence.ports()[0]
	_, err := newNode(again, nil)
	expectError(t, err, "is in use")
	bob.close()
	_, err = ada.ask(there, nil, 20)
	expectError(t, err, "connection refused")
	started(t, again, echo)
	expectAnswer(t, ada, there, nil, nil)
}

func TestADroppedPeerIsNeitherCalledNorAnswered(t *testing.T) {
	ada, bob := started(t, onLoopback(0), echo), started(t, onLoopback(1), echo)
	expectAnswer(t, bob, ada.contact(), nil, nil)
	ada.drop(bob.contact())
	_, err := ada.ask(bob.contact(), nil, 20)
	expectError(t, err, "dropped")
	_, err = bob.ask(ada.contact(), nil, 20)
	expectError(t, err, "the peer")
}

func TestANameAnnouncedAloneIsFoundLaterAndItsKeyCalled(t *testing.T) {
	hub, ada, bob := started(t, onLoopback(0), echo), started(t, onLoopback(1), echo), started(t, onLoopback(2), echo)
	bob.announce("backbone")
	ada.meet([]contact{hub.contact()})
	bob.meet([]contact{hub.contact()})
	await(t, "the name", func() bool { return fmt.Sprint(ada.find(ada.ctx, "backbone")) == fmt.Sprint([]contact{bob.contact()}) })
	expectAnswer(t, ada, contact{Key: bob.contact().Key}, nil, nil)
	if others := ada.find(ada.ctx, "another"); others == nil || len(others) > 0 {
		t.Errorf("found %#v", others)
	}
}

func TestABadConfigurationNamesItsFault(t *testing.T) {
	for cause, spoil := range map[string]func(*config){
		"speaks format":     func(c *config) { c.Format++ },
		"not a Potluck key": func(c *config) { c.Secret = c.Secret[:40] },
		"not hexadecimal":   func(c *config) { c.Campaign = "" },
		"relaying is":       func(c *config) { c.Relaying = "some" },
		"outward host":      func(c *config) { c.OutwardHost = "a/b" },
	} {
		c := onLoopback(0)
		spoil(&c)
		_, err := newNode(c, nil)
		expectError(t, err, cause)
	}
}
