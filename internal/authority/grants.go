package authority

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/glob"
	"github.com/doorsill/doorsill/internal/ids"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/money"
	"github.com/doorsill/doorsill/internal/source"
	"github.com/doorsill/doorsill/internal/store"
)

// Issue makes a root grant.
func (a Authority) Issue(ctx context.Context, by api.Person, asked api.NewGrant) (api.Credential, error) {
	if err := cmp.Or(a.RequireAdmin(ctx, by, "issue-grant"), a.check(&asked)); err != nil {
		return api.Credential{}, err
	}
	made := api.Credential{ID: ids.New("grant"), Token: NewToken(AgentPrefix)}
	return made, a.Store.Write(ctx, func(tx *store.Tx) error {
		g := api.Grant{ID: made.ID, Terms: asked.Terms, Issuer: by.ID, CreatedAt: tx.Now(), ExpiresAt: tx.Now().Add(time.Duration(asked.TTL))}
		tx.AddGrant(&kernel.Grant{Grant: g}, hash(made.Token))
		tx.Record(kernel.Event{
			Type: evidence.GrantIssued, Subject: g.ID,
			Data: canon.Object{"by": by.ID, "requestor": g.Requestor, "agent": g.Agent}, Content: canon.Object{"grant": g},
		})
		return nil
	})
}

// check refuses terms that make no sense, and gives the ceiling its one spelling.
func (a Authority) check(g *api.NewGrant) error {
	err := cmp.Or(principal("requestor", g.Requestor, "person:", "workload:", spiffe), principal("agent", g.Agent, "agent:", spiffe))
	for _, workload := range g.Workloads {
		err = cmp.Or(err, principal("a workload", workload, "workload:", spiffe))
	}
	names := canon.Keys(a.Current().Actions)
	for _, pattern := range g.Actions {
		if !slices.ContainsFunc(names, func(name string) bool { return glob.Match(pattern, name) }) && pattern != "*" {
			err = cmp.Or(err, kernel.Deny(kernel.Invalid, "there is no action %.100q; %s", pattern, source.Suggest(pattern, names)))
		}
	}
	if g.TTL <= 0 {
		err = cmp.Or(err, kernel.Deny(kernel.Invalid, "ttl must be longer than zero, as in 1h"))
	}
	if g.MaxAmount != nil {
		ceiling, unreadable := money.New(string(g.MaxAmount.Value), g.MaxAmount.Currency)
		if unreadable != nil {
			return cmp.Or(err, kernel.Deny(kernel.Invalid, "max_amount: %v", unreadable))
		}
		g.MaxAmount = &api.Money{Currency: ceiling.Currency(), Value: api.Decimal(ceiling.Value())}
	}
	return err
}

// Revoke ends a grant, and with it every intent that still waits under it.
func (a Authority) Revoke(ctx context.Context, by api.Person, id string) (revoked api.Grant, err error) {
	err = a.Store.Exclusive(ctx, func(tx *store.Tx) error {
		grant := tx.Grant(id)
		if grant == nil {
			return kernel.Deny(kernel.NotFound, "there is no grant %.60q", id)
		}
		if !slices.Contains(by.Roles, kernel.AdminRole) && by.ID != grant.Requestor {
			return kernel.Deny(kernel.Forbidden, "this takes the role %s, or the grant's requestor", kernel.AdminRole)
		}
		if grant.RevokedAt.IsZero() {
			grant.RevokedAt = tx.Now()
			tx.UpdateGrant(grant)
			tx.Record(kernel.Event{Type: evidence.GrantRevoked, Subject: id, Data: canon.Object{"by": by.ID}})
		}
		for _, i := range tx.Waiting(id) {
			tx.Apply(kernel.Revoked(i, grant, tx.Now()))
		}
		revoked = grant.Grant
		return nil
	})
	return revoked, a.Refusing(ctx, id, by.ID, "revoke-grant", err)
}

// Grants is one page of grants, and the cursor of the next.
func (a Authority) Grants(ctx context.Context, cursor int64, limit int) (page []api.Grant, next int64, err error) {
	var grants []*kernel.Grant
	err = a.Store.View(ctx, func(tx *store.Tx) error { grants, next = tx.Grants(cursor, limit); return nil })
	for _, g := range grants {
		page = append(page, g.Grant)
	}
	return page, next, err
}
