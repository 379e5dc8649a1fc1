package http

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	nethttp "net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

const (
	maxTokenReply = 1 << 20
	// tokensRedacted is how many recent tokens are searched for in results. A stored reply can echo a token that has
	// been replaced but is still valid.
	tokensRedacted = 8
)

// tokenSource fetches and caches a connector's OAuth access token. It is used instead of oauth2.TokenSource, which ties
// every fetch to one context and cannot discard a token.
type tokenSource struct {
	config    clientcredentials.Config
	transport *transport
	fetchLock chan struct{} // a channel, so that a caller can stop waiting for it
	latest    atomic.Pointer[token]
}

type token struct {
	*oauth2.Token
	refused  atomic.Bool
	recent   []string // this token and those before it
	redactor redact.Redactor
}

func readOAuth(node *yamlfile.Node, config *tls.Config) *tokenSource {
	node.AllowKeys("token_url", "client_id", "client_secret", "scopes", "params")
	t := &tokenSource{transport: &transport{tls: config, maxReply: maxTokenReply}, fetchLock: make(chan struct{}, 1)}
	t.config.TokenURL = readURL(node.Require("token_url", "give the address that issues tokens"))
	t.config.ClientID = nonEmptyText(node.Require("client_id", "give the id of the OAuth client"))
	t.config.ClientSecret = nonEmptyText(node.Require("client_secret", "give it as in ${{ env.CLIENT_SECRET }}"))
	t.config.Scopes = node.Get("scopes").Texts()
	t.config.EndpointParams = url.Values{}
	for _, param := range node.Get("params").Fields() {
		if slices.Contains([]string{"scope", "client_id", "client_secret"}, param.Key) {
			param.Errorf("has a setting of its own; use scopes, client_id or client_secret")
		}
		t.config.EndpointParams.Set(param.Key, settingText(param))
	}
	return t
}

func nonEmptyText(node *yamlfile.Node) string {
	text := settingText(node)
	if text == "" {
		node.Errorf("is empty; give it a value")
	}
	return text
}

// secrets returns the client secret, both plain and as Basic authentication encodes it.
func (t *tokenSource) secrets() []string {
	if t.config.ClientSecret == "" {
		return nil
	}
	basic := url.QueryEscape(t.config.ClientID) + ":" + url.QueryEscape(t.config.ClientSecret)
	return []string{t.config.ClientSecret, base64.StdEncoding.EncodeToString([]byte(basic))}
}

func (t *token) usable() bool { return t != nil && t.Valid() && !t.refused.Load() }

// get returns the cached token, or fetches one. Only one caller fetches at a time.
func (t *tokenSource) get(ctx context.Context) (*token, error) {
	if cached := t.latest.Load(); cached.usable() {
		return cached, nil
	}
	select {
	case t.fetchLock <- struct{}{}:
		defer func() { <-t.fetchLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if cached := t.latest.Load(); cached.usable() {
		return cached, nil
	}
	return t.fetch(ctx)
}

func (t *tokenSource) fetch(ctx context.Context) (*token, error) {
	if t.config.TokenURL == "" {
		return nil, errUnbuildable
	}
	issued, err := t.config.Token(context.WithValue(ctx, oauth2.HTTPClient, &nethttp.Client{
		Transport:     t.transport,
		CheckRedirect: func(*nethttp.Request, []*nethttp.Request) error { return nethttp.ErrUseLastResponse },
	}))
	if err != nil {
		return nil, err
	}
	if !httpguts.ValidHeaderFieldValue(issued.Type() + issued.AccessToken) {
		return nil, connector.SafeError("the token has characters that are not valid in a header")
	}
	fresh := &token{Token: issued, recent: []string{issued.AccessToken}}
	if last := t.latest.Load(); last != nil {
		fresh.recent = append(fresh.recent, last.recent[:min(len(last.recent), tokensRedacted-1)]...)
	}
	fresh.redactor = redact.New(fresh.recent...)
	t.latest.Store(fresh)
	return fresh, nil
}

// afterCall discards the token if the target answered 401, and adds any tokens in the result to the outcome's secrets.
func (t *tokenSource) afterCall(used *token, outcome connector.Outcome) connector.Outcome {
	if outcome.Result == nil {
		return outcome
	}
	if outcome.Result["status"] == canon.Int(nethttp.StatusUnauthorized) {
		used.refused.Store(true)
	}
	for _, token := range slices.Compact([]*token{used, t.latest.Load()}) {
		outcome.Secrets = canon.Distinct(outcome.Secrets, token.redactor.FindIn(outcome.Result))
	}
	return outcome
}
