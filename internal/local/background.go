package local

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/server"
)

// backgroundServer is the server that all wraps of a folder share.
type backgroundServer struct {
	folder   Folder
	address  address
	config   server.Config
	router   router
	handlers sync.WaitGroup // the accept loop and its connections
	stop     context.CancelFunc
	stopped  chan struct{}

	reloadMu     sync.Mutex
	server       *server.Server
	loadedDigest string           // identifies the versions of the files in the active release
	excluded     map[string]error // the files that were left out of it, with the reason
}

// RunBackground runs the folder's background server. It returns when ctx ends, when the server is
// asked to stop, or when the folder is deleted.
func (f Folder) RunBackground(ctx context.Context, config server.Config) error {
	unlock, err := f.lockBackground(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	const anyPort = "127.0.0.1:0"
	b := &backgroundServer{folder: f, config: config, stopped: make(chan struct{})}
	b.config.Release, b.config.Data = f.path("wrapped.yaml"), string(f)
	b.config.Listen = server.Doors{Agent: anyPort, Worker: anyPort, Operator: anyPort}
	b.config.OverrideConnector = b.connectorFor
	b.config.UpgradeFile = toolset.Upgrade
	ctx, b.stop = context.WithCancel(ctx)
	defer b.stop()

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", anyPort)
	if err != nil {
		return err
	}
	defer listener.Close()
	folderID, err := osfile.Identify(string(f))
	if err != nil {
		return err
	}
	if err := b.reloadIfChanged(ctx, ""); err != nil { // the first load starts the server
		return err
	}
	b.router.lookUpGrant = b.server.Grant
	b.address = address{Addr: listener.Addr().String(), ClientSecret: rand.Text(), ServerSecret: rand.Text(), Folder: folderID}
	err = osfile.Replace(f.addressPath(), canon.Encode(b.address))
	if err == nil {
		b.handlers.Go(func() { b.accept(ctx, listener) })
		b.waitForStop(ctx)
	}

	_ = os.Remove(f.addressPath())
	_ = listener.Close()
	stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), server.StopTimeout)
	defer cancel()
	err = errors.Join(err, b.server.Stop(stopCtx))
	close(b.stopped)
	b.handlers.Wait()
	return err
}

// waitForStop blocks until ctx ends or the folder is deleted. It also returns if another server has
// replaced the folder's address file, because commands could then no longer find this one.
func (b *backgroundServer) waitForStop(ctx context.Context) {
	for b.folder.HasWrappedServers() {
		if addr, _ := server.ReadAddress(string(b.folder)); addr.URLs != b.server.URLs {
			b.config.Log.Error("stopping because another server is now using the data folder")
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// connectorFor overrides the connector that has the same name as its wrapped file, so that a wrap
// executes its calls. The background server opens all other connectors itself.
func (b *backgroundServer) connectorFor(file, name string) connector.Connector {
	if file != b.folder.File(name) {
		return nil
	}
	return remoteConnector{&b.router, name}
}

// lockBackground makes this process the folder's only background server. It waits long enough for
// a previous one to shut down, and fails if that one hangs.
func (f Folder) lockBackground(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, server.StopTimeout+handshakeTimeout)
	defer cancel()
	unlock, err = osfile.Lock(ctx, f.path("background.lock"))
	switch {
	case errors.Is(err, osfile.ErrLocked):
		return nil, fmt.Errorf("a previous background server has locked %s and does not answer; end the process "+
			"\"doorsill %s\"", f, BackgroundCommand)
	case err == nil && f.hasOtherServer(context.WithoutCancel(ctx)):
		unlock()
		return nil, fmt.Errorf("doorsill serve is using the data folder %s; stop it, or give wrap another with --data", f)
	}
	return unlock, err
}

// hasOtherServer reports whether a server answers at the folder's address. The lock is not enough,
// because a server on PostgreSQL does not lock the folder.
func (f Folder) hasOtherServer(ctx context.Context) bool {
	addr, err := server.ReadAddress(string(f))
	if err != nil {
		return false
	}
	// A Doorsill server rejects this request, which has no token, with a problem document.
	_, err = client.Operator{URL: addr.URLs.Operator, HTTP: &http.Client{Timeout: handshakeTimeout}}.Halts(ctx)
	return errors.As(err, new(*api.Problem)) || errors.As(err, new(*tls.CertificateVerificationError))
}
