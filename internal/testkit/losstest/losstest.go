// Package losstest has a listener that loses packets, so that the sender's operating system retransmits them.
package losstest

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Listener listens on loopback.
type Listener struct {
	net.Listener

	mu       sync.Mutex
	dropping bool
	accepted []net.Conn
}

// NeedLinux skips the test on other systems, because only Linux has socket filters.
func NeedLinux(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("losing packets needs Linux")
	}
}

// Listen starts a listener that ends with the test.
func Listen(t testing.TB) *Listener {
	t.Helper()
	var config net.ListenConfig
	config.SetMultipathTCP(false) // it takes no filter
	listener, err := config.Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return &Listener{Listener: listener}
}

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accepted = append(l.accepted, conn)
	setFilter(conn.(syscall.Conn), l.dropping)
	return conn, nil
}

// Drop starts or stops losing each incoming packet that has data, on open connections and on new ones.
func (l *Listener) Drop(on bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropping = on
	setFilter(l.Listener.(syscall.Conn), on)
	for _, conn := range l.accepted {
		setFilter(conn.(syscall.Conn), on)
	}
}

// AwaitRetransmission returns once a sender has had to repeat a packet.
func (l *Listener) AwaitRetransmission(t testing.TB) {
	t.Helper()
	l.await(t, "a retransmission", func(_, repeating int) bool { return repeating > 0 })
}

// AwaitNothingInFlight returns once all that was written to the listener has been delivered or discarded.
func (l *Listener) AwaitNothingInFlight(t testing.TB) {
	t.Helper()
	l.await(t, "the senders' queues to empty", func(queued, _ int) bool { return queued == 0 })
}

// await polls the senders' sockets until holds returns true. It reads /proc/net/tcp, which also lists sockets that have
// been closed.
func (l *Listener) await(t testing.TB, what string, holds func(queued, repeating int) bool) {
	t.Helper()
	const none = "00000000"
	port := fmt.Sprintf(":%04X", l.Addr().(*net.TCPAddr).Port)
	for limit := time.Now().Add(20 * time.Second); time.Now().Before(limit); time.Sleep(10 * time.Millisecond) {
		table, err := os.ReadFile("/proc/net/tcp")
		if err != nil {
			t.Fatal(err)
		}
		var queued, repeating int
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			remote, queues, retransmits := fields[2], fields[4], fields[6]
			if strings.HasSuffix(remote, port) && !strings.HasPrefix(queues, none) {
				queued++
				if retransmits != none {
					repeating++
				}
			}
		}
		if holds(queued, repeating) {
			return
		}
	}
	t.Fatal("still waiting for ", what)
}
