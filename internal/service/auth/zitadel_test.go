package auth_test

import (
	"context"
	"net/url"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/zitadel/oidc/v3/pkg/client/rp"
	"github.com/zitadel/oidc/v3/pkg/client/tokenexchange"
	"github.com/zitadel/oidc/v3/pkg/oidc"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/oidctest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const callback = "http://localhost/callback"

// startZitadel starts a site that trusts a real provider. Zitadel does not support resource
// indicators, so a token's audience is its client.
func startZitadel(t *testing.T) site {
	s := site{Start(t, server.Config{}), &fakeIssuer{Server: oidctest.Start(t, callback).Server}, t}
	s.reloadWith(Release + identitySection + "      audiences: {operator: console, agent: editor}\n      scopes: openid\n")
	return s
}

func (s site) signIn(application string) *oidc.Tokens[*oidc.IDTokenClaims] {
	party := Must(rp.NewRelyingPartyOIDC(s.t.Context(), s.URL, application, "", callback, []string{"openid"}))(s.t)
	verifier := strings.Repeat("v", 43)
	back := Must(oidctest.Browse(rp.AuthURL("state", party, rp.WithCodeChallenge(oidc.NewSHACodeChallenge(verifier)))))(s.t)
	return Must(rp.CodeExchange[*oidc.IDTokenClaims](s.t.Context(), back.Get("code"), party, rp.WithCodeVerifier(verifier)))(s.t)
}

func TestSignInAndExchangeWithZitadel(t *testing.T) {
	t.Parallel()
	s, ctx := startZitadel(t), t.Context()
	console, editor := s.signIn("console"), s.signIn("editor")
	Must(client.Operator{URL: s.URLs.Operator, Token: console.AccessToken}.People(ctx))(t)
	Want(t, "[{person:ISSUER#id2 [controller]}]", s.people())
	s.wantRejected("its audience")(client.Operator{URL: s.URLs.Operator, Token: editor.AccessToken}.People(ctx))

	exchanger := Must(tokenexchange.NewTokenExchanger(ctx, s.URLs.Agent,
		tokenexchange.WithStaticTokenEndpoint(s.URLs.Agent, s.URLs.Agent+"/oauth/token")))(t)
	for token, kind := range map[string]oidc.TokenType{editor.AccessToken: oidc.AccessTokenType, editor.IDToken: oidc.IDTokenType} {
		made := Must(tokenexchange.ExchangeToken(ctx, exchanger, token, kind, "", "", []string{s.URLs.Agent}, nil, nil, oidc.AccessTokenType))(t)
		Want(t, "200 reported", Outcome(Must(s.agent(made.AccessToken).Propose(ctx, Do("note", kind), client.Options{Wait: Patience}))(t)))
		Want(t, "person:ISSUER#id2 agent:ISSUER#editor", s.maskIssuer(s.grants()[0].Requestor), s.maskIssuer(s.grants()[0].Agent))
	}
	Want(t, notAccepted, errorOf(s.agent("").Exchange(ctx, client.Exchange{Subject: console.AccessToken})))
}

func TestOfficialMCPClientSignsIn(t *testing.T) {
	t.Parallel()
	s, ctx := startZitadel(t), t.Context()
	var resources []string
	handler := Must(auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		PreregisteredClient: &oauthex.ClientCredentials{ClientID: "editor"}, RedirectURL: callback,
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			resources = append(resources, Must(url.Parse(args.URL))(t).Query().Get("resource"))
			back, err := oidctest.Browse(args.URL)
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
	Want(t, "["+s.URLs.Agent+"/mcp] 2 person:ISSUER#id2 agent:ISSUER#editor [pay note]", resources, len(s.grants()),
		s.maskIssuer(g.Requestor), s.maskIssuer(g.Agent), g.Actions)
	Want(t, string(api.Reported), Must(s.Admin.Intents(ctx, "", client.Page{}))(t).Intents[1].State)
}
