package main

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/metrics"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
)

const (
	leastTimedBytes = 64 << 10
	longestSpell    = 10 * time.Second // so that a link that is never idle is measured too
	halfLife        = 20 * time.Second // of busy time
)

// meter measures one direction of the link, over the spells in which some large body is in flight.
type meter struct {
	mutex    sync.Mutex
	inFlight int
	began    time.Time // the spell
	arrived  int
	spoiled  bool // a failed transfer may have stalled, which says nothing of this link

	bytes, seconds float64 // of earlier spells, fading
}

// time runs a transfer that returns when the body has arrived.
func (m *meter) time(length int, transfer func() error) error {
	if length < leastTimedBytes {
		return transfer()
	}
	m.begin(time.Now())
	err := transfer()
	m.end(time.Now(), length, err == nil)
	return err
}

func (m *meter) begin(now time.Time) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.inFlight++; m.inFlight == 1 {
		m.began = now
	}
}

func (m *meter) end(now time.Time, length int, arrived bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.inFlight--
	m.arrived += length
	m.spoiled = m.spoiled || !arrived
	spell := now.Sub(m.began)
	if m.inFlight > 0 && spell < longestSpell {
		return
	}
	if !m.spoiled {
		fade := math.Exp2(-spell.Seconds() / halfLife.Seconds())
		m.bytes, m.seconds = m.bytes*fade+float64(m.arrived), m.seconds*fade+spell.Seconds()
	}
	m.began, m.arrived, m.spoiled = now, 0, false
}

// rate is in bytes a second, and 0 until it is known.
func (m *meter) rate() float64 {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.seconds == 0 {
		return 0
	}
	return m.bytes / m.seconds
}

// traffic counts the bytes of all streams. libp2p's own counter lags by a second.
type traffic struct {
	metrics.Reporter // the rest of which libp2p never calls
	relays           bool
	sent, received   atomic.Int64
}

// At its ends, a circuit's bytes are already counted as those of the streams inside it.
func (t *traffic) counts(id protocol.ID) bool {
	return t.relays || (id != proto.ProtoIDv2Hop && id != proto.ProtoIDv2Stop)
}

func (t *traffic) LogSentMessage(int64) {}
func (t *traffic) LogRecvMessage(int64) {}

func (t *traffic) LogSentMessageStream(bytes int64, id protocol.ID, _ peer.ID) {
	if t.counts(id) {
		t.sent.Add(bytes)
	}
}

func (t *traffic) LogRecvMessageStream(bytes int64, id protocol.ID, _ peer.ID) {
	if t.counts(id) {
		t.received.Add(bytes)
	}
}
