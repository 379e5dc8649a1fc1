package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/server"
)

// grantTTL outlasts any client. The token is only ever in its wrap's memory.
const grantTTL = 365 * 24 * time.Hour

// backgroundServer is the background server of a folder.
type backgroundServer struct {
	Folder
	address address
	config  server.Config
	lines   switchboard
	stop    context.CancelFunc
	stopped chan struct{}

	reloadMu     sync.Mutex
	server       *server.Server
	loadedDigest string           // the digest of the files that the release was made from
	excluded     map[string]error // the files that are not in it, and why
}

// RunBackground runs the background server of a folder until it is told to stop, ctx ends or the folder is deleted.
func (f Folder) RunBackground(ctx context.Context, config server.Config) error {
	unlock, err := f.lockBackground(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	h := &backgroundServer{Folder: f, config: config, stopped: make(chan struct{})}
	ctx, h.stop = context.WithCancel(ctx)
	defer h.stop()
	const anyPort = "127.0.0.1:0"
	h.config.Release, h.config.Data = f.path("wrapped.yaml"), string(f)
	h.config.OverrideConnector = h.connectorFor
	h.config.UpgradeFile = toolset.Upgrade
	h.config.Listen = server.Doors{Agent: anyPort, Worker: anyPort, Operator: anyPort}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", anyPort)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	folder, err := osfile.Identify(string(f))
	if err != nil {
		return err
	}
	if err := h.reloadIfChanged(ctx, ""); err != nil {
		return err
	}
	h.lines.grant, h.address = h.server.Grant, address{listener.Addr().String(), rand.Text(), rand.Text(), folder}
	var greeting sync.WaitGroup
	err = osfile.Replace(h.Folder.addressPath(), canon.Encode(h.address))
	if err == nil {
		greeting.Go(func() { h.accept(ctx, listener, &greeting) })
		h.runUntilStopped(ctx)
	}
	_, _ = os.Remove(h.Folder.addressPath()), listener.Close()
	bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), server.StopTimeout)
	defer cancel()
	err = errors.Join(err, h.server.Stop(bounded))
	close(h.stopped)
	greeting.Wait()
	return err
}

// runUntilStopped also gives way to another server that has taken the folder, or commands would no longer find this one.
func (h *backgroundServer) runUntilStopped(ctx context.Context) {
	for h.HasWrappedServers() {
		if at, _ := server.ReadAddress(string(h.Folder)); at.URLs != h.server.URLs {
			h.config.Log.Error("another server has taken the data folder, so this one stops")
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// connectorFor has the connector that a wrapped file is named after call through the wraps.
func (h *backgroundServer) connectorFor(file, name string) connector.Connector {
	if file != h.File(name) {
		return nil
	}
	return exchange{&h.lines, name}
}

func (h *backgroundServer) accept(ctx context.Context, listener net.Listener, greeting *sync.WaitGroup) {
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, for now
			continue
		}
		greeting.Go(func() {
			if c := newConn(socket); !h.greet(ctx, c) {
				_ = c.Close()
			}
		})
	}
}

// greet answers a hello, and reports whether its connection has become a line.
func (h *backgroundServer) greet(ctx context.Context, c *conn) (kept bool) {
	var asked hello
	_ = c.SetReadDeadline(time.Now().Add(handshakeTimeout))
	if first, err := c.reader.ReadSlice('\n'); err != nil || canon.Decode(first, &asked) != nil || !same(asked.Word, h.address.Ask) {
		return false
	}
	_ = c.SetReadDeadline(time.Time{})
	_, _ = fmt.Fprintln(c, h.address.Answer) // a failure shows in the send
	w, err := h.answer(ctx, asked)
	if err != nil {
		w.Error = err.Error()
	}
	if err != nil || asked.Op != opAttach {
		_ = c.send(w) // it has gone
		return false
	}
	asked.Grant = w.Grant
	return h.lines.attach(asked, c, w)
}

func (h *backgroundServer) answer(ctx context.Context, asked hello) (w welcome, err error) {
	switch {
	case asked.Op == opStop:
		h.stop()
		<-h.stopped
	case asked.Protocol != protocolVersion:
		err = errors.New("the background server is of another version of doorsill; run doorsill stop, and start again")
	case asked.Op == opReload:
		err = h.reloadIfChanged(ctx, asked.Name)
	case asked.Op == opAbandon:
		err = h.server.Abandon(ctx, asked.Grant, asked.Intent, upstreamChanged)
	case asked.Op == opDescribe:
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		w.Outcome = h.lines.in(asked.Name, asked.Dir).do(ctx, asked.Name, mcp.Describe())
		if w.Outcome.LocalFailure {
			err = errors.New(w.Outcome.Detail)
		}
	case asked.Op == opAttach:
		err = h.reloadIfChanged(ctx, asked.Name)
		if err == nil {
			w, err = h.ensureGrant(ctx, asked)
		}
	}
	return w, err
}

// ensureGrant gives a wrap a grant of its own, unless it has one. The grant is not revoked
// when its wrap ends, because a client that disconnects cancels nothing.
func (h *backgroundServer) ensureGrant(ctx context.Context, asked hello) (welcome, error) {
	w := welcome{URL: h.server.URLs.Agent, Grant: asked.Grant}
	if known, err := h.server.Grant(ctx, asked.Grant); known != nil || err != nil {
		return w, err
	}
	workloads := []string{kernel.InProcess}
	if asked.Workload != "" {
		workloads = append(workloads, asked.Workload)
	}
	// Version 0.1.0 had one requestor for all windows, and its calls must still hold back their retries.
	made, err := h.server.IssueGrant(ctx, api.NewGrant{TTL: api.Duration(grantTTL), Terms: api.Terms{
		Requestor: asked.Requestor, Agent: "agent:" + asked.Name, Actions: []string{asked.Name + ".*"}, Workloads: workloads,
	}}, currentPerson())
	w.Grant, w.Token = made.ID, made.Token
	return w, err
}
