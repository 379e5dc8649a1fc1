package auth

import (
	"cmp"
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/policy"
	"github.com/doorsill/doorsill/internal/store"
)

// IssueGrant makes a root grant.
func (a *Service) IssueGrant(ctx context.Context, by api.Person, asked api.NewGrant) (api.Credential, error) {
	if err := a.store.RequirePermission(ctx, by, kernel.PermIssueGrant); err != nil {
		return api.Credential{}, err
	}
	return a.createGrant(ctx, policy.Root, by.ID, asked, newRootGrant)
}

// IssueGrantForRenamedRequestor makes a root grant, as the admin, for a requestor who had another id before. No door offers this.
func (a *Service) IssueGrantForRenamedRequestor(ctx context.Context, asked api.NewGrant, formerRequestor string) (api.Credential, error) {
	return a.createGrant(ctx, policy.Root, kernel.Admin, asked, func(tx *store.Tx, asked api.NewGrant) (*kernel.Grant, error) {
		g, err := newRootGrant(tx, asked)
		if err == nil {
			g.FormerRequestor = formerRequestor
		}
		return g, err
	})
}

// UndoAgent is the agent of an undo that a person proposes.
const UndoAgent = "agent:doorsill"

// IssueUndoGrant makes a grant for one use of one action, long enough to wait for an approval. Nobody is told its token.
func (a *Service) IssueUndoGrant(ctx context.Context, by api.Person, action string) (*kernel.Grant, error) {
	terms := api.Terms{Requestor: by.ID, Agent: UndoAgent, Actions: []string{action}, Uses: new(int64(1)), Depth: new(0)}
	made, err := a.createGrant(ctx, policy.Root, by.ID, api.NewGrant{Terms: terms, TTL: api.Duration(24 * time.Hour)}, newRootGrant)
	if err != nil {
		return nil, err
	}
	grant, _, err := findByToken(ctx, a.store, made.Token, "an agent's", (*store.Tx).GrantByToken)
	return grant, err
}

func newRootGrant(tx *store.Tx, asked api.NewGrant) (*kernel.Grant, error) {
	return kernel.NewRootGrant(asked, tx.Now())
}

// Delegate makes a grant that narrows another.
func (a *Service) Delegate(ctx context.Context, parent *kernel.Grant, asked api.NewGrant) (api.Credential, error) {
	return a.createGrant(ctx, policy.Delegated, parent.Agent, inheritKeyBinding(parent, asked), func(tx *store.Tx, asked api.NewGrant) (*kernel.Grant, error) {
		return newChildGrant(tx, parent, asked)
	})
}

// inheritKeyBinding sees to it that a child of a bound grant is never a plain bearer's.
func inheritKeyBinding(parent *kernel.Grant, asked api.NewGrant) api.NewGrant {
	asked.Key = cmp.Or(asked.Key, parent.Key)
	return asked
}

func newChildGrant(tx *store.Tx, parent *kernel.Grant, asked api.NewGrant) (*kernel.Grant, error) {
	tx.ShareAuthority(parent.Requestor) // or their removal could miss the new grant
	if tx.GrantTreeSize(parent.RootID()) >= kernel.MaxGrantsPerRoot {
		return nil, kernel.Conflictf("a root grant and its descendants may be %d live grants; revoke some, or give them a shorter ttl", kernel.MaxGrantsPerRoot)
	}
	return kernel.NewChildGrant(tx.Grant(parent.ID), asked, tx.Now())
}

type grantBuilder func(*store.Tx, api.NewGrant) (*kernel.Grant, error)

// eventBuilder gives an event to record with a new grant.
type eventBuilder func(*kernel.Grant) kernel.Event

// createGrant makes a grant with a token of its own.
func (a *Service) createGrant(ctx context.Context, kind, by string, asked api.NewGrant, made grantBuilder, also ...eventBuilder) (api.Credential, error) {
	token := NewToken(AgentPrefix)
	id, err := a.createGrantWithHash(ctx, hashToken(token), kind, by, asked, made, also...)
	if err != nil {
		return api.Credential{}, err
	}
	return api.Credential{ID: id, Token: token}, nil
}

// createGrantWithHash is the one way to a new grant. It checks the terms, has the grant made of them,
// caps that by its agent's registration, and puts it to policy.
func (a *Service) createGrantWithHash(ctx context.Context, tokenHash, kind, by string, asked api.NewGrant, made grantBuilder, also ...eventBuilder) (string, error) {
	id := ids.New("grant")
	err := a.releases.WithActive(ctx, func(r *release.Release) error {
		if err := cmp.Or(validatePrincipals(asked.Terms), kernel.NormalizeTerms(&asked.Terms)); err != nil {
			return err
		} else if asked.Key != "" && r.Identity.URLs[identity.AgentDoor] == "" {
			return kernel.Invalidf("a grant that is bound to a key needs identity.urls.agent in the release, since each proof names that URL")
		}
		return a.store.Write(ctx, func(tx *store.Tx) error {
			g, err := made(tx, asked)
			if err = cmp.Or(active.CheckActive(tx, r), err); err != nil {
				return err
			}
			g = g.CapClearance(tx.Runtime(g.Agent))
			g.ID, g.Issuer, g.Key = id, by, asked.Key
			event, err := kernel.IssueGrant(r, kind, g, asked.Terms, tx.Facts(kernel.FactQuery{People: []string{g.Requestor}}))
			if err != nil {
				return err
			}
			tx.AddGrant(g, tokenHash)
			tx.Record(event)
			for _, explain := range also {
				tx.Record(explain(g))
			}
			return nil
		})
	})
	return id, a.store.RecordRefusal(ctx, by, by, "issue-grant", err)
}

func validatePrincipals(t api.Terms) error {
	err := kernel.ValidatePrincipal("agent", t.Agent, "agent:", kernel.SPIFFE)
	if t.Requestor != "" {
		err = cmp.Or(kernel.ValidateRequestor(t.Requestor), err)
	}
	for _, workload := range t.Workloads {
		err = cmp.Or(err, kernel.ValidatePrincipal("a workload", workload, "workload:", kernel.SPIFFE))
	}
	return err
}

// ListGrants is one page of grants, and the cursor of the next. A person who does not audit gets only their own.
func (a *Service) ListGrants(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Grant, next int64, err error) {
	var grants []*kernel.Grant
	err = a.store.Read(ctx, func(tx *store.Tx) error { grants, next = tx.Grants(false, cursor, limit); return nil })
	for _, g := range grants {
		if kernel.Can(p, kernel.PermReadGrant, kernel.OwnedBy(g.Requestor)) {
			page = append(page, g.Grant)
		}
	}
	return page, next, err
}
