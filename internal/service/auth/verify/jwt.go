package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/doorsill/doorsill/internal/release/identity"
)

// Verify checks a provider's JWT for one use: identity.Operators, Requestors or Actors. If the
// token has a Key, the caller must also check a DPoP proof.
func (v *Verifier) Verify(ctx context.Context, use, raw string, now time.Time) (*Token, error) {
	t, err := v.verifyJWT(ctx, v.ProvidersFor(use), use, raw, now)
	if err != nil {
		return nil, err
	}
	door := identity.AgentDoor
	if use == identity.Operators {
		door = identity.OperatorDoor
	}
	if err := v.CheckAudience(t.claims.Audience, door, t.provider.AudienceAliases); err != nil {
		return nil, err
	}
	return t, t.resolvePrincipal(use)
}

// verifyJWT checks a token's signature, issuer, validity period and type, but not its audience.
func (v *Verifier) verifyJWT(ctx context.Context, providers []*identity.Provider, use, raw string, now time.Time) (*Token, error) {
	signed, err := jwt.ParseSigned(raw, Algorithms)
	if err != nil {
		return nil, sanitizeParseError(err)
	}
	t := &Token{}
	if err := signed.UnsafeClaimsWithoutVerification(&t.claims, &t.rawClaims, &t.payload); err != nil {
		return nil, errors.New("the token's claims are malformed")
	}
	n := slices.IndexFunc(providers, func(p *identity.Provider) bool { return p.Issuer == t.claims.Issuer })
	if n < 0 {
		return nil, fmt.Errorf("the token's issuer %.200q is not a provider for %s", t.claims.Issuer, use)
	}
	t.provider = providers[n]
	keys, err := v.keys[t.provider].find(ctx, signed.Headers[0], now)
	if err != nil {
		return nil, err
	}
	verifies := func(key jose.JSONWebKey) bool { return signed.Claims(verificationKey(&key)) == nil }
	if !slices.ContainsFunc(keys, verifies) {
		return nil, errors.New("the token's signature is invalid")
	}
	t.IssuedAt = t.claims.IssuedAt.Time()
	t.Expiry = t.claims.Expiry.Time()
	return t, errors.Join(t.checkValidityPeriod(now), checkTokenType(signed.Headers[0]))
}

// sanitizeParseError replaces the parser's message, which may quote the token.
func sanitizeParseError(err error) error {
	if wrong, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return fmt.Errorf("the token's algorithm %.20q is not accepted", wrong.Got)
	}
	return errors.New("the token is not a well-formed JWT")
}

// checkTokenType rejects JWTs that a provider signs for other purposes, such as logout tokens.
func checkTokenType(h jose.Header) error {
	kind, _ := h.ExtraHeaders[jose.HeaderType].(string)
	if !slices.Contains([]string{"", "jwt", "at+jwt"}, strings.TrimPrefix(strings.ToLower(kind), "application/")) {
		return fmt.Errorf("the token has the type %.40q, so it is not an access token or an ID token", kind)
	}
	return nil
}

func (t *Token) checkValidityPeriod(now time.Time) error {
	c := t.claims
	switch latestStart := now.Add(maxClockSkew); {
	case c.Expiry == nil:
		return errors.New("the token has no expiry")
	case c.IssuedAt == nil:
		return errors.New("the token has no time of issue")
	case !now.Before(t.Expiry):
		return fmt.Errorf("the token expired at %s", t.Expiry.UTC().Format(time.RFC3339))
	case t.IssuedAt.After(latestStart), c.NotBefore.Time().After(latestStart):
		return errors.New("the token is not valid yet")
	}
	return nil
}
