package identity_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/client/rp"
	"github.com/zitadel/oidc/v3/pkg/client/tokenexchange"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/server/servertest"
)

const callback = "http://localhost/callback"

// directory is zitadel's example store, made to issue JWTs with groups.
type directory struct{ *storage.Storage }

type jwtClient struct{ op.Client }

func (jwtClient) AccessTokenType() op.AccessTokenType { return op.AccessTokenTypeJWT }

func (d directory) GetClientByClientID(ctx context.Context, id string) (op.Client, error) {
	found, err := d.Storage.GetClientByClientID(ctx, id)
	return jwtClient{found}, err
}

func (directory) GetPrivateClaimsFromScopes(context.Context, string, string, []string) (map[string]any, error) {
	return claims{"groups": []string{"finance"}}, nil
}

// startZitadel trusts a real provider. It knows no resource indicators, so a token's audience is its client.
func startZitadel(t *testing.T) site {
	provider := httptest.NewUnstartedServer(nil)
	address := "http://" + provider.Listener.Addr().String()
	clients := map[string]*storage.Client{"console": storage.NativeClient("console", callback), "editor": storage.NativeClient("editor", callback)}
	provider.Config.Handler = exampleop.SetupServer(address, directory{storage.NewStorageWithClients(storage.NewUserStore(address), clients)}, slog.New(slog.DiscardHandler), false)
	provider.Start()
	t.Cleanup(provider.Close)
	s := site{Start(t, server.Config{}), &issuer{Server: provider}, t}
	s.trust(Release + trusting + "      audiences: {operator: console, agent: editor}\n      scopes: openid\n")
	return s
}

// browse does what a person and their browser would, and gives the query of the callback.
func browse(address string) (url.Values, error) {
	browser := http.Client{CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if strings.HasPrefix(r.URL.String(), callback) {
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
	done, err := browser.PostForm(login.String(), url.Values{"id": {login.Query().Get("authRequestID")}, "username": {"test-user2"}, "password": {"verysecure"}})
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

func (s site) signIn(application string) *oidc.Tokens[*oidc.IDTokenClaims] {
	party := Must(rp.NewRelyingPartyOIDC(s.t.Context(), s.URL, application, "", callback, []string{"openid"}))(s.t)
	verifier := strings.Repeat("v", 43)
	back := Must(browse(rp.AuthURL("state", party, rp.WithCodeChallenge(oidc.NewSHACodeChallenge(verifier)))))(s.t)
	return Must(rp.CodeExchange[*oidc.IDTokenClaims](s.t.Context(), back.Get("code"), party, rp.WithCodeVerifier(verifier)))(s.t)
}

func TestSigningInAndExchangingWithARealProvider(t *testing.T) {
	s, ctx := startZitadel(t), t.Context()
	console, editor := s.signIn("console"), s.signIn("editor")
	Must(client.Operator{URL: s.URLs.Operator, Token: console.AccessToken}.People(ctx))(t)
	Want(t, "[{person:ISSUER#id2 [controller]}]", s.people())
	s.refused("its audience")(client.Operator{URL: s.URLs.Operator, Token: editor.AccessToken}.People(ctx))

	exchanger := Must(tokenexchange.NewTokenExchanger(ctx, s.URLs.Agent, tokenexchange.WithStaticTokenEndpoint(s.URLs.Agent, s.URLs.Agent+"/oauth/token")))(t)
	for token, kind := range map[string]oidc.TokenType{editor.AccessToken: oidc.AccessTokenType, editor.IDToken: oidc.IDTokenType} {
		made := Must(tokenexchange.ExchangeToken(ctx, exchanger, token, kind, "", "", []string{s.URLs.Agent}, nil, nil, oidc.AccessTokenType))(t)
		Want(t, "200 reported", Outcome(Must(s.agent(made.AccessToken).Propose(ctx, Do("note", kind), client.Options{Wait: Patience}))(t)))
		Want(t, "person:ISSUER#id2 agent:ISSUER#editor", s.named(s.grants()[0].Requestor), s.named(s.grants()[0].Agent))
	}
	Want(t, notAccepted, failure(s.agent("").Exchange(ctx, client.Exchange{Subject: console.AccessToken})))
}

func TestTheOfficialMCPClientSignsIn(t *testing.T) {
	s, ctx := startZitadel(t), t.Context()
	var resources []string
	handler := Must(auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		PreregisteredClient: &oauthex.ClientCredentials{ClientID: "editor"}, RedirectURL: callback,
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			resources = append(resources, Must(url.Parse(args.URL))(t).Query().Get("resource"))
			back, err := browse(args.URL)
			return &auth.AuthorizationResult{Code: back.Get("code"), State: back.Get("state"), Iss: back.Get("iss")}, err
		},
	}))(t)
	transport := &mcp.StreamableClientTransport{Endpoint: s.URLs.Agent + "/mcp", OAuthHandler: handler, DisableStandaloneSSE: true}
	session := Must(mcp.NewClient(&mcp.Implementation{Name: "editor", Version: "1"}, nil).Connect(ctx, transport, nil))(t)
	defer session.Close()
	for _, text := range []string{"one", "two"} {
		Want(t, "false", Must(session.CallTool(ctx, &mcp.CallToolParams{Name: "note", Arguments: claims{"text": text}}))(t).IsError)
	}
	g := s.grants()[0]
	Want(t, "["+s.URLs.Agent+"/mcp] 2 person:ISSUER#id2 agent:ISSUER#editor [pay note]", resources, len(s.grants()), s.named(g.Requestor), s.named(g.Agent), g.Actions)
	Want(t, string(api.Reported), Must(s.Admin.Intents(ctx, "", client.Page{}))(t).Intents[1].State)
}
