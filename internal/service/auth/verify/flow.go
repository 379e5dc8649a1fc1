package verify

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/identity"
)

// CallbackPath is where a provider sends a browser back to, at the operator door.
const CallbackPath = "/signin/callback"

// SignInFlow is one sign-in by authorization code. Its state, nonce and PKCE verifier all come of one secret seed.
type SignInFlow struct {
	verifier       *Verifier
	provider       *identity.Provider
	callback, seed string
}

// NewSignInFlow is the sign-in with this seed, or nil if the issuer offers none.
func (c *Verifier) NewSignInFlow(issuer, seed string) *SignInFlow {
	for _, p := range c.Providers {
		if p.Issuer == issuer && p.HasConsole() {
			return &SignInFlow{c, p, c.URLs[identity.OperatorDoor] + CallbackPath, seed}
		}
	}
	return nil
}

func (f *SignInFlow) derive(purpose string) string {
	sum := sha256.Sum256([]byte(purpose + " " + f.provider.Issuer + " " + f.seed))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func (f *SignInFlow) oauthConfig(ctx context.Context, now time.Time) (*oauth2.Config, *providerMetadata, error) {
	p := f.provider
	if p.Console.SecretMissing {
		return nil, nil, fmt.Errorf("the client_secret for %s could not be read here", p.Issuer)
	}
	d, err := f.verifier.keys[p].discover(ctx, p.Issuer, now)
	if err != nil {
		return nil, nil, err
	}
	for _, address := range []string{d.Authorize, d.Token} {
		if _, err := identity.ParseSecureURL(address); err != nil {
			return nil, nil, fmt.Errorf("%s lacks a usable authorization or token endpoint: %w", p.Issuer, err)
		}
	}
	style := oauth2.AuthStyleInParams // left to guess, the library would show the code twice
	if p.Console.Secret != "" && (d.AuthMethods == nil || slices.Contains(d.AuthMethods, "client_secret_basic")) {
		style = oauth2.AuthStyleInHeader
	}
	scopes := p.Console.Scopes
	if slices.Equal(d.SubjectTypes, []string{"pairwise"}) && slices.Contains(d.Scopes, "profile") { // Entra gives oid only for this scope
		scopes = canon.Distinct(scopes, []string{"profile"})
	}
	return &oauth2.Config{
		ClientID: p.Console.ID, ClientSecret: p.Console.Secret, Scopes: scopes, RedirectURL: f.callback,
		Endpoint: oauth2.Endpoint{AuthURL: d.Authorize, TokenURL: d.Token, AuthStyle: style},
	}, d, nil
}

// AuthURL is where the browser goes first.
func (f *SignInFlow) AuthURL(ctx context.Context, now time.Time) (string, error) {
	client, _, err := f.oauthConfig(ctx, now)
	if err != nil {
		return "", err
	}
	return client.AuthCodeURL(f.derive("state"), oauth2.S256ChallengeOption(f.derive("verifier")), oauth2.SetAuthURLParam("nonce", f.derive("nonce"))), nil
}

// SignInDeniedError is the error code with which a provider has turned a sign-in down. A person may read it.
type SignInDeniedError string

var errorCodePattern = regexp.MustCompile(`^[a-z_]{1,40}$`)

func (d SignInDeniedError) Error() string {
	if !errorCodePattern.MatchString(string(d)) {
		return "the provider did not sign you in"
	}
	return "the provider did not sign you in: " + string(d)
}

// Finish checks the query of the callback, and trades its code for an ID token.
func (f *SignInFlow) Finish(ctx context.Context, query url.Values, now time.Time) (*Token, error) {
	if subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(f.derive("state"))) != 1 {
		return nil, errors.New("the callback's state is not that of this browser's sign-in")
	}
	client, d, err := f.oauthConfig(ctx, now)
	switch {
	case err != nil:
		return nil, err
	case (d.SendsIssuer || query.Has("iss")) && !slices.Equal(query["iss"], []string{f.provider.Issuer}): // RFC 9207
		return nil, fmt.Errorf("the callback's iss is %.200q, and the sign-in was begun at %s", query.Get("iss"), f.provider.Issuer)
	case query.Has("error"):
		return nil, SignInDeniedError(query.Get("error"))
	case len(query["code"]) != 1:
		return nil, errors.New("the callback does not have one code")
	}
	bounded, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, noRedirectClient), FetchTimeout)
	defer cancel()
	reply, err := client.Exchange(bounded, query.Get("code"), oauth2.VerifierOption(f.derive("verifier")))
	if refused, is := errors.AsType[*oauth2.RetrieveError](err); is { // whose own words quote the reply, and that may quote the secret
		return nil, fmt.Errorf("the token endpoint answers with the status %d and the error %q", refused.Response.StatusCode, errorCodePattern.FindString(refused.ErrorCode))
	} else if err != nil {
		return nil, err
	}
	raw, _ := reply.Extra("id_token").(string)
	if raw == "" {
		return nil, errors.New("the token endpoint gave no ID token")
	}
	return f.verifyIDToken(ctx, raw, now)
}

func (f *SignInFlow) verifyIDToken(ctx context.Context, raw string, now time.Time) (*Token, error) {
	t, err := f.verifier.verifyJWT(ctx, []*identity.Provider{f.provider}, "this sign-in", raw, now)
	switch id := f.provider.Console.ID; {
	case err != nil:
		return nil, err
	case !t.claims.Audience.Contains(id) || t.authorizedClient() != id:
		return nil, fmt.Errorf("the ID token was not issued to the client %s", id)
	case t.stringClaim("nonce") != f.derive("nonce"):
		return nil, errors.New("the ID token's nonce is not that of this sign-in")
	case t.claims.Confirmation != nil:
		return nil, errors.New("the ID token is bound to a key")
	}
	return t, t.resolvePrincipal(identity.Operators)
}
