package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	pool "github.com/libp2p/go-buffer-pool"
)

// A frame is the lengths of its header and body, as little-endian u32, then the JSON header, then the body.
const (
	mostHeaderBytes = 1 << 20
	mostBodyBytes   = 64 << 20
)

type empty struct{}

type failure struct {
	Error string `json:"error"`
}

// readHeader leaves the body to be read, and returns its length.
func readHeader(r io.Reader, header any) (int, error) {
	var lengths [2]uint32
	if err := binary.Read(r, binary.LittleEndian, &lengths); err != nil {
		return 0, fmt.Errorf("no frame came: %w", err)
	}
	if lengths[0] > mostHeaderBytes || lengths[1] > mostBodyBytes {
		return 0, fmt.Errorf("a frame of %d and %d bytes is too long", lengths[0], lengths[1])
	}
	text := make([]byte, lengths[0])
	if _, err := io.ReadFull(r, text); err != nil {
		return 0, err
	}
	return int(lengths[1]), json.Unmarshal(text, header)
}

// readFrame returns the body, which may be given back to the pool.
func readFrame(r io.Reader, header any) ([]byte, error) {
	length, err := readHeader(r, header)
	if err != nil {
		return nil, err
	}
	body := pool.Get(length)
	_, err = io.ReadFull(r, body)
	return body, err
}

func writeHeader(w io.Writer, header any, bodyBytes int) error {
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	lengths := binary.LittleEndian.AppendUint32(nil, uint32(len(text)))
	lengths = binary.LittleEndian.AppendUint32(lengths, uint32(bodyBytes))
	_, err = w.Write(append(lengths, text...))
	return err
}

func writeFrame(w io.Writer, header any, body []byte) error {
	if err := writeHeader(w, header, len(body)); err != nil || len(body) == 0 {
		return err
	}
	_, err := w.Write(body)
	return err
}
