package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
)

// ExchangeRequest is a request for a grant in return for other tokens.
type ExchangeRequest struct {
	// Subject is a provider's token or a grant's. Actor is a provider's, a JWT SVID, or empty.
	Subject, Actor string
	// Targets is where the new token is to be used.
	Targets []string
	Terms   api.NewGrant
	// Credentials is the request's proof and SVID.
	Credentials verify.Credentials
}

// exchange is one that is under way.
type exchange struct {
	*Authenticator
	ExchangeRequest
	proof *verify.Proof
}

// Exchange gives a grant and its token. A refusal is an [*api.OAuthError].
func (s *Authenticator) Exchange(ctx context.Context, request ExchangeRequest) (*kernel.Grant, string, error) {
	trusted, err := s.IdentityConfig(ctx)
	e := exchange{Authenticator: s, ExchangeRequest: request}
	switch names := trusted.Audiences(identity.AgentDoor); {
	case err != nil:
		return nil, "", err
	case trusted.Ceiling == nil:
		return nil, "", &api.OAuthError{Code: api.UnsupportedGrantType, Description: "token exchange is not turned on here"}
	case slices.ContainsFunc(e.Targets, func(target string) bool { return !slices.Contains(names, target) }):
		return nil, "", &api.OAuthError{Code: api.InvalidTarget, Description: "a token from here is good only at " + names[0]}
	case len(e.Credentials.Proofs) > 0:
		e.Credentials.Token = ""
		if e.proof, err = trusted.VerifyProof(identity.AgentDoor, e.Credentials, time.Now()); err != nil {
			return nil, "", e.invalidProof(rejectCredential(err))
		}
		e.Terms.Key = e.proof.Key
	}
	issue := e.exchangeGrantToken
	if verify.IsJWT(e.Subject) {
		issue = e.exchangeProviderToken
	}
	token, err := issue(ctx)
	if err != nil {
		return nil, "", e.toOAuthError(err)
	}
	grant, _, err := s.GrantByToken(ctx, token)
	return grant, token, err
}

func (e exchange) invalidProof(err error) error {
	return e.maskCredentialError(identity.AgentDoor, err, &api.OAuthError{Code: api.InvalidProof, Description: "the DPoP proof is not accepted"})
}

// toOAuthError says what is wrong with the terms, which only the holder of a good token gets to hear, and nothing of a token.
func (e exchange) toOAuthError(err error) error {
	if denial, is := errors.AsType[*kernel.Denial](err); is {
		switch denial.Kind {
		case kernel.Unauthenticated:
			err = rejectCredential(errors.New("the subject token is not that of a live grant"))
		case kernel.TooManyRequests:
			return err
		case kernel.Conflict:
			return &api.OAuthError{Code: api.InvalidRequest, Description: denial.Message}
		default:
			return &api.OAuthError{Code: api.InvalidDetails, Description: denial.Message}
		}
	}
	return e.maskCredentialError(identity.AgentDoor, err, &api.OAuthError{Code: api.InvalidRequest, Description: "the subject token or the actor is not accepted"})
}

// exchangeProviderToken exchanges a provider's token. With no actor, the agent is the client that the token was issued to.
func (e exchange) exchangeProviderToken(ctx context.Context) (string, error) {
	subject, err := e.verifyToken(ctx, identity.Requestors, e.Subject)
	if err != nil {
		return "", err
	}
	var actor verify.Actor
	var actorsKey string
	if e.Actor != "" || e.Credentials.SVID != "" || hasSVID(e.Credentials) {
		actor, actorsKey, err = e.authenticateActor(ctx)
	} else if actor, err = subject.Client(); err != nil {
		err = rejectCredential(err)
	}
	err = cmp.Or(err, rejectCredential(subject.CheckMayAct(actor)))
	if err == nil {
		err = e.checkKeyBindings(ctx, subject.Key, actorsKey)
	}
	if err == nil {
		_, err = e.syncRoles(ctx, subject)
	}
	if err = cmp.Or(err, e.setAgent(actor.Agent)); err != nil {
		return "", err
	}
	token := NewToken(AgentPrefix)
	return token, e.createProviderGrant(ctx, subject, hashToken(token), e.Terms)
}

// exchangeGrantToken exchanges a grant's token, under the checks that any other use of it would meet.
func (e exchange) exchangeGrantToken(ctx context.Context) (string, error) {
	parent, lapsed, err := e.GrantByToken(ctx, e.Subject)
	if err == nil && lapsed != nil {
		err = rejectCredential(errors.New(lapsed[0].Message))
	}
	if err == nil {
		err = e.checkAgentSVID(ctx, parent, e.Credentials)
	}
	if err != nil {
		return "", err
	}
	actor, actorsKey := verify.Actor{Agent: cmp.Or(e.Terms.Agent, parent.Agent)}, ""
	if e.Actor != "" {
		actor, actorsKey, err = e.authenticateActor(ctx)
	}
	if err == nil {
		err = e.checkKeyBindings(ctx, parent.Key, actorsKey)
	}
	if err = cmp.Or(err, e.setAgent(actor.Agent)); err != nil {
		return "", err
	}
	made, err := e.service.Delegate(ctx, parent, e.Terms)
	return made.Token, err
}

func hasSVID(shown verify.Credentials) bool {
	return len(shown.Certificates) > 0 && len(shown.Certificates[0].URIs) > 0 && strings.HasPrefix(shown.Certificates[0].URIs[0].String(), kernel.SPIFFE)
}

// authenticateActor is who the actor token names, or else the request's SVID, and the key that such a token is bound to.
func (e exchange) authenticateActor(ctx context.Context) (verify.Actor, string, error) {
	if e.Actor != "" && !verify.IsSVID(e.Actor) {
		token, err := e.verifyToken(ctx, identity.Actors, e.Actor)
		if err != nil {
			return verify.Actor{}, "", err
		}
		return token.Actor(), token.Key, nil
	}
	e.Credentials.SVID = cmp.Or(e.Actor, e.Credentials.SVID)
	id, err := e.authenticateAgentSVID(ctx, e.Credentials)
	return verify.WorkloadActor(id), "", err
}

// checkKeyBindings checks that the proof is by the key of each bound token, and spends it. So no exchange sheds a binding.
func (e exchange) checkKeyBindings(ctx context.Context, keys ...string) error {
	if slices.ContainsFunc(keys, func(key string) bool { return key != "" && key != e.Terms.Key }) {
		return rejectCredential(errWrongProofKey)
	} else if e.proof == nil {
		return nil
	}
	return e.invalidProof(e.consumeProof(ctx, e.proof))
}

// setAgent names the agent in the terms, which must not name another.
func (e *exchange) setAgent(agent string) error {
	e.Terms.Agent = cmp.Or(e.Terms.Agent, agent)
	if e.Terms.Agent != agent {
		return kernel.Forbiddenf("agent must be %s, or be left out", agent)
	}
	return nil
}
