// Package oidctest runs a real OpenID provider on loopback for tests: zitadel's
// example server, with one user whose groups a test chooses.
package oidctest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
)

// The test user's credentials, for the login page's #username and #password fields, and the user's sub claim.
const (
	Username = "test-user2"
	Password = "verysecure"
	Subject  = "id2"
)

// Secret is the secret of the client "confidential". The clients "console" and "editor" have none.
const Secret = "s3cret/of+the:console"

// Provider is one running provider. Its URL is its issuer.
type Provider struct {
	*httptest.Server
	groups atomic.Pointer[[]string]
}

// Start starts a provider that ends with the test, and sends browsers back to callback. The user is in the group finance.
func Start(t testing.TB, callback string) *Provider {
	p := &Provider{Server: httptest.NewUnstartedServer(nil)}
	p.SetGroups("finance")
	address := "http://" + p.Listener.Addr().String()
	clients := map[string]*storage.Client{
		"console": storage.NativeClient("console", callback), "editor": storage.NativeClient("editor", callback),
		"confidential": storage.WebClient("confidential", Secret, callback),
	}
	users := directory{storage.NewStorageWithClients(storage.NewUserStore(address), clients), p}
	p.Config.Handler = exampleop.SetupServer(address, users, slog.New(slog.DiscardHandler), false)
	p.Start()
	t.Cleanup(p.Close)
	return p
}

// SetGroups sets the groups claim of the tokens that are issued after the call.
func (p *Provider) SetGroups(groups ...string) { p.groups.Store(&groups) }

// Section returns the identity section of a release whose console signs in with this provider. It maps the group
// finance to the role controller, and platform to admin.
func (p *Provider) Section(consoleURL string) string {
	return `
identity:
  urls: {operator: "` + consoleURL + `"}
  providers:
    - issuer: ` + p.URL + `
      for: operators
      roles: {claim: groups, map: {finance: controller, platform: admin}}
      console: {client_id: console}
`
}

// Browse signs the user in at an authorization URL as a browser would, and returns the query of the callback.
func Browse(address string) (url.Values, error) {
	browser := http.Client{CheckRedirect: func(r *http.Request, via []*http.Request) error {
		if r.URL.Host != via[0].URL.Host {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	page, err := browser.Get(address)
	if err != nil {
		return nil, err
	}
	defer page.Body.Close()
	login := page.Request.URL
	done, err := browser.PostForm(login.String(), url.Values{"id": {login.Query().Get("authRequestID")}, "username": {Username}, "password": {Password}})
	if err != nil {
		return nil, err
	}
	defer done.Body.Close()
	back, err := done.Location()
	if err != nil {
		return nil, errors.New("the provider did not sign the person in")
	}
	return back.Query(), nil
}

// directory wraps the example server's storage so that it issues JWTs with a groups claim.
type directory struct {
	*storage.Storage
	provider *Provider
}

type jwtClient struct{ op.Client }

func (jwtClient) AccessTokenType() op.AccessTokenType { return op.AccessTokenTypeJWT }

func (d directory) GetClientByClientID(ctx context.Context, id string) (op.Client, error) {
	found, err := d.Storage.GetClientByClientID(ctx, id)
	return jwtClient{found}, err
}

func (d directory) GetPrivateClaimsFromScopes(context.Context, string, string, []string) (map[string]any, error) {
	return map[string]any{"groups": *d.provider.groups.Load()}, nil
}

func (d directory) SetUserinfoFromRequest(ctx context.Context, info *oidc.UserInfo, request op.IDTokenRequest, scopes []string) error {
	info.AppendClaims("groups", *d.provider.groups.Load())
	return d.Storage.SetUserinfoFromRequest(ctx, info, request, scopes)
}
