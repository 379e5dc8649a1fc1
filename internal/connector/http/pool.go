package http

import (
	"slices"
	"sync"
	"time"
)

const (
	maxIdle = 512
	// idleTimeout is less than the five seconds after which many servers close an idle connection. A request that is
	// sent just as the server closes is left in doubt, which costs far more than a new handshake.
	idleTimeout = 4 * time.Second
)

// pool holds idle connections. The zero pool is ready for use.
type pool struct {
	mu     sync.Mutex
	idle   []*conn
	closed bool
}

// take removes and returns the most recently used connection, or nil.
func (p *pool) take() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	c := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	c.expiry.Stop()
	return c
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == maxIdle {
		c.close()
		return
	}
	c.expiry = time.AfterFunc(idleTimeout, func() { p.expire(c) })
	p.idle = append(p.idle, c)
}

// expire closes an idle connection, unless it was taken just as its timer fired.
func (p *pool) expire(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, c); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		c.close()
	}
}

// close closes the idle connections. Those in use are closed when their calls finish.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.expiry.Stop()
		c.close()
	}
	p.idle, p.closed = nil, true
}
