package auth_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/testkit/oidctest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func startConsole(t *testing.T) (site, *oidctest.Provider) {
	running := Start(t, server.Config{})
	provider := oidctest.Start(t, running.ConsoleURL()+verify.CallbackPath)
	s := site{running, &fakeIssuer{Server: provider.Server}, t}
	s.reloadWith(Release + provider.Section(s.ConsoleURL()))
	return s, provider
}

// beginSignIn signs in at the provider, and returns the browser's cookie and the callback's query.
func (s site) beginSignIn(authenticator *auth.Authenticator) (pending string, back url.Values) {
	redirect, pending, err := authenticator.BeginSignIn(s.t.Context(), s.URL, "/intents/int_1?tab=a")
	Check(s.t, err)
	return pending, Must(oidctest.Browse(redirect))(s.t)
}

func finishSignIn(t *testing.T, authenticator *auth.Authenticator, pending string, back url.Values) string {
	session, next, err := authenticator.FinishSignIn(t.Context(), pending, back)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(Must(authenticator.AuthenticateSession(t.Context(), session.Token))(t).Roles, " ", next)
}

const (
	signedIn       = "[controller] /intents/int_1?tab=a"
	signInRejected = "the sign-in was not accepted; start again, and if that fails, the server's log says why"
)

func TestBrowserSignIn(t *testing.T) {
	t.Parallel()
	s, provider := startConsole(t)
	first, second, before := s.newAuthenticator(), s.newAuthenticator(), string(s.Dump())
	Want(t, "["+s.URL+"]", Must(first.SignInProviders(t.Context()))(t))
	pending, back := s.beginSignIn(first)
	Want(t, "true <nil>", before == string(s.Dump()), (&http.Cookie{Name: "pending", Value: pending}).Valid())
	Want(t, signedIn, finishSignIn(t, second, pending, back))
	Want(t, "[{person:ISSUER#id2 [controller]}] 1", s.people(), strings.Count(string(s.Dump()), "person.signed_in"))
	Want(t, signInRejected, finishSignIn(t, second, pending, back))
	s.wantLogged("invalid_grant")

	provider.SetGroups("staff")
	pending, back = s.beginSignIn(first)
	Want(t, "person:ISSUER#id2 has signed in, but has no role here", s.maskIssuer(finishSignIn(t, first, pending, back)))
}

func TestSignInCallbackValidation(t *testing.T) {
	t.Parallel()
	s, _ := startConsole(t)
	authenticator := s.newAuthenticator()
	_, other := s.beginSignIn(authenticator)
	for cause, mutate := range map[string]func(url.Values){
		"state does not match": func(q url.Values) { q["state"] = other["state"] },
		"invalid_grant":        func(q url.Values) { q["code"] = other["code"] }, // PKCE rejects it
		"callback's iss":       func(q url.Values) { q.Set("iss", "https://other.example.com") },
		"exactly one code":     func(q url.Values) { q.Del("code") },
	} {
		pending, back := s.beginSignIn(authenticator)
		mutate(back)
		Want(t, signInRejected, finishSignIn(t, authenticator, pending, back))
		s.wantLogged(cause)
	}
	pending, back := s.beginSignIn(authenticator)
	Want(t, "this sign-in took too long, or was begun in another browser; start again", finishSignIn(t, authenticator, "", back))
	Want(t, "true", strings.Contains(finishSignIn(t, authenticator, strings.Replace(pending, "next=", "next=%2F", 1), back),
		"must be a path on this site"))
	for code, want := range map[string]string{"access_denied": ": access_denied", "Call this number": ""} {
		back.Set("error", code)
		Want(t, "the provider did not sign you in"+want, finishSignIn(t, authenticator, pending, back))
	}
	for _, next := range []string{"//example.com", `/\example.com`, "https://example.com", "/\t/example.com", "/" + strings.Repeat("a", 501)} {
		_, _, err := authenticator.BeginSignIn(t.Context(), s.URL, next)
		Want(t, "true", strings.Contains(fmt.Sprint(err), "must be a path on this site"))
	}
	_, _, err := authenticator.BeginSignIn(t.Context(), s.URL+"/other", "")
	Want(t, "that provider is not configured for signing in to the console 0", err, s.countRows("passes"))
}

