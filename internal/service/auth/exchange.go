package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
)

// ExchangeRequest is an OAuth token exchange request (RFC 8693).
type ExchangeRequest struct {
	// Subject is a provider's token or a grant's token.
	Subject string
	// Actor is a provider's token, a JWT SVID, or empty.
	Actor string
	// Targets lists the resources and audiences that the new token is requested for.
	Targets []string
	Terms   api.NewGrant
	// Credentials has the HTTP request's DPoP proof and SVID.
	Credentials verify.Credentials
}

// exchange is the state of one token exchange.
type exchange struct {
	ExchangeRequest
	proof *verify.Proof // nil if the request has none
}

// Exchange returns a new grant and its token. A refusal is an [*api.OAuthError], except that a
// rate limit is a [*kernel.Denial].
func (a *Authenticator) Exchange(ctx context.Context, request ExchangeRequest) (*kernel.Grant, string, error) {
	verifier, err := a.verifier(ctx)
	if err != nil {
		return nil, "", err
	}
	if verifier.Ceiling == nil {
		return nil, "", &api.OAuthError{Code: api.UnsupportedGrantType, Description: "token exchange is not turned on here"}
	}
	if audiences := verifier.Audiences(identity.AgentDoor); !isSubset(request.Targets, audiences) {
		return nil, "", &api.OAuthError{Code: api.InvalidTarget, Description: "this server issues tokens only for " + audiences[0]}
	}
	e := &exchange{ExchangeRequest: request}
	if len(e.Credentials.Proofs) > 0 {
		e.Credentials.Token = "" // a proof for the token endpoint covers no access token
		e.proof, err = verifier.VerifyProof(identity.AgentDoor, e.Credentials, time.Now())
		if err != nil {
			return nil, "", a.maskProofError(credentialError{err})
		}
		e.Terms.Key = e.proof.Key
	}

	exchangeToken := a.exchangeGrantToken
	if verify.IsJWT(e.Subject) {
		exchangeToken = a.exchangeProviderToken
	}
	token, err := exchangeToken(ctx, e)
	if err != nil {
		return nil, "", a.toOAuthError(err)
	}
	grant, _, err := a.GrantByToken(ctx, token)
	return grant, token, err
}

// exchangeProviderToken creates a root grant for the subject of a provider's token. Without an
// actor, the agent is the client that the token was issued to.
func (a *Authenticator) exchangeProviderToken(ctx context.Context, e *exchange) (string, error) {
	subject, err := a.verifyToken(ctx, identity.Requestors, e.Subject)
	if err != nil {
		return "", err
	}
	var actor verify.Actor
	var actorKey string
	if e.Actor != "" || e.Credentials.HasSVID() {
		actor, actorKey, err = a.authenticateActor(ctx, e)
		if err != nil {
			return "", err
		}
	} else {
		actor, err = subject.Client()
		if err != nil {
			return "", credentialError{err}
		}
	}
	if err := subject.CheckMayAct(actor); err != nil {
		return "", credentialError{err}
	}
	if err := a.checkKeyBindings(ctx, e, subject.Key, actorKey); err != nil {
		return "", err
	}
	if _, err := a.syncRoles(ctx, subject); err != nil {
		return "", err
	}
	if err := e.setAgent(actor.Agent); err != nil {
		return "", err
	}
	token := NewToken(AgentPrefix)
	return token, a.createProviderGrant(ctx, subject, hashToken(token), e.Terms)
}

// exchangeGrantToken delegates from a grant, after the checks that any other use of its token has.
func (a *Authenticator) exchangeGrantToken(ctx context.Context, e *exchange) (string, error) {
	parent, inactive, err := a.GrantByToken(ctx, e.Subject)
	if err != nil {
		return "", err
	}
	if inactive != nil {
		return "", rejectf("%s", inactive[0].Message)
	}
	if err := a.checkAgentSVID(ctx, parent, e.Credentials); err != nil {
		return "", err
	}
	actor := verify.Actor{Agent: cmp.Or(e.Terms.Agent, parent.Agent)}
	var actorKey string
	if e.Actor != "" {
		actor, actorKey, err = a.authenticateActor(ctx, e)
		if err != nil {
			return "", err
		}
	}
	if err := a.checkKeyBindings(ctx, e, parent.Key, actorKey); err != nil {
		return "", err
	}
	if err := e.setAgent(actor.Agent); err != nil {
		return "", err
	}
	credential, err := a.service.Delegate(ctx, parent, e.Terms)
	return credential.Token, err
}

// authenticateActor identifies the actor by the actor token, or else by the request's SVID. key is
// the thumbprint of the DPoP key that the actor token is bound to, if any.
func (a *Authenticator) authenticateActor(ctx context.Context, e *exchange) (actor verify.Actor, key string, err error) {
	if e.Actor != "" && !verify.IsSVID(e.Actor) {
		token, err := a.verifyToken(ctx, identity.Actors, e.Actor)
		if err != nil {
			return verify.Actor{}, "", err
		}
		return token.Actor(), token.Key, nil
	}
	creds := e.Credentials
	creds.SVID = cmp.Or(e.Actor, creds.SVID)
	id, err := a.authenticateAgentSVID(ctx, creds)
	return verify.WorkloadActor(id), "", err
}

// checkKeyBindings checks that the proof is signed by the key of every bound token, so that an
// exchange cannot remove a binding, and then consumes the proof. An unbound token has an empty key.
func (a *Authenticator) checkKeyBindings(ctx context.Context, e *exchange, keys ...string) error {
	for _, key := range keys {
		if key != "" && key != e.Terms.Key {
			return errWrongProofKey
		}
	}
	if e.proof == nil {
		return nil
	}
	err := a.consumeProof(ctx, e.proof)
	return a.maskProofError(err)
}

// setAgent sets the agent of the new grant. The requested terms must not name another.
func (e *exchange) setAgent(agent string) error {
	if e.Terms.Agent != "" && e.Terms.Agent != agent {
		return kernel.Forbiddenf("agent must be %s, or be left out", agent)
	}
	e.Terms.Agent = agent
	return nil
}

func (a *Authenticator) maskProofError(err error) error {
	reply := &api.OAuthError{Code: api.InvalidProof, Description: "the DPoP proof is not accepted"}
	return a.maskCredentialError(identity.AgentDoor, err, reply)
}

// toOAuthError passes on what is wrong with the terms, which only the holder of a valid token gets
// far enough to learn. It never says what is wrong with a token.
func (a *Authenticator) toOAuthError(err error) error {
	if denial, ok := errors.AsType[*kernel.Denial](err); ok {
		switch denial.Kind {
		case kernel.Unauthenticated:
			err = rejectf("the subject token does not belong to a live grant")
		case kernel.TooManyRequests:
			return err
		case kernel.Conflict:
			return &api.OAuthError{Code: api.InvalidRequest, Description: denial.Message}
		default:
			return &api.OAuthError{Code: api.InvalidDetails, Description: denial.Message}
		}
	}
	reply := &api.OAuthError{Code: api.InvalidRequest, Description: "the subject token or the actor is not accepted"}
	return a.maskCredentialError(identity.AgentDoor, err, reply)
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(item string) bool { return !slices.Contains(all, item) })
}
