// Package cases is the I/O around the kernel's rules for cases and claims, and
// compiles a case into the package that a runtime starts from. It holds no rule.
package cases

import (
	"cmp"
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Service keeps the cases of one deployment.
type Service struct {
	store    *store.Store
	releases *active.Releases
}

// New returns a Service for the given store and its releases.
func New(db *store.Store, releases *active.Releases) *Service {
	return &Service{store: db, releases: releases}
}

// maxRecentItems is how many effects and outputs a file has.
const maxRecentItems = 100

// write makes one change to a case under the release that governs. A refusal is recorded.
func (r *Service) write(ctx context.Context, id, by, request string, change func(*store.WriteTx, *release.Release) error) error {
	return r.store.RecordRefusal(ctx, kernel.CaseSubject(id), by, request, r.releases.WithActive(ctx, func(rel *release.Release) error {
		return r.store.Write(ctx, func(tx *store.WriteTx) error {
			if err := active.CheckActive(tx.ReadTx, rel); err != nil {
				return err
			}
			return change(tx, rel)
		})
	}))
}

// Put makes a case, or its next version. Once it has returned, nothing that rests on an older one passes the gate.
func (r *Service) Put(ctx context.Context, p api.Person, id string, u api.CaseUpdate) (c *api.Case, err error) {
	if u.Owner != "" {
		if err := kernel.ValidatePrincipal("owner", u.Owner, "person:"); err != nil {
			return nil, err
		}
	}
	err = r.write(ctx, id, p.ID, "put-case", func(tx *store.WriteTx, rel *release.Release) (err error) {
		var event kernel.Event
		before, err := tx.Case(id)
		if err != nil {
			return err
		}
		version, err := tx.CaseVersion(id)
		if err != nil {
			return err
		}
		c, event, err = kernel.UpdateCase(rel.Cases, id, before, version, p, u, tx.Now())
		if err == nil {
			tx.PutCase(c)
			tx.Record(event)
			c.Next = rel.Cases.Next[c.Status]
		}
		return err
	})
	return c, err
}

// AddClaim adds a claim, or promotes a read or an output to one.
func (r *Service) AddClaim(ctx context.Context, p api.Person, id string, asked api.NewClaim) (*api.CaseClaim, error) {
	var added kernel.AddClaimResult
	err := r.write(ctx, id, p.ID, "add-claim", func(tx *store.WriteTx, rel *release.Release) (err error) {
		claim := asked
		product, err := loadProduct(tx.ReadTx, asked.From)
		if err != nil {
			return err
		}
		facts, err := tx.Facts(kernel.FactQuery{Case: id, Claims: true, Grant: product.Grant})
		if err != nil {
			return err
		}
		if facts.Case == nil {
			return kernel.NoCase(id)
		}
		err = kernel.Authorize(p, kernel.PermUpdateCase, kernel.OwnedBy(facts.Case.Owner))
		if err == nil && asked.From != "" {
			claim, err = kernel.Promote(rel, facts, asked, product)
		}
		if err == nil {
			added, err = kernel.AddClaim(rel.Cases, facts, p, claim)
		}
		if err != nil {
			return err
		}
		tx.PutClaim(id, added.Claim)
		if added.Superseded != nil {
			tx.PutClaim(id, added.Superseded)
		}
		tx.Record(added.Events...)
		return nil
	})
	return added.Claim, err
}

func loadProduct(tx *store.ReadTx, id string) (kernel.ClaimSource, error) {
	if id == "" {
		return kernel.ClaimSource{}, nil
	}
	const ofARead = 3
	events, _, err := tx.Timeline(id, 0, ofARead)
	if err != nil {
		return kernel.ClaimSource{}, err
	}
	return kernel.ClaimSourceFromEvents(events), nil
}

// checkReadable reports a case that the person may not read as one that does not exist.
func checkReadable(tx *store.ReadTx, p api.Person, id string) error {
	c, err := tx.Case(id)
	if err == nil && !canRead(p, c) {
		return kernel.NoCase(id)
	}
	return err
}

// Get is a case with all that belongs to it.
func (r *Service) Get(ctx context.Context, p api.Person, id string) (f api.CaseFile, err error) {
	err = r.store.Read(ctx, func(tx *store.ReadTx) error {
		facts, err := tx.Facts(kernel.FactQuery{Case: id, Claims: true})
		if err != nil {
			return err
		}
		if !canRead(p, facts.Case) {
			return kernel.NoCase(id)
		}
		intents, err := tx.CaseIntents(id, maxRecentItems)
		if err != nil {
			return err
		}
		f = kernel.CaseFileForPerson(r.releases.Active().Cases, r.releases.ReadScope(p), facts, intents)
		outputs, err := tx.CaseOutputs(id, maxRecentItems)
		if err != nil {
			return err
		}
		for _, output := range outputs {
			made, err := loadProduct(tx, output)
			if err != nil {
				return err
			}
			f.Outputs = append(f.Outputs, api.Output{ID: output, Agent: made.Agent, At: made.At, Kind: made.Kind, Purpose: made.Purpose, Content: made.Result})
		}
		return nil
	})
	return f, err
}

// List is one page of cases, or of one case's versions, and the cursor of the next.
func (r *Service) List(ctx context.Context, p api.Person, id string, cursor int64, limit int) (page []api.Case, next int64, err error) {
	err = r.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		var found []*api.Case
		if id == "" {
			found, next, err = tx.Cases(cursor, limit)
		} else {
			if err := checkReadable(tx, p, id); err != nil {
				return err
			}
			found, next, err = tx.CaseHistory(id, cursor, limit)
		}
		if err != nil {
			return err
		}
		for _, c := range found {
			c.Next = r.releases.Active().Cases.Next[c.Status]
			if id != "" || canRead(p, c) {
				page = append(page, *c)
			}
		}
		return nil
	})
	return page, next, err
}

// Compare says how two versions differ. Zero stands for the latest, and for the one before the other.
func (r *Service) Compare(ctx context.Context, p api.Person, id string, from, to int64) (c api.Comparison, err error) {
	err = r.store.Read(ctx, func(tx *store.ReadTx) error {
		if err := checkReadable(tx, p, id); err != nil {
			return err
		}
		last, err := tx.CaseVersion(id)
		if err != nil {
			return err
		}
		to = cmp.Or(to, last)
		before, err := tx.CaseAt(id, cmp.Or(from, to-1))
		if err != nil {
			return err
		}
		after, err := tx.CaseAt(id, to)
		if err != nil {
			return err
		}
		if from == 0 { // its first, or the first since an erasure
			before = cmp.Or(before, after)
		}
		if before == nil || after == nil {
			return kernel.NotFoundf("the case has no such version; its latest is %d", last)
		}
		c = kernel.CompareCases(before, after)
		return nil
	})
	return c, err
}

func canRead(p api.Person, c *api.Case) bool {
	return c != nil && kernel.Can(p, kernel.PermReadCase, kernel.OwnedBy(c.Owner))
}
