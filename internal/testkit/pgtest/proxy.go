package pgtest

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy forwards TCP connections on loopback, and can redirect, cut or silence them. A silenced connection drops all
// data in both directions, and does not pass on a close.
type Proxy struct {
	listener net.Listener

	mu          sync.Mutex
	to          string
	links       map[*link]bool
	partitioned bool
	trap        *trap
}

type link struct {
	client, server net.Conn
	silent         atomic.Bool
}

type trap struct {
	match  func([]byte) bool
	keep   int
	sprung chan struct{}
}

// NewProxy starts a proxy to a host and port. It ends with the test.
func NewProxy(t testing.TB, to string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p := &Proxy{listener: listener, to: to, links: map[*link]bool{}}
	t.Cleanup(p.Close)
	go p.accept()
	return p
}

// Addr is the proxy's host and port.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Redirect sends new connections to another host and port. Open connections are not affected.
func (p *Proxy) Redirect(to string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.to = to
}

// Cut closes the open connections, silent ones too.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
	clear(p.links)
}

// Close cuts the open connections, and refuses new ones.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
}

// Silence makes the open connections silent. New ones work.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.silent.Store(true)
	}
}

// Partition makes the open connections silent, and all new ones until heal is called.
func (p *Proxy) Partition() (heal func()) {
	set := func(partitioned bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.partitioned = partitioned
	}
	set(true)
	p.Silence()
	return func() { set(false) }
}

// SilenceNext silences the next connection whose client sends data that satisfies match, after forwarding the first
// keep bytes of that data. The returned channel is closed when that has happened.
func (p *Proxy) SilenceNext(keep int, match func(data []byte) bool) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trap = &trap{match, keep, make(chan struct{})}
	return p.trap.sprung
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.connect(client)
	}
}

func (p *Proxy) connect(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	server, err := net.Dial("tcp", p.to)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	l.silent.Store(p.partitioned)
	p.links[l] = true
	go p.forward(l, client, server)
	go p.forward(l, server, client)
}

func (p *Proxy) forward(l *link, from, to net.Conn) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			break
		}
		if l.silent.Load() {
			continue
		}
		data := buffer[:n]
		if from == l.client {
			data = p.filter(l, data)
		}
		_, _ = to.Write(data) // the other direction notices a closed connection
	}
	if !l.silent.Load() {
		l.close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	}
}

// filter returns the part of a client's data to forward.
func (p *Proxy) filter(l *link, data []byte) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	trap := p.trap
	if trap == nil || !trap.match(data) {
		return data
	}
	p.trap = nil
	l.silent.Store(true)
	close(trap.sprung)
	return data[:min(trap.keep, len(data))]
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
