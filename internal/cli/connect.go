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

// endpoint is a resolved door, with the details that are needed to explain a failure to connect.
type endpoint struct {
	client.Door
	name string
	// local is the address of the data folder's server, if it has one.
	local server.Address
}

func (a *app) serverFlags(c *cobra.Command) *cobra.Command {
	// The environment variables are read later. As defaults, their values would appear in the help.
	f := c.PersistentFlags()
	f.Var(nonEmpty(&a.server), "server",
		"the server's `URL` (default: DOORSILL_SERVER, or the data folder's server)")
	f.Var(nonEmpty(&a.token), "token", "the `token` to authenticate with; also set by DOORSILL_TOKEN")
	f.Var(nonEmpty(&a.ca), "ca", "a PEM `file` with extra certificates to trust; also set by DOORSILL_CA")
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
		return a.withOperator(func(o client.Operator) error { return work(ctx, o, args) })
	})
}

func (a *app) withOperator(work func(client.Operator) error) error {
	return a.withDoor(operatorDoor, func(d client.Door) error { return work(client.Operator(d)) })
}

func (a *app) runAsAgent(c *cobra.Command, work func(context.Context, client.Agent, []string) error) *cobra.Command {
	a.svidFlags(c)
	return a.setRun(a.serverFlags(c), func(ctx context.Context, args []string) error {
		return a.withDoor(agentDoor, func(d client.Door) error { return work(ctx, client.Agent(d), args) })
	})
}

// withDoor finds the URL and credentials for the named door, calls work with a client for it, and adds hints to any
// error.
func (a *app) withDoor(name string, work func(client.Door) error) (err error) {
	e := endpoint{name: name}
	if err := a.resolveURL(&e); err != nil {
		return err
	}
	if err := a.resolveToken(&e); err != nil {
		return err
	}
	e.HTTP, err = newHTTPClient(cmp.Or(a.ca, a.env("DOORSILL_CA"), when(e.localDoor() != "", e.local.Certificate)))
	if err != nil {
		return err
	}
	if err := a.svid.configureClient(&e.Door); err != nil {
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
	if errors.Is(err, fs.ErrNotExist) {
		hint := "Start one with `doorsill serve`, or select yours with --data or --server."
		if local.Folder(a.data).HasWrappedServers() {
			hint = "`doorsill approve` starts its background server."
		}
		return withHint(fmt.Errorf("no server is using the data folder %s", a.data), hint)
	}
	e.URL = e.localURL()
	return err
}

// localURL returns the URL of this door on the data folder's server.
func (e endpoint) localURL() string {
	urls := e.local.URLs
	return map[string]string{agentDoor: urls.Agent, operatorDoor: urls.Operator, workerDoor: urls.Worker}[e.name]
}

// localDoor returns the name of the data folder's door that is at e.URL, or "" if there is none.
func (e endpoint) localDoor() string {
	urls := e.local.URLs
	return map[string]string{urls.Agent: agentDoor, urls.Operator: operatorDoor, urls.Worker: workerDoor}[e.URL]
}

// resolveToken sets the token. It falls back to the data folder's admin token only for that folder's own operator door,
// so that the token is never sent to another server.
func (a *app) resolveToken(e *endpoint) (err error) {
	e.Token = a.explicitToken()
	switch {
	case !slices.Contains([]string{"", e.name}, e.localDoor()):
		return withHint(fmt.Errorf("%s is the %s door, and this command needs the %s door", e.URL, e.localDoor(), e.name),
			"Omit --server and DOORSILL_SERVER, or use "+e.localURL()+".")
	case e.Token != "", e.name == workerDoor && a.svid != svidFiles{}:
		return nil
	case e.name != operatorDoor:
		return withHint(fmt.Errorf("this command takes %s token", tokenOwners[e.name]), tokenHints[e.name]...)
	case e.localDoor() == "":
		return withHint(fmt.Errorf("there is no token for %s", e.URL),
			"Pass a person's token with --token or DOORSILL_TOKEN. The admin token is sent only to its data folder's server.")
	}
	if e.Token, err = server.ReadAdminToken(a.data); err != nil {
		return withHint(err, "Pass a person's token with --token or DOORSILL_TOKEN.")
	}
	return nil
}

func newHTTPClient(caFile string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns // a worker makes many concurrent requests to one host
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		roots, _ := x509.SystemCertPool() // nil if the system has no certificates
		roots = cmp.Or(roots, x509.NewCertPool())
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s contains no PEM certificate", caFile)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &http.Client{Transport: transport, Timeout: door.MaxWait + time.Minute}, nil
}

// startBackgroundServer starts the background server if the data folder belongs to wrap, so that the command also works
// after "doorsill stop" or a reboot.
func (a *app) startBackgroundServer(ctx context.Context) error {
	a.resolveDataDir()
	path, err := filepath.Abs(a.data)
	if folder := local.Folder(path); err == nil && folder.HasWrappedServers() && a.serverURL() == "" {
		return folder.Start(ctx, a.Environ)
	}
	return err
}

// resolveDataDir switches to wrap's data folder if the user named no folder and no server is using the default one.
func (a *app) resolveDataDir() {
	_, err := server.ReadAddress(a.data)
	if err != nil && a.data == defaultDataDir && local.UserFolder(a.env).HasWrappedServers() {
		a.data = string(local.UserFolder(a.env))
	}
}
