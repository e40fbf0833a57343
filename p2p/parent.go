package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
)

const socketRetry = 5 * time.Millisecond

// parent is the process that started this one. Any process can reach an abstract socket, so both check the pid.
type parent struct {
	pid     int
	handler string
}

type operator func(context.Context, operation, []byte) (header any, body []byte, err error)

func (p parent) serve(socket string, operate operator) error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@" + socket})
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			switch {
			case err != nil: // out of descriptors, for now
				time.Sleep(socketRetry)
			case p.holds(conn):
				go answerOperation(conn, operate)
			default:
				conn.Close()
			}
		}
	}()
	return nil
}

func answerOperation(conn net.Conn, operate operator) {
	defer conn.Close()
	var op operation
	request, err := readFrame(conn, &op)
	defer pool.Put(request)
	if err != nil {
		writeFrame(conn, failure{err.Error()}, nil)
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		io.Copy(io.Discard, conn)
		cancel()
	}()
	header, body, err := operate(ctx, op, request)
	defer pool.Put(body)
	if err != nil {
		writeFrame(conn, failure{err.Error()}, nil)
		return
	}
	writeFrame(conn, header, body)
}

// dial connects to the parent's handler of calls.
func (p parent) dial(ctx context.Context) (net.Conn, error) {
	for {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: "@" + p.handler})
		if errors.Is(err, syscall.EAGAIN) && sleep(ctx, socketRetry) { // its backlog is full
			continue
		}
		if err != nil {
			return nil, err
		}
		if !p.holds(conn) {
			conn.Close()
			return nil, fmt.Errorf("another process listens at %s", p.handler)
		}
		return conn, nil
	}
}

func (p parent) holds(conn *net.UnixConn) (same bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) {
			other, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
			same = err == nil && int(other.Pid) == p.pid
		})
	}
	return same
}
