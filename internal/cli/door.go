package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/local"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/server"
)

const (
	agentDoor    = identity.AgentDoor
	workerDoor   = identity.WorkerDoor
	operatorDoor = identity.OperatorDoor
)

// endpoint is a door as it was found, with what a hint needs when it stays shut.
type endpoint struct {
	client.Door
	name string
	// local is what the data folder says of its server, if anything.
	local server.Address
}

func (a *app) serverFlags(c *cobra.Command) *cobra.Command {
	// A default would show in the help, so the variables are read later.
	c.PersistentFlags().Var(nonEmpty{&a.server}, "server", "the server's `URL` (default: DOORSILL_SERVER, or the data folder's server)")
	c.PersistentFlags().Var(nonEmpty{&a.token}, "token", "the `token` to authenticate with; also set by DOORSILL_TOKEN")
	c.PersistentFlags().Var(nonEmpty{&a.ca}, "ca", "a PEM `file` with extra certificates to trust; also set by DOORSILL_CA")
	a.dataFlag(c)
	a.jsonFlag(c)
	return c
}

func (a *app) serverURL() string { return cmp.Or(a.server, a.env("DOORSILL_SERVER")) }

func (a *app) explicitToken() string {
	return strings.TrimSpace(cmp.Or(a.token, a.env("DOORSILL_TOKEN")))
}

func (a *app) runAsOperator(c *cobra.Command, work func(context.Context, client.Operator, []string) error) *cobra.Command {
	return a.setRun(c, func(ctx context.Context, args []string) error {
		return a.withDoor(operatorDoor, func(d client.Door) error { return work(ctx, client.Operator(d), args) })
	})
}

func (a *app) runAsAgent(c *cobra.Command, work func(context.Context, client.Agent, []string) error) *cobra.Command {
	a.svidFlags(c)
	return a.setRun(a.serverFlags(c), func(ctx context.Context, args []string) error {
		return a.withDoor(agentDoor, func(d client.Door) error { return work(ctx, client.Agent(d), args) })
	})
}

// withDoor does some work at a door.
func (a *app) withDoor(name string, work func(client.Door) error) (err error) {
	e := endpoint{name: name}
	err = a.resolveURL(&e)
	if err == nil {
		err = a.resolveToken(&e)
	}
	if err == nil {
		e.HTTP, err = newHTTPClient(cmp.Or(a.ca, a.env("DOORSILL_CA"), when(e.localDoor() != "", e.local.Certificate)))
	}
	if err == nil {
		err = a.svid.configureClient(&e.Door)
	}
	if err != nil {
		return err
	}
	defer e.HTTP.CloseIdleConnections()
	return a.diagnose(e, work(e.Door))
}

func (a *app) resolveURL(e *endpoint) error {
	var err error
	a.resolveDataDir()
	e.local, err = server.ReadAddress(a.data)
	if named := a.serverURL(); named != "" {
		if u, err := url.Parse(named); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return usageErrorf("the server %q is not a URL such as http://127.0.0.1:7413", named)
		}
		e.URL = strings.TrimSuffix(named, "/")
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) && local.Folder(a.data).HasWrappedServers() {
		return withHint(fmt.Errorf("no server is using the data folder %s", a.data), "`doorsill approve` starts its background server.")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return withHint(fmt.Errorf("no server is using the data folder %s", a.data),
			"Start one with `doorsill serve`, or name yours with --data or --server.")
	}
	e.URL = e.localURL()
	return err
}

// localURL is the URL of this door at the data folder's server.
func (e endpoint) localURL() string {
	urls := e.local.URLs
	return map[string]string{agentDoor: urls.Agent, operatorDoor: urls.Operator, workerDoor: urls.Worker}[e.name]
}

// localDoor says which door of the data folder's server is at the URL, if any.
func (e endpoint) localDoor() string {
	urls := e.local.URLs
	return map[string]string{urls.Agent: agentDoor, urls.Operator: operatorDoor, urls.Worker: workerDoor}[e.URL]
}

// resolveToken falls back on the admin token only at the very door that it was made for.
func (a *app) resolveToken(e *endpoint) (err error) {
	e.Token = a.explicitToken()
	switch {
	case !slices.Contains([]string{"", e.name}, e.localDoor()):
		return withHint(fmt.Errorf("%s is the %s door, and this command needs the %s door", e.URL, e.localDoor(), e.name),
			"Leave out --server and DOORSILL_SERVER, or name "+e.localURL()+".")
	case e.Token != "", e.name == workerDoor && a.svid != svidFiles{}:
		return nil
	case e.name != operatorDoor:
		return withHint(fmt.Errorf("this command takes %s token", tokenOwners[e.name]), tokenHints[e.name]...)
	case e.localDoor() == "":
		return withHint(fmt.Errorf("there is no token for %s", e.URL),
			"Give a person's with --token or DOORSILL_TOKEN. A data folder's admin token goes only to that folder's server.")
	}
	if e.Token, err = server.ReadAdminToken(a.data); err != nil {
		return withHint(err, "Give a person's token with --token or DOORSILL_TOKEN.")
	}
	return nil
}

func newHTTPClient(trusted string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns // a worker has many claims open at one door
	if trusted != "" {
		pem, err := os.ReadFile(trusted)
		if err != nil {
			return nil, err
		}
		roots, _ := x509.SystemCertPool() // a system may have none
		roots = cmp.Or(roots, x509.NewCertPool())
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", trusted)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &http.Client{Transport: transport, Timeout: door.MaxWait + time.Minute}, nil
}

// startBackgroundServer starts the background server of a folder that wraps use, so that the inbox outlasts a stop or a reboot.
func (a *app) startBackgroundServer(ctx context.Context) error {
	a.resolveDataDir()
	path, err := filepath.Abs(a.data)
	if folder := local.Folder(path); err == nil && folder.HasWrappedServers() && a.serverURL() == "" {
		return folder.Start(ctx, a.Environ)
	}
	return err
}

// resolveDataDir falls back on the folder of the user's wraps, where none is named and no server uses the one here.
func (a *app) resolveDataDir() {
	if _, err := server.ReadAddress(a.data); err != nil && a.data == defaultDataDir && local.UserFolder(a.env).HasWrappedServers() {
		a.data = string(local.UserFolder(a.env))
	}
}
