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
	"github.com/doorsill/doorsill/internal/release/policy"
	"github.com/doorsill/doorsill/internal/service/identity"
	"github.com/doorsill/doorsill/internal/store"
)

// Issue makes a root grant.
func (a Authority) Issue(ctx context.Context, by api.Person, asked api.NewGrant) (api.Credential, error) {
	if err := a.RequireAdmin(ctx, by, "issue-grant"); err != nil {
		return api.Credential{}, err
	}
	return a.mint(ctx, policy.Root, by.ID, asked, root)
}

// IssueRenamed makes a root grant, as the admin, for a requestor who had another id before. No door offers this.
func (a Authority) IssueRenamed(ctx context.Context, asked api.NewGrant, formerRequestor string) (api.Credential, error) {
	return a.mint(ctx, policy.Root, kernel.Admin, asked, func(tx *store.Tx, asked api.NewGrant) (*kernel.Grant, error) {
		g, err := root(tx, asked)
		if err == nil {
			g.FormerRequestor = formerRequestor
		}
		return g, err
	})
}

// UndoAgent is the agent of an undo that a person proposes.
const UndoAgent = "agent:doorsill"

// ForUndo makes a grant for one use of one action, long enough to wait for an approval. Nobody is told its token.
func (a Authority) ForUndo(ctx context.Context, by api.Person, action string) (*kernel.Grant, error) {
	terms := api.Terms{Requestor: by.ID, Agent: UndoAgent, Actions: []string{action}, Uses: new(int64(1)), Depth: new(0)}
	made, err := a.mint(ctx, policy.Root, by.ID, api.NewGrant{Terms: terms, TTL: api.Duration(24 * time.Hour)}, root)
	if err != nil {
		return nil, err
	}
	grant, _, err := holder(ctx, a.Store, made.Token, "an agent's", (*store.Tx).GrantByToken)
	return grant, err
}

func root(tx *store.Tx, asked api.NewGrant) (*kernel.Grant, error) {
	return kernel.Root(asked, tx.Now())
}

// Delegate makes a grant that narrows another.
func (a Authority) Delegate(ctx context.Context, parent *kernel.Grant, asked api.NewGrant) (api.Credential, error) {
	return a.mint(ctx, policy.Delegated, parent.Agent, bound(parent, asked), func(tx *store.Tx, asked api.NewGrant) (*kernel.Grant, error) {
		return narrow(tx, parent, asked)
	})
}

// bound sees to it that a child of a bound grant is never a plain bearer's.
func bound(parent *kernel.Grant, asked api.NewGrant) api.NewGrant {
	asked.Key = cmp.Or(asked.Key, parent.Key)
	return asked
}

func narrow(tx *store.Tx, parent *kernel.Grant, asked api.NewGrant) (*kernel.Grant, error) {
	tx.ShareAuthority(parent.Requestor) // or their removal could miss the new grant
	if tx.FamilySize(parent.Root()) >= kernel.MaxFamily {
		return nil, kernel.Deny(kernel.Conflict, "a root grant and its descendants may be %d live grants; revoke some, or give them a shorter ttl", kernel.MaxFamily)
	}
	return kernel.Narrow(tx.Grant(parent.ID), asked, tx.Now())
}

type maker func(*store.Tx, api.NewGrant) (*kernel.Grant, error)

// explainer gives an event to record with a new grant.
type explainer func(*kernel.Grant) kernel.Event

// mint makes a grant with a token of its own.
func (a Authority) mint(ctx context.Context, kind, by string, asked api.NewGrant, made maker, also ...explainer) (api.Credential, error) {
	token := NewToken(AgentPrefix)
	id, err := a.mintUnder(ctx, hash(token), kind, by, asked, made, also...)
	if err != nil {
		return api.Credential{}, err
	}
	return api.Credential{ID: id, Token: token}, nil
}

// mintUnder is the one way to a new grant. It checks the terms, has the grant made of them,
// caps that by its agent's registration, and puts it to policy.
func (a Authority) mintUnder(ctx context.Context, tokenHash, kind, by string, asked api.NewGrant, made maker, also ...explainer) (string, error) {
	id := ids.New("grant")
	err := a.Keeping(ctx, func(r *release.Release) error {
		if err := cmp.Or(checkNames(asked.Terms), kernel.Spell(&asked.Terms)); err != nil {
			return err
		} else if asked.Key != "" && r.Identity.URLs[identity.AgentDoor] == "" {
			return kernel.Deny(kernel.Invalid, "a grant that is bound to a key needs identity.urls.agent in the release, since each proof names that URL")
		}
		return a.Store.Write(ctx, func(tx *store.Tx) error {
			g, err := made(tx, asked)
			if err = cmp.Or(active.Governs(tx, r), err); err != nil {
				return err
			}
			g = g.Capped(tx.Runtime(g.Agent))
			g.ID, g.Issuer, g.Key = id, by, asked.Key
			event, err := kernel.Mint(r, kind, g, asked.Terms, tx.Facts(kernel.Wants{People: []string{g.Requestor}}))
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
	return id, a.Refusing(ctx, by, by, "issue-grant", err)
}

func checkNames(t api.Terms) error {
	err := kernel.Named("agent", t.Agent, "agent:", kernel.SPIFFE)
	if t.Requestor != "" {
		err = cmp.Or(kernel.NamedRequestor(t.Requestor), err)
	}
	for _, workload := range t.Workloads {
		err = cmp.Or(err, kernel.Named("a workload", workload, "workload:", kernel.SPIFFE))
	}
	return err
}

// Grants is one page of grants, and the cursor of the next. A person who does not audit gets only their own.
func (a Authority) Grants(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Grant, next int64, err error) {
	var grants []*kernel.Grant
	err = a.Store.View(ctx, func(tx *store.Tx) error { grants, next = tx.Grants(false, cursor, limit); return nil })
	for _, g := range grants {
		if g.Requestor == p.ID || kernel.Audits(p) == nil {
			page = append(page, g.Grant)
		}
	}
	return page, next, err
}
