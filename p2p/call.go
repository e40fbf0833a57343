package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	pool "github.com/libp2p/go-buffer-pool"
	"github.com/libp2p/go-libp2p/core/network"
)

// A call is one stream. The caller sends a length, as a little-endian u32, and the request. The other side sends one
// byte when it has all of that, and later a length and the response. The caller closes the stream when it has that.
// So each side knows when its bytes have arrived.
const (
	mostRequestBytes = 8 << 20
	mostNarrowBytes  = introductionBytes / 2
)

var errNarrow = errors.New("the peer is reached only through a relay that carries no bulk: a backbone would")

func (n *node) call(ctx context.Context, c contact, request []byte, maxBytes uint64) ([]byte, bool, error) {
	info, err := c.info()
	if err != nil {
		return nil, false, err
	}
	if len(request) > mostRequestBytes {
		return nil, false, fmt.Errorf("a request has at most %d bytes, not %d", mostRequestBytes, len(request))
	}
	if err := n.connect(ctx, info); err != nil {
		return nil, false, err
	}
	stream, err := n.host.NewStream(network.WithAllowLimitedConn(ctx, "call"), info.ID, n.config.protocol("call"))
	if err != nil {
		return nil, false, fmt.Errorf("the peer takes no calls of this campaign: %w", err)
	}
	defer context.AfterFunc(ctx, func() { stream.Reset() })()
	var response []byte
	if err = n.sendRequest(stream, request); err == nil {
		response, err = n.receiveResponse(stream, min(maxBytes, mostBodyBytes))
	}
	if err != nil {
		stream.Reset()
		return nil, false, err
	}
	stream.Close()
	return response, isCircuit(stream.Conn().RemoteMultiaddr()), nil
}

func (n *node) sendRequest(stream network.Stream, request []byte) error {
	if !fits(stream, len(request)) {
		return errNarrow
	}
	return n.up.time(len(request), func() error {
		message := binary.LittleEndian.AppendUint32(pool.Get(4 + len(request))[:0], uint32(len(request)))
		defer pool.Put(message)
		_, err := stream.Write(append(message, request...))
		if err == nil {
			_, err = io.ReadFull(stream, make([]byte, 1))
		}
		return brokenOff(err)
	})
}

func (n *node) receiveResponse(stream network.Stream, maxBytes uint64) ([]byte, error) {
	length, err := readLength(stream)
	if err != nil {
		return nil, brokenOff(err)
	}
	if uint64(length) > maxBytes {
		return nil, fmt.Errorf("the peer answers with %d bytes, where %d were the most", length, maxBytes)
	}
	if !fits(stream, length) {
		return nil, errNarrow
	}
	response := pool.Get(length)
	return response, n.down.time(length, func() error {
		_, err := io.ReadFull(stream, response)
		return brokenOff(err)
	})
}

// What cannot get through a relay is not begun, as it would end the circuit for the small calls too.
func fits(stream network.Stream, length int) bool {
	return length <= mostNarrowBytes || !isNarrow(stream.Conn())
}

func readLength(r io.Reader) (int, error) {
	var length uint32
	err := binary.Read(r, binary.LittleEndian, &length)
	return int(length), err
}

func brokenOff(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the peer broke off the call: %w", err)
}
