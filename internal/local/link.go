package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/rpc"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	upstream "github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/release"
)

// link is a wrap's tie to the background server: a grant at its agent door, and a line back.
// It is the MCP door's boundary, which takes up an edited file, and starts a server that has gone, before each request.
type link struct {
	Wrap
	options release.Options
	carrier Carrier
	paths   atomic.Pointer[toolset.Paths]
	// moved says that the catalogue may have changed since the door last took it.
	moved atomic.Bool

	mu       sync.Mutex
	hello    hello
	window   *window // nil until the client's roots are known
	door     client.Agent
	line     *conn
	down     context.Context // ends with the line
	cut      context.CancelFunc
	releases []*release.Release
	stamp    string // of the file that was last loaded
	fault    error  // why that file does not govern
	untold   bool   // the background server has yet to take that file up
	closed   bool
}

func newLink(w Wrap, dir string, roots upstream.RootsSource) *link {
	return &link{
		Wrap: w, hello: hello{Name: w.Name, Dir: dir, Requestor: currentPerson()}, options: LoadOptions(w.Environ, w.Log, roots),
		door: client.Agent{HTTP: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}},
	}
}

// enter moves to the grant of the client's window. Until then, the link only lists tools, and carries no call of an earlier client.
func (l *link) enter(ctx context.Context, roots json.RawMessage) error {
	window, err := l.openWindow(ctx, l.hello.Dir, roots)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.window, l.hello.Grant, l.hello.Requestor = window, "", window.requestor
	l.hello.Workload, l.hello.FolderWorkload = window.workload, l.legacyWorkload(l.hello.Dir)
	_ = l.line.Close()
	l.cut()
	return nil
}

func (l *link) asking(op string) hello {
	h := l.hello
	h.Op = op
	return h
}

func (l *link) agent(ctx context.Context) (client.Agent, error) { return l.ready(ctx, true) }

func (l *link) ready(ctx context.Context, start bool) (client.Agent, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return l.door, context.Canceled
	}
	ctx = context.WithoutCancel(ctx) // what is found here holds for later requests too
	if stamp := l.Folder.fileVersion(l.Name); stamp != l.stamp || l.fault != nil && start {
		l.stamp, l.fault, l.untold = stamp, l.load(), true
		l.moved.Store(true)
	}
	err := l.fault
	if err == nil && l.untold && l.up() {
		err = l.reload(ctx)
	}
	if err == nil && !l.up() && start {
		err = l.Folder.Start(ctx, l.Environ)
	}
	if err == nil && !l.up() {
		err = l.attach(ctx)
	}
	if err == nil && l.window != nil && l.window.changed {
		err = l.cancelWaiting(ctx)
		l.window.changed = err != nil
	}
	return l.door, err
}

func (l *link) up() bool { return l.down != nil && l.down.Err() == nil }

// lost notes that nobody listens at a URL, which may show before the line has ended.
func (l *link) lost(url string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.door.URL == url {
		l.cut()
	}
}

// reload may fail for another file's sake, so it is tried until it has worked.
func (l *link) reload(ctx context.Context) error {
	_, err := l.Folder.tell(ctx, l.asking(opReload))
	l.untold = err != nil
	if errors.Is(err, ErrNotRunning) {
		l.cut()
		return nil
	}
	return err
}

