package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	chunkBytes = 64<<10 - 12 // with its header, one frame of yamux
	// A caller must move a chunk in this time. A slow link may be shared by hundreds of calls.
	chunkTimeout = 2 * time.Minute
)

type incoming struct {
	Peer contact `json:"peer"`
}

func (n *node) startAnswering() error {
	n.callers.start(n.config.IntakeBytes)
	n.host.SetStreamHandler(n.config.protocol("call"), func(stream network.Stream) {
		if n.answer(stream) == nil {
			stream.Close()
		} else {
			stream.Reset()
		}
	})
	return nil
}

// answer passes a call to the parent and its response back, holding one chunk at a time.
func (n *node) answer(stream network.Stream) error {
	id := stream.Conn().RemotePeer()
	from, ok := contactOf(peer.AddrInfo{ID: id})
	if !ok || !n.gate.admits(id) {
		return errors.New("the caller is not welcome")
	}
	caller, err := n.callers.enter(id)
	if err != nil {
		return err
	}
	defer n.callers.leave(id)
	stream.SetDeadline(time.Now().Add(chunkTimeout))
	length, err := readLength(stream)
	if err != nil || length > min(cmp.Or(n.config.RequestBytes, mostRequestBytes), mostRequestBytes) {
		return errors.New("the request is unfit")
	}
	ctx, cancel := context.WithTimeout(n.ctx, chunkTimeout)
	defer cancel()
	release, err := n.callers.makeRoom(ctx, caller, length)
	if err != nil {
		return err
	}
	defer release()
	handler, err := n.dialHandler(ctx)
	if err != nil {
		return err
	}
	defer handler.Close()
	if err := n.passRequest(stream, handler, from, length); err != nil {
		return err
	}
	return n.passResponse(handler, stream)
}

func (n *node) passRequest(stream network.Stream, handler net.Conn, from contact, length int) error {
	if err := writeHeader(handler, incoming{from}, length); err != nil {
		return err
	}
	if err := n.down.time(length, func() error { return pass(handler, stream, length, stream.SetDeadline) }); err != nil {
		return err
	}
	_, err := stream.Write([]byte{0})
	return err
}

func (n *node) passResponse(handler net.Conn, stream network.Stream) error {
	stream.SetDeadline(time.Time{}) // the caller decides how long the handler may take
	ended := make(chan error, 1)
	go func() {
		_, err := stream.Read(make([]byte, 1))
		handler.Close()
		ended <- err
	}()
	var header failure
	length, err := readHeader(handler, &header)
	if err != nil || header.Error != "" {
		return errors.New("the handler gave no response")
	}
	return n.up.time(length, func() error {
		stream.SetDeadline(time.Now().Add(chunkTimeout))
		_, err := stream.Write(binary.LittleEndian.AppendUint32(nil, uint32(length)))
		if err == nil && fits(stream, length) {
			err = pass(stream, handler, length, stream.SetDeadline)
		}
		if err != nil {
			return err
		}
		if <-ended != io.EOF {
			return errors.New("the caller did not take the response")
		}
		return nil
	})
}

func pass(to io.Writer, from io.Reader, length int, setDeadline func(time.Time) error) error {
	buffer := pool.Get(min(length, chunkBytes))
	defer pool.Put(buffer)
	for ; length > 0; length -= len(buffer) {
		chunk := buffer[:min(length, len(buffer))]
		setDeadline(time.Now().Add(chunkTimeout))
		if _, err := io.ReadFull(from, chunk); err != nil {
			return err
		}
		if _, err := to.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}
