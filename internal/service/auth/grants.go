package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/policy"
	"github.com/doorsill/doorsill/internal/store"
)

// undoAgent is the agent that proposes an undo on behalf of a person.
const undoAgent = "agent:doorsill"

// undoGrantTTL leaves time for an undo to be approved.
const undoGrantTTL = 24 * time.Hour

// IssueGrant creates a root grant.
func (s *Service) IssueGrant(ctx context.Context, by api.Person, terms api.NewGrant) (api.Credential, error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermIssueGrant); err != nil {
		return api.Credential{}, err
	}
	return s.createGrant(ctx, rootGrantSpec(by.ID, terms, ""))
}

// IssueGrantForRenamedRequestor creates a root grant, as the admin, for a requestor who used to
// have another id. It checks no permission, so no door may expose it.
func (s *Service) IssueGrantForRenamedRequestor(ctx context.Context, terms api.NewGrant, formerRequestor string) (api.Credential, error) {
	return s.createGrant(ctx, rootGrantSpec(kernel.Admin, terms, formerRequestor))
}

// IssueUndoGrant creates a grant for one use of one action, and discards its token. The caller
// must have checked that the person may undo the intent.
func (s *Service) IssueUndoGrant(ctx context.Context, by api.Person, action string) (*kernel.Grant, error) {
	terms := api.NewGrant{
		Terms: api.Terms{Requestor: by.ID, Agent: undoAgent, Actions: []string{action}, Uses: new(int64(1)), Depth: new(0)},
		TTL:   api.Duration(undoGrantTTL),
	}
	credential, err := s.createGrant(ctx, rootGrantSpec(by.ID, terms, ""))
	if err != nil {
		return nil, err
	}
	grant, _, err := s.GrantByToken(ctx, credential.Token)
	return grant, err
}

// Delegate creates a child grant, which can only narrow its parent.
func (s *Service) Delegate(ctx context.Context, parent *kernel.Grant, terms api.NewGrant) (api.Credential, error) {
	return s.createGrant(ctx, childGrantSpec(parent, terms))
}

// DelegateToRemoteAgent creates a child grant on the terms that a contract gives, and returns its
// token. The remote agent cannot delegate further unless the terms set a depth. The error is safe
// to show to agents.
func (s *Service) DelegateToRemoteAgent(ctx context.Context, parentID string, contractTerms any) (string, error) {
	terms := api.NewGrant{Terms: api.Terms{Depth: new(0)}}
	if err := canon.Decode(canon.Bytes(contractTerms), &terms); err != nil {
		return "", fmt.Errorf("the terms of the grant to delegate cannot be read: %w", err)
	}
	if terms.TTL <= 0 || len(terms.Actions) == 0 {
		return "", errors.New("the grant to delegate needs actions and a ttl")
	}
	var credential api.Credential
	parent, err := s.loadGrant(ctx, parentID)
	if err == nil {
		credential, err = s.Delegate(ctx, parent, terms)
	}
	if _, denied := errors.AsType[*kernel.Denial](err); err != nil && !denied {
		s.log.Error("cannot create a grant for a remote agent", "error", err)
		return "", errors.New("the grant to delegate could not be recorded")
	}
	return credential.Token, err
}

// ListGrants returns one page of the grants that p may read, and the cursor of the next page.
func (s *Service) ListGrants(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Grant, next int64, err error) {
	var grants []*kernel.Grant
	err = s.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		grants, next, err = tx.Grants(false, cursor, limit)
		return err
	})
	for _, g := range grants {
		if kernel.Can(p, kernel.PermReadGrant, kernel.OwnedBy(g.Requestor)) {
			page = append(page, g.Grant)
		}
	}
	return page, next, err
}

func (s *Service) loadGrant(ctx context.Context, id string) (*kernel.Grant, error) {
	return store.Get(ctx, s.store, func(tx *store.ReadTx) (*kernel.Grant, error) { return requireGrant(tx, id) })
}

// requireGrant returns a grant, or a NotFound error. Even a grant that was just read can be lost in a failover.
func requireGrant(tx *store.ReadTx, id string) (*kernel.Grant, error) {
	grant, err := tx.Grant(id)
	if err == nil && grant == nil {
		return nil, errGrantNotFound(id)
	}
	return grant, err
}

func errGrantNotFound(id string) error { return kernel.NotFoundf("there is no grant %.60q", id) }

// grantSpec describes a grant to create.
type grantSpec struct {
	// kind selects the policy rules that apply: policy.Root, Delegated or Exchanged.
	kind   string
	issuer string
	terms  api.NewGrant
	// build returns the grant for the normalized terms. It runs in the transaction that saves it.
	build func(*store.WriteTx, api.NewGrant) (*kernel.Grant, error)
	// extraEvent, if set, returns an event to record with the grant.
	extraEvent func(*kernel.Grant) kernel.Event
}

