// potluck-mesh gives its parent, potluck, a campaign's peer links: libp2p and a Kademlia DHT. It knows nothing of what
// it carries. docs/formats.md describes the sockets between the two.
package main

import (
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	golog "github.com/ipfs/go-log/v2"
	"github.com/libp2p/go-libp2p/gologshim"
)

func main() {
	// The terminal's signals reach the parent too, which still needs its links to say farewell.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM)
	silenceLibraries()
	if err := start(); err != nil {
		writeFrame(os.Stdout, failure{err.Error()}, nil)
		os.Exit(1)
	}
	writeFrame(os.Stdout, empty{}, nil)
	io.Copy(io.Discard, os.Stdin)
}

func start() error {
	var c config
	if _, err := readFrame(os.Stdin, &c); err != nil {
		return err
	}
	parent := parent{pid: os.Getppid(), handler: c.Handler}
	n, err := newNode(c, parent.dial)
	if err != nil {
		return err
	}
	return parent.serve(c.Socket, n.operate)
}

// Stderr is the user's terminal. libp2p's own variable brings its logs back.
func silenceLibraries() {
	if os.Getenv("GOLOG_LOG_LEVEL") != "" {
		return
	}
	log.SetOutput(io.Discard)
	gologshim.SetDefaultHandler(slog.DiscardHandler)
	golog.SetupLogging(golog.Config{Level: golog.LevelFatal})
}
