package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/release"
)

// link is a wrap's client of the background server. Before each request it reloads the wrapped
// file if that has been edited, and restarts and reconnects to the server if that has stopped.
type link struct {
	Wrap
	options  release.Options
	executor executor
	paths    atomic.Pointer[toolset.Paths]
	// catalogueStale is set when the tools may have changed since the MCP door last listed them.
	catalogueStale atomic.Bool

	mu            sync.Mutex
	hello         hello
	token         string
	window        *window     // nil until the client's roots are known
	conn          *connection // nil until the wrap has attached
	releases      []*release.Release
	fileVersion   string // of the file that was last loaded
	loadErr       error  // why that file could not be loaded
	reloadPending bool   // the background server has not loaded that file yet
	closed        bool
}

// errNotConnected means that a request was not sent, because the server has stopped or is stopping.
var errNotConnected = errors.New("the background server is not accepting requests")

// connection is an attached connection to the background server.
type connection struct {
	session  *yamux.Session
	agent    client.Agent
	requests sync.WaitGroup
	refused  atomic.Bool // a stream could not be opened
}

func (c *connection) openStream(context.Context, string, string) (net.Conn, error) {
	stream, err := c.session.Open()
	if err != nil {
		c.refused.Store(true)
		return nil, errNotConnected
	}
	return requestStream{stream}, nil
}

// requestStream carries one request to the agent door, and its reply.
type requestStream struct{ net.Conn }

// Close discards the rest of the reply. Closing a yamux stream closes only its sending half, so the server would
// otherwise block while writing a large reply to a request that has been cancelled.
func (s requestStream) Close() error {
	go func() { _, _ = io.Copy(io.Discard, s.Conn) }()
	return s.Conn.Close()
}

func (l *link) isConnected() bool {
	return l.conn != nil && !l.conn.session.IsClosed() && !l.conn.refused.Load()
}

// attach opens a new connection. It does not close a previous one, on which a stopping server may
// still be finishing its sends.
func (l *link) attach(ctx context.Context) error {
	socket, reply, err := l.Folder.dial(ctx, l.helloFor(opAttach))
	if err != nil {
		return err
	}
	session, _ := yamux.Client(socket, yamuxConfig()) // fails only if the config is invalid
	go l.executor.serve(session)
	l.hello.Grant, l.token = reply.Grant, cmp.Or(reply.Token, l.token)
	l.conn = &connection{session: session}
	transport := &http.Transport{DialContext: l.conn.openStream, DisableKeepAlives: true}
	l.conn.agent = client.Agent{URL: "http://localhost", Token: l.token, HTTP: &http.Client{Transport: transport}}
	l.reloadPending = false
	return nil
}

func (l *link) helloFor(op string) hello {
	h := l.hello
	h.Op = op
	return h
}

// enterWindow is called once the client's roots are known. It makes the next request attach again,
// with a grant for the client's window. Until then the wrap only lists tools, and executes no call
// that an earlier client proposed.
func (l *link) enterWindow(ctx context.Context, roots json.RawMessage) error {
	window, err := l.openWindow(ctx, l.hello.Dir, roots)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.window = window
	l.hello.Grant, l.hello.Requestor = "", window.requestor
	l.hello.Workload, l.hello.LegacyWorkload = window.workload, l.legacyWorkload(l.hello.Dir)
	if old := l.conn; old != nil {
		l.conn = nil
		go func() {
			old.requests.Wait()
			_ = old.session.Close()
		}()
	}
	return nil
}

// acquire returns a connection that is ready for a request, starting the background server if
// needed. The caller must call requests.Done on it.
func (l *link) acquire(ctx context.Context) (*connection, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refreshLocked(ctx, true); err != nil {
		return nil, err
	}
	l.conn.requests.Add(1)
	return l.conn, nil
}

func (l *link) refresh(ctx context.Context, startServer bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refreshLocked(ctx, startServer)
}

// refreshLocked loads the wrapped file if it has changed, and reconnects if the connection is gone.
func (l *link) refreshLocked(ctx context.Context, startServer bool) error {
	if l.closed {
		return context.Canceled
	}
	ctx = context.WithoutCancel(ctx) // later requests rely on this work too
	if version := l.Folder.fileVersion(l.Name); version != l.fileVersion || l.loadErr != nil && startServer {
		l.fileVersion = version
		l.loadErr = l.loadFile()
		l.reloadPending = true
		l.catalogueStale.Store(true)
	}
	if l.loadErr != nil {
		return l.loadErr
	}
	if l.reloadPending && l.isConnected() {
		_, err := l.Folder.control(ctx, l.helloFor(opReload))
		if errors.Is(err, ErrNotRunning) {
			l.conn = nil
		} else if err != nil {
			return err // another file may be the cause, so the next request tries again
		}
		l.reloadPending = false
	}
	if !l.isConnected() {
		if startServer {
			if err := l.Folder.Start(ctx, l.Environ); err != nil {
				return err
			}
		}
		if err := l.attach(ctx); err != nil {
			return err
		}
	}
	if l.window != nil && l.window.upstreamChanged {
		if err := l.cancelPendingIntents(ctx); err != nil {
			return err
		}
		l.window.upstreamChanged = false
	}
	return nil
}

func (l *link) openFile() (*toolset.File, error) {
	return toolset.Open(l.Folder.File(l.Name), l.Name, l.options)
}

// loadFile loads the upstream's connector from the wrapped file. The connector always runs the
// command from the client's config, whatever the file says.
func (l *link) loadFile() error {
	file, err := l.openFile()
	if err != nil {
		return err
	}
	if file.New {
		return fmt.Errorf("%s is gone; put it back, or restart this server in the client to pin its tools again", file.Path)
	}
	file.Wrap(l.Command)
	r, err := file.Load()
	if err != nil {
		return err
	}
	c := r.Connectors[l.Name]
	if c == nil || !c.IsLocal() {
		r.Close()
		return fmt.Errorf("%s must have a connector named %s that can be run here: %w", file.Path, l.Name, r.Warnings)
	}
	previous := l.executor.connector.Swap(c)
	if previous != nil { // let its calls finish
		time.AfterFunc(previous.Timeout, l.releases[len(l.releases)-1].Close)
	}
	l.releases = append(l.releases, r)
	l.paths.Store(file.Paths())
	return nil
}

// watch polls while the client is idle. It picks up edits to the file, and reconnects to a
// background server that another process has started.
func (l *link) watch(ctx context.Context, door *mcp.Door) {
	l.catalogueStale.Store(false)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if err := l.refresh(ctx, false); err != nil {
			continue
		}
		if stale := l.catalogueStale.Swap(false); stale {
			_ = door.Refresh(ctx) // the client's next tools/list reports any error
		}
	}
}

func (l *link) close() {
	// Release the window first, so that a restarted client gets it while a send finishes here.
	l.mu.Lock()
	if l.window != nil {
		l.window.unlock()
	}
	l.mu.Unlock()
	l.executor.drain()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.conn != nil {
		_ = l.conn.session.Close()
	}
	for _, r := range l.releases {
		r.Close()
	}
}