func rootGrantSpec(issuer string, terms api.NewGrant, formerRequestor string) grantSpec {
	build := func(tx *store.WriteTx, terms api.NewGrant) (*kernel.Grant, error) {
		g, err := kernel.NewRootGrant(terms, tx.Now())
		if err != nil {
			return nil, err
		}
		g.FormerRequestor = formerRequestor
		return g, nil
	}
	return grantSpec{kind: policy.Root, issuer: issuer, terms: terms, build: build}
}

func childGrantSpec(parent *kernel.Grant, terms api.NewGrant) grantSpec {
	// The child of a grant that is bound to a DPoP key must never become a bearer token.
	terms.Key = cmp.Or(terms.Key, parent.Key)
	build := func(tx *store.WriteTx, terms api.NewGrant) (*kernel.Grant, error) {
		// Without this lock, a concurrent removal of the requestor could miss the new grant.
		tx.ShareAuthority(parent.Requestor)
		size, err := tx.GrantTreeSize(parent.RootID())
		if err != nil {
			return nil, err
		}
		if size >= kernel.MaxGrantsPerRoot {
			return nil, kernel.Conflictf("a root grant and its descendants are limited to %d live grants; revoke some, or give them a shorter ttl",
				kernel.MaxGrantsPerRoot)
		}
		current, err := tx.Grant(parent.ID)
		if err != nil {
			return nil, err
		}
		return kernel.NewChildGrant(current, terms, tx.Now())
	}
	return grantSpec{kind: policy.Delegated, issuer: parent.Agent, terms: terms, build: build}
}

// createGrant creates a grant with a new token.
func (s *Service) createGrant(ctx context.Context, spec grantSpec) (api.Credential, error) {
	token := NewToken(AgentPrefix)
	id, err := s.createGrantWithHash(ctx, spec, hashToken(token))
	if err != nil {
		return api.Credential{}, err
	}
	return api.Credential{ID: id, Token: token}, nil
}

// createGrantWithHash creates every grant. It validates the terms, builds the grant, caps its
// clearance at that of the agent's registered runtime, and applies policy. It records a refusal.
func (s *Service) createGrantWithHash(ctx context.Context, spec grantSpec, tokenHash string) (id string, err error) {
	id = ids.New("grant")
	terms := spec.terms
	if err := validatePrincipals(terms.Terms); err != nil {
		return "", err
	}
	err = s.releases.WithActive(ctx, func(r *release.Release) error {
		if err := kernel.NormalizeTerms(&terms.Terms); err != nil {
			return err
		}
		if terms.Key != "" && r.Identity.URLs[identity.AgentDoor] == "" {
			return kernel.Invalidf("a grant that is bound to a key needs identity.urls.agent in the release, since each proof names that URL")
		}
		return s.store.Write(ctx, func(tx *store.WriteTx) error {
			g, buildErr := spec.build(tx, terms)
			// An error that came from an outdated release must cause a retry, not a refusal.
			if err := active.CheckActive(tx.ReadTx, r); err != nil {
				return err
			}
			if buildErr != nil {
				return buildErr
			}
			runtime, err := tx.Runtime(g.Agent)
			if err != nil {
				return err
			}
			g = g.CapClearance(runtime)
			g.ID = id
			g.Issuer = spec.issuer
			g.Key = terms.Key
			facts, err := tx.Facts(kernel.FactQuery{People: []string{g.Requestor}})
			if err != nil {
				return err
			}
			event, err := kernel.IssueGrant(r, spec.kind, g, terms.Terms, facts)
			if err != nil {
				return err
			}
			tx.AddGrant(g, tokenHash)
			tx.Record(event)
			if spec.extraEvent != nil {
				tx.Record(spec.extraEvent(g))
			}
			return nil
		})
	})
	return id, s.store.RecordRefusal(ctx, spec.issuer, spec.issuer, string(kernel.PermIssueGrant), err)
}

func validatePrincipals(t api.Terms) error {
	if t.Requestor != "" {
		if err := kernel.ValidateRequestor(t.Requestor); err != nil {
			return err
		}
	}
	if err := kernel.ValidatePrincipal("agent", t.Agent, "agent:", identity.SPIFFE); err != nil {
		return err
	}
	for _, workload := range t.Workloads {
		if err := kernel.ValidatePrincipal("a workload", workload, "workload:", identity.SPIFFE); err != nil {
			return err
		}
	}
	return nil
}