// load takes the connector from the file. It runs the client's command, whatever the file says.
func (l *link) load() error {
	file, err := toolset.Open(l.Folder.File(l.Name), l.Name, l.options)
	switch {
	case err != nil:
		return err
	case file.New:
		return fmt.Errorf("%s is gone; put it back, or restart this server in the client to pin its tools anew", file.Path)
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
	if was := l.carrier.connector.Swap(c); was != nil {
		time.AfterFunc(was.Timeout, l.releases[len(l.releases)-1].Close)
	}
	l.releases = append(l.releases, r)
	l.paths.Store(file.Paths())
	return nil
}

func (l *link) attach(ctx context.Context) error {
	line, w, err := l.Folder.ask(ctx, l.asking(opAttach))
	if err != nil {
		return err
	}
	l.line, l.hello.Grant, l.door.URL, l.door.Token = line, w.Grant, w.URL, cmp.Or(w.Token, l.door.Token)
	l.down, l.cut = context.WithCancel(context.Background())
	line.ended, l.untold = l.cut, false
	calls := rpc.NewServer()
	err = calls.Register(&l.carrier)
	go calls.ServeConn(line)
	return err
}

// watch takes up an edit, and a background server that somebody else has started, while the client is idle.
func (l *link) watch(ctx context.Context, door *mcp.Door) {
	for l.moved.Store(false); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if _, err := l.ready(ctx, false); err == nil && l.moved.Swap(false) {
			_ = door.Refresh(ctx) // the next list says why not
		}
	}
}

func (l *link) close() {
	l.mu.Lock()
	if l.window != nil { // a client that starts again must get it, even while a send finishes here
		l.window.unlock()
	}
	l.mu.Unlock()
	l.carrier.drain()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.line != nil {
		_ = l.line.Close()
	}
	for _, r := range l.releases {
		r.Close()
	}
}

// through makes a request of the agent door. If the link is not ready, it is certain that nothing was asked.
func through[T any](ctx context.Context, l *link, request func(client.Agent) (T, error)) (reply T, err error) {
	for range 2 {
		agent, unready := l.agent(ctx)
		if unready != nil {
			return reply, &api.Problem{Status: http.StatusFailedDependency, Detail: "the user must put this right first: " + unready.Error()}
		}
		reply, err = request(agent)
		if failed, is := errors.AsType[*net.OpError](err); !is || failed.Op != "dial" || ctx.Err() != nil {
			break
		}
		l.lost(agent.URL)
	}
	return reply, err
}

func (l *link) Actions(ctx context.Context) (api.Catalogue, error) {
	return through(ctx, l, func(a client.Agent) (api.Catalogue, error) { return a.Actions(ctx) })
}

// resolve makes the relative paths among some arguments absolute, as this upstream would.
func (l *link) resolve(ctx context.Context, action string, args json.RawMessage) (json.RawMessage, error) {
	args, err := l.paths.Load().Resolve(action, args, ReviewCaller(ctx, l.carrier.connector.Load()))
	if err != nil {
		return nil, &api.Problem{Status: http.StatusUnprocessableEntity, Detail: err.Error()}
	}
	return args, nil
}

func (l *link) ReadState(ctx context.Context, query api.StateQuery) (api.Snapshot, error) {
	return through(ctx, l, func(a client.Agent) (_ api.Snapshot, err error) {
		query.Args, err = l.resolve(ctx, query.Action, query.Args)
		if err != nil {
			return api.Snapshot{}, err
		}
		return a.ReadState(ctx, query)
	})
}

func (l *link) Propose(ctx context.Context, p api.Proposal, options client.Options) (api.Decision, error) {
	return through(ctx, l, func(a client.Agent) (_ api.Decision, err error) {
		p.Args, err = l.resolve(ctx, p.Action, p.Args)
		if err != nil {
			return api.Decision{}, err
		}
		return a.Propose(ctx, p, options)
	})
}

func (l *link) Intent(ctx context.Context, id string, wait time.Duration) (api.Intent, error) {
	return through(ctx, l, func(a client.Agent) (api.Intent, error) { return a.Intent(ctx, id, wait) })
}

func (l *link) Cancel(ctx context.Context, id string) (api.Intent, error) {
	return through(ctx, l, func(a client.Agent) (api.Intent, error) { return a.Cancel(ctx, id) })
}

func (l *link) Case(ctx context.Context, id, purpose string) (api.CaseFile, error) {
	return through(ctx, l, func(a client.Agent) (api.CaseFile, error) { return a.Case(ctx, id, purpose) })
}

func (l *link) Unresolved(ctx context.Context, page client.Page) (api.IntentPage, error) {
	return through(ctx, l, func(a client.Agent) (api.IntentPage, error) { return a.Unresolved(ctx, page) })
}
