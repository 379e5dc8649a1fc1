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
	"github.com/doorsill/doorsill/internal/service/identity"
)

// Exchange is a request for a grant in return for other tokens.
type Exchange struct {
	// Subject is a provider's token or a grant's. Actor is a provider's, a JWT SVID, or empty.
	Subject, Actor string
	// Targets is where the new token is to be used.
	Targets []string
	Asked   api.NewGrant
	// Shown is the request's proof and SVID.
	Shown identity.Shown
}

// exchange is one that is under way.
type exchange struct {
	*Sentry
	Exchange
	proof *identity.Proof
}

// Exchange gives a grant and its token. A refusal is an [*api.OAuthError].
func (s *Sentry) Exchange(ctx context.Context, request Exchange) (*kernel.Grant, string, error) {
	trusted, err := s.Trusted(ctx)
	e := exchange{Sentry: s, Exchange: request}
	switch names := trusted.Names(identity.AgentDoor); {
	case err != nil:
		return nil, "", err
	case trusted.Ceiling == nil:
		return nil, "", &api.OAuthError{Code: api.UnsupportedGrantType, Description: "token exchange is not turned on here"}
	case slices.ContainsFunc(e.Targets, func(target string) bool { return !slices.Contains(names, target) }):
		return nil, "", &api.OAuthError{Code: api.InvalidTarget, Description: "a token from here is good only at " + names[0]}
	case len(e.Shown.Proofs) > 0:
		e.Shown.Token = ""
		if e.proof, err = trusted.Prove(identity.AgentDoor, e.Shown, time.Now()); err != nil {
			return nil, "", e.badProof(refuse(err))
		}
		e.Asked.Key = e.proof.Key
	}
	issue := e.delegate
	if identity.IsJWT(e.Subject) {
		issue = e.forRequestor
	}
	token, err := issue(ctx)
	if err != nil {
		return nil, "", e.explain(err)
	}
	grant, _, err := s.Grant(ctx, token)
	return grant, token, err
}

func (e exchange) badProof(err error) error {
	return e.hush(identity.AgentDoor, err, &api.OAuthError{Code: api.InvalidProof, Description: "the DPoP proof is not accepted"})
}

// explain says what is wrong with the terms, which only the holder of a good token gets to hear, and nothing of a token.
func (e exchange) explain(err error) error {
	if denial, is := errors.AsType[*kernel.Denial](err); is {
		switch denial.Kind {
		case kernel.Unknown:
			err = refuse(errors.New("the subject token is not that of a live grant"))
		case kernel.Hasty:
			return err
		case kernel.Conflict:
			return &api.OAuthError{Code: api.InvalidRequest, Description: denial.Message}
		default:
			return &api.OAuthError{Code: api.InvalidDetails, Description: denial.Message}
		}
	}
	return e.hush(identity.AgentDoor, err, &api.OAuthError{Code: api.InvalidRequest, Description: "the subject token or the actor is not accepted"})
}

// forRequestor exchanges a provider's token. With no actor, the agent is the client that the token was issued to.
func (e exchange) forRequestor(ctx context.Context) (string, error) {
	subject, err := e.verify(ctx, identity.Requestors, e.Subject)
	if err != nil {
		return "", err
	}
	var actor identity.Actor
	var actorsKey string
	if e.Actor != "" || e.Shown.SVID != "" || hasSVID(e.Shown) {
		actor, actorsKey, err = e.actor(ctx)
	} else if actor, err = subject.Client(); err != nil {
		err = refuse(err)
	}
	if err = cmp.Or(err, refuse(subject.Permits(actor))); err == nil {
		err = e.holds(ctx, subject.Key, actorsKey)
	}
	if err == nil {
		_, err = e.signIn(ctx, subject)
	}
	if err = cmp.Or(err, e.settle(actor.Agent)); err != nil {
		return "", err
	}
	token := NewToken(AgentPrefix)
	return token, e.mintFor(ctx, subject, hash(token), e.Asked)
}

// delegate exchanges a grant's token, under the checks that any other use of it would meet.
func (e exchange) delegate(ctx context.Context) (string, error) {
	parent, lapsed, err := e.Grant(ctx, e.Subject)
	if err == nil && lapsed != nil {
		err = refuse(errors.New(lapsed[0].Message))
	}
	if err == nil {
		err = e.heldByItsAgent(ctx, parent, e.Shown)
	}
	if err != nil {
		return "", err
	}
	actor, actorsKey := identity.Actor{Agent: cmp.Or(e.Asked.Agent, parent.Agent)}, ""
	if e.Actor != "" {
		actor, actorsKey, err = e.actor(ctx)
	}
	if err == nil {
		err = e.holds(ctx, parent.Key, actorsKey)
	}
	if err = cmp.Or(err, e.settle(actor.Agent)); err != nil {
		return "", err
	}
	made, err := e.Delegate(ctx, parent, e.Asked)
	return made.Token, err
}

func hasSVID(shown identity.Shown) bool {
	return len(shown.Certificates) > 0 && len(shown.Certificates[0].URIs) > 0 && strings.HasPrefix(shown.Certificates[0].URIs[0].String(), kernel.SPIFFE)
}

// actor is who the actor token names, or else the request's SVID, and the key that such a token is bound to.
func (e exchange) actor(ctx context.Context) (identity.Actor, string, error) {
	if e.Actor != "" && !identity.IsSVID(e.Actor) {
		token, err := e.verify(ctx, identity.Actors, e.Actor)
		if err != nil {
			return identity.Actor{}, "", err
		}
		return token.Actor(), token.Key, nil
	}
	e.Shown.SVID = cmp.Or(e.Actor, e.Shown.SVID)
	id, err := e.agentSVID(ctx, e.Shown)
	return identity.Workload(id), "", err
}

// holds checks that the proof is by the key of each bound token, and spends it. So no exchange sheds a binding.
func (e exchange) holds(ctx context.Context, keys ...string) error {
	if slices.ContainsFunc(keys, func(key string) bool { return key != "" && key != e.Asked.Key }) {
		return refuse(errOtherKey)
	} else if e.proof == nil {
		return nil
	}
	return e.badProof(e.spend(ctx, e.proof))
}

// settle names the agent in the terms, which must not name another.
func (e *exchange) settle(agent string) error {
	if e.Asked.Agent = cmp.Or(e.Asked.Agent, agent); e.Asked.Agent != agent {
		return kernel.Deny(kernel.Forbidden, "agent must be %s, or be left out", agent)
	}
	return nil
}
