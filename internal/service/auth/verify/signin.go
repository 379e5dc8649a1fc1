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

// CallbackPath is the OAuth redirect path at the operator door.
const CallbackPath = "/signin/callback"

// SignInFlow is one OAuth authorization code flow. Its state, nonce and PKCE verifier are all
// derived from one secret seed, so the server does not have to store them.
type SignInFlow struct {
	verifier       *Verifier
	provider       *identity.Provider
	callback, seed string
}

// NewSignInFlow returns the flow for a seed, or nil if the issuer has no console client.
func (v *Verifier) NewSignInFlow(issuer, seed string) *SignInFlow {
	for _, p := range v.Providers {
		if p.Issuer == issuer && p.HasConsole() {
			return &SignInFlow{verifier: v, provider: p, callback: v.URLs[identity.OperatorDoor] + CallbackPath, seed: seed}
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
		return nil, nil, fmt.Errorf("the client_secret for %s is not available on this server", p.Issuer)
	}
	metadata, err := f.verifier.keys[p].metadata(ctx, now)
	if err != nil {
		return nil, nil, err
	}
	for _, address := range []string{metadata.AuthURL, metadata.TokenURL} {
		if _, err := identity.ParseSecureURL(address); err != nil {
			return nil, nil, fmt.Errorf("%s lacks a usable authorization or token endpoint: %w", p.Issuer, err)
		}
	}
	// Set the style explicitly: to detect it, the library would send the one-time code twice.
	style := oauth2.AuthStyleInParams
	if p.Console.Secret != "" && (metadata.AuthMethods == nil || slices.Contains(metadata.AuthMethods, "client_secret_basic")) {
		style = oauth2.AuthStyleInHeader
	}
	scopes := p.Console.Scopes
	// Entra uses pairwise subjects, and includes the oid claim only with the profile scope.
	if slices.Equal(metadata.SubjectTypes, []string{"pairwise"}) && slices.Contains(metadata.Scopes, "profile") {
		scopes = canon.Distinct(scopes, []string{"profile"})
	}
	return &oauth2.Config{
		ClientID: p.Console.ID, ClientSecret: p.Console.Secret, Scopes: scopes, RedirectURL: f.callback,
		Endpoint: oauth2.Endpoint{AuthURL: metadata.AuthURL, TokenURL: metadata.TokenURL, AuthStyle: style},
	}, metadata, nil
}

// AuthURL returns the provider URL that starts the flow.
func (f *SignInFlow) AuthURL(ctx context.Context, now time.Time) (string, error) {
	client, _, err := f.oauthConfig(ctx, now)
	if err != nil {
		return "", err
	}
	challenge := oauth2.S256ChallengeOption(f.derive("verifier"))
	return client.AuthCodeURL(f.derive("state"), challenge, oauth2.SetAuthURLParam("nonce", f.derive("nonce"))), nil
}

// SignInDeniedError is the error code with which a provider denied a sign-in. Unlike the other
// errors of this package, its message is safe to show to the user.
type SignInDeniedError string

var errorCodePattern = regexp.MustCompile(`^[a-z_]{1,40}$`)

func (d SignInDeniedError) Error() string {
	if !errorCodePattern.MatchString(string(d)) {
		return "the provider did not sign you in"
	}
	return "the provider did not sign you in: " + string(d)
}

// Finish validates the callback's query, and exchanges its code for a verified ID token.
func (f *SignInFlow) Finish(ctx context.Context, query url.Values, now time.Time) (*Token, error) {
	if subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(f.derive("state"))) != 1 {
		return nil, errors.New("the callback's state does not match this browser's sign-in")
	}
	client, metadata, err := f.oauthConfig(ctx, now)
	switch {
	case err != nil:
		return nil, err
	case (metadata.SendsIssuer || query.Has("iss")) && !slices.Equal(query["iss"], []string{f.provider.Issuer}): // RFC 9207
		return nil, fmt.Errorf("the callback's iss is %.200q, but the sign-in began at %s", query.Get("iss"), f.provider.Issuer)
	case query.Has("error"):
		return nil, SignInDeniedError(query.Get("error"))
	case len(query["code"]) != 1:
		return nil, errors.New("the callback must have exactly one code")
	}
	exchangeCtx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, noRedirectClient), fetchTimeout)
	defer cancel()
	reply, err := client.Exchange(exchangeCtx, query.Get("code"), oauth2.VerifierOption(f.derive("verifier")))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its own message quotes the response body, which may echo the client secret.
		return nil, fmt.Errorf("the token endpoint returned status %d and the error %q",
			refused.Response.StatusCode, errorCodePattern.FindString(refused.ErrorCode))
	}
	if err != nil {
		return nil, err
	}
	raw, _ := reply.Extra("id_token").(string)
	if raw == "" {
		return nil, errors.New("the token endpoint returned no ID token")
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
		return nil, errors.New("the ID token's nonce does not match this sign-in")
	case t.claims.Confirmation != nil:
		return nil, errors.New("the ID token is bound to a key")
	}
	return t, t.resolvePrincipal(identity.Operators)
}
