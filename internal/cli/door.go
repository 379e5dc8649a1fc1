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
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/identity"
)

const (
	agentDoor    = identity.AgentDoor
	workerDoor   = identity.WorkerDoor
	operatorDoor = identity.OperatorDoor
)

// entrance is a door as it was found, with what a hint needs when it stays shut.
type entrance struct {
	client.Door
	name string
	// folder is what the data folder says of its server, if anything.
	folder server.Address
}

func (a *app) serverFlags(c *cobra.Command) *cobra.Command {
	// A default would show in the help, so the variables are read later.
	c.PersistentFlags().Var(filled{&a.server}, "server", "the door's `URL`, or DOORSILL_SERVER; else that of the data folder")
	c.PersistentFlags().Var(filled{&a.token}, "token", "the `token` to show at the door, or DOORSILL_TOKEN")
	c.PersistentFlags().Var(filled{&a.ca}, "ca", "a PEM `file` with certificates to trust, or DOORSILL_CA")
	a.dataFlag(c)
	a.jsonFlag(c)
	return c
}

func (a *app) givenServer() string { return cmp.Or(a.server, a.env("DOORSILL_SERVER")) }

func (a *app) givenToken() string {
	return strings.TrimSpace(cmp.Or(a.token, a.env("DOORSILL_TOKEN")))
}

func (a *app) asPerson(c *cobra.Command, work func(context.Context, client.Operator, []string) error) *cobra.Command {
	return a.does(c, func(ctx context.Context, args []string) error {
		return a.at(operatorDoor, func(d client.Door) error { return work(ctx, client.Operator(d), args) })
	})
}

func (a *app) asAgent(c *cobra.Command, work func(context.Context, client.Agent, []string) error) *cobra.Command {
	a.svidFlags(c)
	return a.does(a.serverFlags(c), func(ctx context.Context, args []string) error {
		return a.at(agentDoor, func(d client.Door) error { return work(ctx, client.Agent(d), args) })
	})
}

// at does some work at a door.
func (a *app) at(name string, work func(client.Door) error) (err error) {
	e := entrance{name: name}
	if err = a.findURL(&e); err == nil {
		err = a.findToken(&e)
	}
	if err == nil {
		e.HTTP, err = httpClient(cmp.Or(a.ca, a.env("DOORSILL_CA"), when(e.foldersDoor() != "", e.folder.Certificate)))
	}
	if err == nil {
		err = a.svid.present(&e.Door)
	}
	if err != nil {
		return err
	}
	defer e.HTTP.CloseIdleConnections()
	return a.diagnose(e, work(e.Door))
}

func (a *app) findURL(e *entrance) error {
	var err error
	a.findData()
	e.folder, err = server.Find(a.data)
	if named := a.givenServer(); named != "" {
		if u, err := url.Parse(named); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return usage("the server %q is not a URL such as http://127.0.0.1:7413", named)
		}
		e.URL = strings.TrimSuffix(named, "/")
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) && local.Folder(a.data).Used() {
		return hint(fmt.Errorf("no server is using the data folder %s", a.data), "`doorsill approve` starts its background server.")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return hint(fmt.Errorf("no server is using the data folder %s", a.data),
			"Start one with `doorsill serve`, or name yours with --data or --server.")
	}
	e.URL = e.own()
	return err
}

// own is the URL of this door at the data folder's server.
func (e entrance) own() string {
	urls := e.folder.URLs
	return map[string]string{agentDoor: urls.Agent, operatorDoor: urls.Operator, workerDoor: urls.Worker}[e.name]
}

// foldersDoor says which door of the data folder's server is at the URL, if any.
func (e entrance) foldersDoor() string {
	urls := e.folder.URLs
	return map[string]string{urls.Agent: agentDoor, urls.Operator: operatorDoor, urls.Worker: workerDoor}[e.URL]
}

// findToken falls back on the admin token only at the very door that it was made for.
func (a *app) findToken(e *entrance) (err error) {
	switch e.Token = a.givenToken(); {
	case !slices.Contains([]string{"", e.name}, e.foldersDoor()):
		return hint(fmt.Errorf("%s is the %s door, and this command needs the %s door", e.URL, e.foldersDoor(), e.name),
			"Leave out --server and DOORSILL_SERVER, or name "+e.own()+".")
	case e.Token != "", e.name == workerDoor && a.svid != svidFiles{}:
		return nil
	case e.name != operatorDoor:
		return hint(fmt.Errorf("this command takes %s token", holders[e.name]), tokenHints[e.name]...)
	case e.foldersDoor() == "":
		return hint(fmt.Errorf("there is no token for %s", e.URL),
			"Give a person's with --token or DOORSILL_TOKEN. A data folder's admin token goes only to that folder's server.")
	}
	if e.Token, err = server.ReadAdminToken(a.data); err != nil {
		return hint(err, "Give a person's token with --token or DOORSILL_TOKEN.")
	}
	return nil
}

func httpClient(trusted string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns // a worker has many claims open at one door
	if trusted != "" {
		pem, err := os.ReadFile(trusted)
		if err != nil {
			return nil, err
		}
		roots, _ := x509.SystemCertPool() // a system may have none
		if roots = cmp.Or(roots, x509.NewCertPool()); !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", trusted)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &http.Client{Transport: transport, Timeout: door.MaxWait + time.Minute}, nil
}

// wake starts the background server of a folder that wraps use, so that the inbox outlasts a stop or a reboot.
func (a *app) wake(ctx context.Context) error {
	a.findData()
	path, err := filepath.Abs(a.data)
	if folder := local.Folder(path); err == nil && folder.Used() && a.givenServer() == "" {
		return folder.Start(ctx, a.Environ)
	}
	return err
}

// findData falls back on the folder of the user's wraps, where none is named and no server uses the one here.
func (a *app) findData() {
	if _, err := server.Find(a.data); err != nil && a.data == defaultData && local.UserFolder(a.env).Used() {
		a.data = string(local.UserFolder(a.env))
	}
}
