package connectortest

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorsill/doorsill/internal/testkit/losstest"
)

// Wire is a TCP relay in front of a target, which can lose a reply.
type Wire struct {
	// Addr is where it listens, as host:port.
	Addr string

	listener *losstest.Listener
	dropMark atomic.Pointer[string]
	mark     atomic.Pointer[string]
	cuts     atomic.Int64
	open     sync.Map
}

// Relay starts a relay to a host:port on loopback. It is closed when the test ends.
func Relay(t testing.TB, target string) *Wire {
	t.Helper()
	listener := losstest.Listen(t)
	w := &Wire{Addr: listener.Addr().String(), listener: listener}
	t.Cleanup(w.Close)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go w.forward(client, target)
		}
	}()
	return w
}

// CutAfter lets the next request that contains mark reach the target, and closes the connection when the target starts
// to answer.
func (w *Wire) CutAfter(mark string) { w.mark.Store(&mark) }

// Cuts is how many replies have been lost.
func (w *Wire) Cuts() int { return int(w.cuts.Load()) }

// Close ends every connection, and refuses new ones.
func (w *Wire) Close() {
	_ = w.listener.Close()
	for conn := range w.open.Range {
		_ = conn.(net.Conn).Close()
	}
}

func (w *Wire) forward(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	w.open.Store(client, nil)
	var cutReply atomic.Bool
	go copyWhile(server, client, func(data []byte) bool {
		if mark := w.mark.Load(); mark != nil && bytes.Contains(data, []byte(*mark)) && w.mark.CompareAndSwap(mark, nil) {
			cutReply.Store(true)
		}
		if mark := w.dropMark.Load(); mark != nil && bytes.Contains(data, []byte(*mark)) {
			w.dropMark.Store(nil)
			w.listener.Drop(true)
		}
		return true
	})
	copyWhile(client, server, func([]byte) bool {
		if cutReply.Load() {
			w.cuts.Add(1)
		}
		return !cutReply.Load()
	})
}

func copyWhile(to, from net.Conn, passes func([]byte) bool) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
