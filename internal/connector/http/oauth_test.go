package http

import (
	"context"
	"fmt"
	nethttp "net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

func issue(lifetime int) nethttp.HandlerFunc {
	var count atomic.Int32
	return func(w writer, _ request) {
		w.Header().Set("Content-Type", "application/json")
		say(w, fmt.Sprintf(`{"access_token":"tok-%d","token_type":"bearer","expires_in":%d}`, count.Add(1), lifetime))
	}
}

func withOAuth(api, issuer *target) object {
	return object{"url": api.URL, "oauth": object{
		"token_url": issuer.URL + "/token", "client_id": "app", "client_secret": "hunter2\n",
		"scopes": []any{"read", "pay"}, "params": object{"audience": "bank"},
	}}
}

func TestTokenIsFetchedOnceWithTheConnectorsTLS(t *testing.T) {
	api, issuer := serve(t, nil), newTarget(t, issue(3600))
	issuer.StartTLS()
	settings := withOAuth(api, issuer)
	settings["tls"] = object{"ca": issuer.ca()}
	o := opened(t, settings)
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { do(o.Connector, object{"get": "/", "headers": object{"authorization": "mine"}}) })
	}
	calls.Wait()
	equal(t, "fetches", len(issuer.received()), 1)
	equal(t, "calls", len(api.received()), 20)
	for _, r := range api.received() {
		equal(t, "authorization", strings.Join(r.Header["Authorization"], ","), "Bearer tok-1")
	}
	fetch := issuer.received()[0]
	equal(t, "form", fetch.body, "audience=bank&grant_type=client_credentials&scope=read+pay")
	basic := strings.TrimPrefix(fetch.Header.Get("Authorization"), "Basic ")
	equal(t, "secrets are listed", slices.Equal(o.Secrets, []string{"hunter2", basic}), true)
}

func TestTokenNearItsEndIsReplaced(t *testing.T) {
	api := serve(t, nil)
	c := connect(t, withOAuth(api, serve(t, issue(1))))
	wantOK(t, do(c, object{"get": "/"}))
	wantOK(t, do(c, object{"get": "/"}))
	equal(t, "authorization", api.received()[1].Header.Get("Authorization"), "Bearer tok-2")
}

func TestRefusedTokenIsDroppedAndNeverShown(t *testing.T) {
	api := serve(t, func(w writer, r request) {
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		if r.Header.Get("Authorization") == "Bearer tok-1" {
			w.WriteHeader(401)
		}
		say(w, `{"first":"tok-1"}`)
	})
	c := connect(t, withOAuth(api, serve(t, issue(3600))))
	connectortest.WantOutcome(t, do(c, object{"post": "/pay"}), connector.Answered, "HTTP 401")
	equal(t, "calls", len(api.received()), 1)
	result := wantOK(t, do(c, object{"post": "/pay"}).Redacted())
	equal(t, "body", canon.Text(result["body"]), `{"first":"[redacted]"}`)
	equal(t, "header", result["headers"].(object)["x-echo"], any("Bearer [redacted]"))
}

func TestNoTokenIsNotSent(t *testing.T) {
	api := serve(t, nil)
	for detail, handle := range map[string]nethttp.HandlerFunc{
		"HTTP 400":               func(w writer, _ request) { nethttp.Error(w, "error=hunter2", 400) },
		"HTTP 307":               func(w writer, r request) { nethttp.Redirect(w, r, api.URL, nethttp.StatusTemporaryRedirect) },
		"the reply is malformed": func(w writer, _ request) { say(w, "hunter2") },
		"the token has characters that are not valid in a header": func(w writer, _ request) { say(w, "access_token=a%0Ab") },
		"the connection closed before an answer":                  raw(""),
	} {
		c := connect(t, withOAuth(api, serve(t, handle)))
		connectortest.WantOutcome(t, do(c, object{"post": "/pay"}), connector.NotSent, "no OAuth token: "+detail)
	}
	equal(t, "calls", len(api.received()), 0)
}

func TestEachCallerStopsWaitingForATokenByItself(t *testing.T) {
	asked := make(chan struct{})
	issuer := serve(t, func(_ writer, r request) {
		close(asked)
		<-r.Context().Done()
	})
	c := connect(t, withOAuth(serve(t, nil), issuer))
	fetching, stopFetching := context.WithCancel(t.Context())
	first := make(chan connector.Outcome)
	go func() { first <- c.Do(fetching, object{"get": "/"}) }()
	<-asked
	waiting, stopWaiting := context.WithCancel(t.Context())
	stopWaiting()
	connectortest.WantOutcome(t, c.Do(waiting, object{"get": "/"}), connector.NotSent, "no OAuth token: cancelled")
	stopFetching()
	connectortest.WantOutcome(t, <-first, connector.NotSent, "no OAuth token: cancelled")
}
