// Package cases reads and writes cases and their claims. The rules are in the kernel; this package loads the facts
// that they need and saves the result. cases.go serves people, and agent.go serves agents.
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

// Service reads and writes cases, and checks the caller's permission or grant.
type Service struct {
	store    *store.Store
	releases *active.Releases
}

// New returns a Service for the given store and its releases.
func New(db *store.Store, releases *active.Releases) *Service {
	return &Service{store: db, releases: releases}
}

// maxRecentItems limits the effects and the outputs in a case file.
const maxRecentItems = 100

// write runs change in a transaction under the active release. If it is refused, write records that under the name
// request.
func (s *Service) write(ctx context.Context, id, by, request string, change func(*store.WriteTx, *release.Release) error) error {
	err := s.releases.WithActive(ctx, func(rel *release.Release) error {
		return s.store.Write(ctx, func(tx *store.WriteTx) error {
			if err := active.CheckActive(tx.ReadTx, rel); err != nil {
				return err
			}
			return change(tx, rel)
		})
	})
	return s.store.RecordRefusal(ctx, kernel.CaseSubject(id), by, request, err)
}

// Put creates a case or its next version. Once it has returned, no intent that depends on an older version can pass
// the gate.
func (s *Service) Put(ctx context.Context, p api.Person, id string, u api.CaseUpdate) (c *api.Case, err error) {
	if u.Owner != "" {
		if err := kernel.ValidatePrincipal("owner", u.Owner, "person:"); err != nil {
			return nil, err
		}
	}
	err = s.write(ctx, id, p.ID, string(kernel.PermUpdateCase), func(tx *store.WriteTx, rel *release.Release) (err error) {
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

// AddClaim adds a claim to a case. If request.From is set, it promotes that read or agent output to a claim.
func (s *Service) AddClaim(ctx context.Context, p api.Person, id string, request api.NewClaim) (*api.CaseClaim, error) {
	var added kernel.AddClaimResult
	err := s.write(ctx, id, p.ID, "add-claim", func(tx *store.WriteTx, rel *release.Release) (err error) {
		source, err := loadClaimSource(tx.ReadTx, request.From)
		if err != nil {
			return err
		}
		facts, err := tx.Facts(kernel.FactQuery{Case: id, Claims: true, Grant: source.Grant})
		if err != nil {
			return err
		}
		if facts.Case == nil {
			return kernel.CaseNotFound(id)
		}
		if err := kernel.Authorize(p, kernel.PermUpdateCase, kernel.OwnedBy(facts.Case.Owner)); err != nil {
			return err
		}
		claim := request
		if request.From != "" {
			claim, err = kernel.Promote(rel, facts, request, source)
			if err != nil {
				return err
			}
		}
		added, err = kernel.AddClaim(rel.Cases, facts, p, claim)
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

func loadClaimSource(tx *store.ReadTx, id string) (kernel.ClaimSource, error) {
	if id == "" {
		return kernel.ClaimSource{}, nil
	}
	const eventsPerRead = 3 // a read has this many events, and an output has fewer
	events, _, err := tx.Timeline(id, 0, eventsPerRead)
	if err != nil {
		return kernel.ClaimSource{}, err
	}
	return kernel.ClaimSourceFromEvents(events), nil
}

// checkReadable reports a case that the person may not read as one that does not exist.
func checkReadable(tx *store.ReadTx, p api.Person, id string) error {
	c, err := tx.Case(id)
	if err == nil && !canRead(p, c) {
		return kernel.CaseNotFound(id)
	}
	return err
}

// Get returns a case with its claims, intents and outputs.
func (s *Service) Get(ctx context.Context, p api.Person, id string) (f api.CaseFile, err error) {
	err = s.store.Read(ctx, func(tx *store.ReadTx) error {
		facts, err := tx.Facts(kernel.FactQuery{Case: id, Claims: true})
		if err != nil {
			return err
		}
		if !canRead(p, facts.Case) {
			return kernel.CaseNotFound(id)
		}
		intents, err := tx.CaseIntents(id, maxRecentItems)
		if err != nil {
			return err
		}
		f = kernel.CaseFileForPerson(s.releases.Active().Cases, s.releases.ReadScope(p), facts, intents)
		outputs, err := tx.CaseOutputs(id, maxRecentItems)
		if err != nil {
			return err
		}
		for _, output := range outputs {
			source, err := loadClaimSource(tx, output)
			if err != nil {
				return err
			}
			f.Outputs = append(f.Outputs, api.Output{
				ID: output, Agent: source.Agent, At: source.At, Kind: source.Kind, Purpose: source.Purpose, Content: source.Result,
			})
		}
		return nil
	})
	return f, err
}

// List returns one page of the cases that the person may read, and the cursor of the next page. If id is not empty,
// it lists that case's versions instead.
func (s *Service) List(ctx context.Context, p api.Person, id string, cursor int64, limit int) (page []api.Case, next int64, err error) {
	err = s.store.Read(ctx, func(tx *store.ReadTx) (err error) {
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
			c.Next = s.releases.Active().Cases.Next[c.Status]
			if id != "" || canRead(p, c) {
				page = append(page, *c)
			}
		}
		return nil
	})
	return page, next, err
}

// Compare returns the differences between two versions of a case. If to is zero it is the latest version, and if from
// is zero it is the version before to.
func (s *Service) Compare(ctx context.Context, p api.Person, id string, from, to int64) (c api.Comparison, err error) {
	err = s.store.Read(ctx, func(tx *store.ReadTx) error {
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
		if from == 0 { // the first version, or the first since an erasure, is compared with itself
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
