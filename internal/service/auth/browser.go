package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/store"
)

// SignInProviders lists the issuers at which a person can sign in with a browser.
func (s *Authenticator) SignInProviders(ctx context.Context) (issuers []string, err error) {
	trusted, err := s.IdentityConfig(ctx)
	for _, p := range trusted.Providers {
		if p.HasConsole() {
			issuers = append(issuers, p.Issuer)
		}
	}
	return issuers, err
}

// localPath is a path that no browser takes for another site, as it would //host and /\host.
var localPath = regexp.MustCompile(`^/([\w?][!-\[\]-~]{0,499})?$`)

// loadSignInFlow checks what a browser says of a sign-in. None of it is signed, since a stranger may begin any sign-in anyway.
func (s *Authenticator) loadSignInFlow(ctx context.Context, pending url.Values) (*verify.SignInFlow, error) {
	trusted, err := s.IdentityConfig(ctx)
	if err != nil {
		return nil, err
	}
	if !localPath.MatchString(pending.Get("next")) {
		return nil, kernel.Invalidf("the page to go to after signing in must be a path here, of up to 500 characters")
	}
	if f := trusted.NewSignInFlow(pending.Get("issuer"), pending.Get("seed")); f != nil {
		return f, nil
	}
	return nil, kernel.Invalidf("that provider is not one that people sign in with here")
}

// BeginSignIn says where to send a browser, and stores nothing. Pending fits in a cookie,
// and is for that browser alone. Next is a path in the console, or empty for the inbox.
func (s *Authenticator) BeginSignIn(ctx context.Context, issuer, next string) (redirect, pending string, err error) {
	kept := url.Values{"issuer": {issuer}, "next": {cmp.Or(next, "/")}, "seed": {rand.Text()}}
	f, err := s.loadSignInFlow(ctx, kept)
	if err != nil {
		return "", "", err
	}
	if redirect, err = f.AuthURL(ctx, time.Now()); err != nil {
		return "", "", s.maskCredentialError(identity.OperatorDoor, rejectCredential(err), kernel.Conflictf("signing in with %s is not possible now; the server's log says why", issuer))
	}
	return redirect, kept.Encode(), nil
}

// FinishSignIn takes the query with which a provider has sent a browser back.
func (s *Authenticator) FinishSignIn(ctx context.Context, pending string, query url.Values) (session Session, next string, err error) {
	kept, _ := url.ParseQuery(pending)
	if kept.Get("seed") == "" {
		return Session{}, "", kernel.Unauthenticatedf("this sign-in took too long, or was begun in another browser; start again")
	}
	f, err := s.loadSignInFlow(ctx, kept)
	if err != nil {
		return Session{}, "", err
	}
	token, err := f.Finish(ctx, query, time.Now())
	if declined, is := errors.AsType[verify.SignInDeniedError](err); is {
		return Session{}, "", kernel.Forbiddenf("%s", declined.Error())
	}
	err = rejectCredential(err)
	if err == nil {
		session, err = s.startProviderSession(ctx, token)
	}
	if err != nil {
		return Session{}, "", s.maskCredentialError(identity.OperatorDoor, err, kernel.Unauthenticatedf("the sign-in was not accepted; start again, and if that fails, the server's log says why"))
	}
	return session, kept.Get("next"), nil
}

// startProviderSession begins a session for an ID token. That only attests a sign-in, so its own expiry does not bound the session.
func (s *Authenticator) startProviderSession(ctx context.Context, t *verify.Token) (session Session, err error) {
	if _, err := s.signInWithRole(ctx, t); err != nil {
		return session, err
	}
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		if personForProviderToken(tx, t) == nil {
			return rejectCredential(fmt.Errorf("%s was removed while signing in", t.Principal))
		}
		session = startSession(tx, t.Principal, t.Issuer(), tx.Now().Add(SessionTTL))
		return nil
	})
	return session, err
}
