package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"regexp"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/store"
)

// SignInProviders lists the issuers at which a person can sign in to the console with a browser.
func (a *Authenticator) SignInProviders(ctx context.Context) (issuers []string, err error) {
	config, err := a.IdentityConfig(ctx)
	for _, p := range config.Providers {
		if p.HasConsole() {
			issuers = append(issuers, p.Issuer)
		}
	}
	return issuers, err
}

// BeginSignIn returns the provider URL to redirect a browser to. It stores nothing: the caller
// must put pending in a cookie for that browser, and pass it to FinishSignIn. next is the console
// path to open afterwards, or empty for the inbox.
func (a *Authenticator) BeginSignIn(ctx context.Context, issuer, next string) (redirect, pending string, err error) {
	state := url.Values{"issuer": {issuer}, "next": {cmp.Or(next, "/")}, "seed": {rand.Text()}}
	flow, err := a.loadSignInFlow(ctx, state)
	if err != nil {
		return "", "", err
	}
	redirect, err = flow.AuthURL(ctx, time.Now())
	if err != nil {
		reply := kernel.Conflictf("signing in with %s is not possible now; the server's log says why", issuer)
		return "", "", a.maskCredentialError(identity.OperatorDoor, credentialError{err}, reply)
	}
	return redirect, state.Encode(), nil
}

var errSignInRejected = kernel.Unauthenticatedf("the sign-in was not accepted; start again, and if that fails, the server's log says why")

// FinishSignIn handles the query of the provider's callback. It returns a new session and the path
// that was given to BeginSignIn.
func (a *Authenticator) FinishSignIn(ctx context.Context, pending string, query url.Values) (session Session, next string, err error) {
	state, _ := url.ParseQuery(pending) // the fields are validated below
	if state.Get("seed") == "" {
		return Session{}, "", kernel.Unauthenticatedf("this sign-in took too long, or was begun in another browser; start again")
	}
	flow, err := a.loadSignInFlow(ctx, state)
	if err != nil {
		return Session{}, "", err
	}
	token, err := flow.Finish(ctx, query, time.Now())
	if denied, ok := errors.AsType[verify.SignInDeniedError](err); ok {
		return Session{}, "", kernel.Forbiddenf("%v", denied)
	}
	if err != nil {
		return Session{}, "", a.maskCredentialError(identity.OperatorDoor, credentialError{err}, errSignInRejected)
	}
	session, err = a.startProviderSession(ctx, token)
	if err != nil {
		return Session{}, "", a.maskCredentialError(identity.OperatorDoor, err, errSignInRejected)
	}
	return session, state.Get("next"), nil
}

// localPath prevents open redirects. It excludes //host and /\host, which browsers treat as
// another site.
var localPath = regexp.MustCompile(`^/([\w?][!-\[\]-~]{0,499})?$`)

// loadSignInFlow validates the sign-in state from a browser's cookie. The state is not signed,
// because anyone may begin a sign-in with any state anyway.
func (a *Authenticator) loadSignInFlow(ctx context.Context, state url.Values) (*verify.SignInFlow, error) {
	verifier, err := a.verifier(ctx)
	if err != nil {
		return nil, err
	}
	if !localPath.MatchString(state.Get("next")) {
		return nil, kernel.Invalidf("the page to open after signing in must be a path on this site, of up to 500 characters")
	}
	flow := verifier.NewSignInFlow(state.Get("issuer"), state.Get("seed"))
	if flow == nil {
		return nil, kernel.Invalidf("that provider is not configured for signing in to the console")
	}
	return flow, nil
}

// startProviderSession starts a session for an ID token. The token only attests to a sign-in, so
// its expiry does not limit the session.
func (a *Authenticator) startProviderSession(ctx context.Context, t *verify.Token) (session Session, err error) {
	if _, err := a.signInWithRole(ctx, t); err != nil {
		return Session{}, err
	}
	err = a.store.Write(ctx, func(tx *store.WriteTx) error {
		person, err := personForProviderToken(tx.ReadTx, t)
		if err != nil {
			return err
		}
		if person == nil {
			return rejectf("%s was removed while signing in", t.Principal)
		}
		session = startSession(tx, t.Principal, t.Issuer(), tx.Now().Add(sessionTTL))
		return nil
	})
	return session, err
}