func TestClientSecretIsUsedAndNotStored(t *testing.T) {
	t.Parallel()
	s, provider := startConsole(t)
	confidential := func(secret string) string {
		return Release + strings.Replace(provider.Section(s.ConsoleURL()), "client_id: console",
			"client_id: confidential, client_secret: '${{ "+secret+" }}'", 1)
	}
	Check(t, os.WriteFile(filepath.Join(s.Config.Data, "console.secret"), []byte(oidctest.Secret+"\n"), 0o600))
	s.reloadWith(confidential(`file("console.secret")`))
	authenticator := s.newAuthenticator()
	pending, back := s.beginSignIn(authenticator)
	Want(t, signedIn, finishSignIn(t, authenticator, pending, back))

	s.Rewrite(confidential("env.CONSOLE"))
	for secret, want := range map[string]string{oidctest.Secret: signedIn, "another-secret": signInRejected} {
		authenticator := s.newAuthenticator("CONSOLE=" + secret)
		pending, back := s.beginSignIn(authenticator)
		Want(t, want+" false", finishSignIn(t, authenticator, pending, back), strings.Contains(string(s.Dump())+s.log(), secret))
	}
	_, _, err := s.newAuthenticator().BeginSignIn(t.Context(), s.URL, "")
	Want(t, "true", strings.Contains(fmt.Sprint(err), "is not possible now"))
	s.wantLogged("client_secret")
}

func TestSignInIDTokenValidation(t *testing.T) {
	t.Parallel()
	s := site{Start(t, server.Config{}), newIssuer(t), t}
	var token atomic.Value
	endpoints := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(claims{"access_token": "opaque", "id_token": token.Load()})
	})
	s.tokenEndpoint.Store(&endpoints)
	s.reloadWith(Release + identitySection + "      console: {client_id: console, scopes: groups}\n")
	authenticator := s.newAuthenticator()
	redirect, pending, err := authenticator.BeginSignIn(t.Context(), s.URL, "")
	Check(t, err)
	asked := Must(url.Parse(redirect))(t).Query()
	Want(t, "groups openid S256 "+s.URLs.Operator+"/signin/callback", asked.Get("scope"), asked.Get("code_challenge_method"),
		asked.Get("redirect_uri"))
	back, usual := url.Values{"state": asked["state"], "code": {"c"}, "iss": {s.URL}}, claims{"client_id": nil, "nonce": asked.Get("nonce")}
	for cause, bad := range map[string]string{
		"nonce does not match":     s.token("console", usual, claims{"nonce": nil}),
		"not issued to the client": s.token("editor", usual, claims{"azp": "console"}),
		"to the client console":    s.token("", usual, claims{"aud": []string{"console", "editor"}, "azp": "editor"}),
		"expired":                  s.token("console", usual, claims{"exp": unixIn(-time.Second)}),
		"is bound":                 s.token("console", usual, claims{"cnf": claims{"jkt": "k"}}),
		"held by a program":        s.token("console", usual, claims{"act": claims{"sub": "editor"}}),
		"has no key":               newIssuer(t).token("console", usual, claims{"iss": s.URL}),
		"returned no ID token":     "",
	} {
		token.Store(bad)
		Want(t, signInRejected, finishSignIn(t, authenticator, pending, back))
		s.wantLogged(cause)
	}
	token.Store(s.token("console", usual))
	Want(t, "[controller] /", finishSignIn(t, authenticator, pending, back))
	back.Del("iss") // this provider's metadata promises it
	Want(t, signInRejected, finishSignIn(t, authenticator, pending, back))
	s.wantLogged("callback's iss")
}
