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

// Verify checks a provider's JWT that is to stand for one kind of caller. The caller must still prove any Key.
func (c *Verifier) Verify(ctx context.Context, use, raw string, now time.Time) (*Token, error) {
	t, err := c.verifyJWT(ctx, c.ProvidersFor(use), use, raw, now)
	if err != nil {
		return nil, err
	}
	door := identity.AgentDoor
	if use == identity.Operators {
		door = identity.OperatorDoor
	}
	if err := c.CheckAudience(t.claims.Audience, door, t.provider.AudienceAliases); err != nil {
		return nil, err
	}
	return t, t.resolvePrincipal(use)
}

// verifyJWT checks that one of these providers has signed a token, and that it is current.
func (c *Verifier) verifyJWT(ctx context.Context, providers []*identity.Provider, use, raw string, now time.Time) (*Token, error) {
	signed, err := jwt.ParseSigned(raw, Algorithms)
	if err != nil {
		return nil, sanitizeParseError(err)
	}
	t := &Token{}
	if err := signed.UnsafeClaimsWithoutVerification(&t.claims, &t.rawClaims, &t.payload); err != nil {
		return nil, errors.New("its claims are not those of a JWT")
	}
	n := slices.IndexFunc(providers, func(p *identity.Provider) bool { return p.Issuer == t.claims.Issuer })
	if n < 0 {
		return nil, fmt.Errorf("its issuer %.200q is not a provider for %s", t.claims.Issuer, use)
	}
	t.provider = providers[n]
	keys, err := c.keys[t.provider].find(ctx, t.provider.Issuer, signed.Headers[0], now)
	if err != nil {
		return nil, err
	} else if !slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool { return signed.Claims(verificationKey(&key)) == nil }) {
		return nil, errors.New("its signature is not that of its issuer")
	}
	return t, errors.Join(t.checkValidityPeriod(now), checkTokenType(signed.Headers[0]))
}

// sanitizeParseError keeps a parser's words, which may quote the token, from the log.
func sanitizeParseError(err error) error {
	if wrong, is := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); is {
		return fmt.Errorf("its algorithm %.20q is not accepted", wrong.Got)
	}
	return errors.New("it is not a well-formed JWT")
}

// checkTokenType refuses what a provider signs for other ends, such as a logout token.
func checkTokenType(h jose.Header) error {
	kind, _ := h.ExtraHeaders[jose.HeaderType].(string)
	if !slices.Contains([]string{"", "jwt", "at+jwt"}, strings.TrimPrefix(strings.ToLower(kind), "application/")) {
		return fmt.Errorf("its type %.40q is not that of an access token or an ID token", kind)
	}
	return nil
}

func (t *Token) checkValidityPeriod(now time.Time) error {
	c := t.claims
	t.IssuedAt, t.Expiry = c.IssuedAt.Time(), c.Expiry.Time()
	switch soon := now.Add(maxClockSkew); {
	case c.Expiry == nil:
		return errors.New("it has no expiry")
	case c.IssuedAt == nil:
		return errors.New("it has no time of issue")
	case !now.Before(t.Expiry):
		return fmt.Errorf("it expired at %s", t.Expiry.UTC().Format(time.RFC3339))
	case t.IssuedAt.After(soon), c.NotBefore.Time().After(soon):
		return errors.New("it is not valid yet")
	}
	return nil
}
