package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// snapshot is the rollout in one transaction, with what its active release requires.
type snapshot struct {
	api.Rollout
	requires api.Requirements
	tx       *store.ReadTx
}

func loadSnapshot(tx *store.ReadTx) (snapshot, error) {
	rollout, err := tx.Rollout()
	if err != nil {
		return snapshot{}, err
	}
	s := snapshot{Rollout: rollout, tx: tx}
	active, err := tx.Manifest(s.Active)
	if active != nil {
		s.requires = active.Requires
	}
	return s, err
}

// approverRole is that of a second person.
func (s snapshot) approverRole() string { return cmp.Or(s.requires.Approver, kernel.AdminRole) }

// activationID is what an approval is given over. The approver saw a diff from the release
// that was active then, so no approval outlasts that, even if the same release comes back.
func (s snapshot) activationID() string { return s.Active + " " + s.Since.Format(time.RFC3339Nano) }

// checkApprover says why a person's approval of a release cannot count.
func (s snapshot) checkApprover(m *store.Manifest, p *api.Person) error {
	if p == nil { // no longer enrolled, so without roles
		p = &api.Person{}
	}
	return kernel.Authorize(*p, kernel.PermApproveRelease, kernel.Resource{Owner: m.By, ApproverRole: s.approverRole()})
}

// validApprovers are those whose approval counts: it is over this activation, and they still have the role.
func (s snapshot) validApprovers(m *store.Manifest) (all []string, err error) {
	for _, a := range m.Approvals {
		person, err := s.tx.Person(a.By)
		if err != nil {
			return nil, err
		}
		if a.Over == s.activationID() && s.checkApprover(m, person) == nil {
			all = append(all, a.By)
		}
	}
	return all, nil
}

// unmetRequirements says what keeps a release from governing when someone asks for that. A rollback is to what
// has just governed, so it is held only to the second person, and only if it would ask less of the next.
func (s snapshot) unmetRequirements(m *store.Manifest, approvers []string, by string, back bool) (why []string) {
	if s.requires.Closed || m.Requires.Closed {
		why = append(why, pushDisabledMessage(when(s.requires.Closed, "the active release"), m.ID))
	}
	if played := m.Scenarios; s.requires.Scenarios && !back && played == nil {
		why = append(why, "it must be pushed with scenarios")
	} else if s.requires.Scenarios && !back && played.Failed != nil {
		why = append(why, fmt.Sprintf("its scenarios must pass, and %d failed", len(played.Failed)))
	}
	drops := s.requires.Scenarios && !m.Requires.Scenarios || s.requires.Approver != "" && s.requires.Approver != m.Requires.Approver
	if m.By == kernel.InProcess || m.At.Before(s.Since) { // nobody has put it forward for this activation but the one who asks
		approvers = slices.DeleteFunc(slices.Clone(approvers), func(id string) bool { return id == by })
	}
	if (drops || s.requires.Approver != "" && !back) && len(approvers) == 0 {
		why = append(why, when(drops, "it drops a requirement of the active release, so ")+"a second person with the role "+s.approverRole()+" must approve it")
	}
	return why
}

func pushDisabledMessage(names ...string) string {
	return cmp.Or(names...) + " takes no pushes, since it says push: false under deployment, or lists passkeys and does not say push: true; such a release comes and goes by --config alone"
}

func unmetRequirementsError(id string, unmet []string) error {
	if unmet == nil {
		return nil
	}
	return kernel.Conflictf("%s cannot govern: %s", id, strings.Join(unmet, "; "))
}

func (s snapshot) describe(m *store.Manifest) (api.Release, error) {
	approvers, err := s.validApprovers(m)
	if err != nil {
		return api.Release{}, err
	}
	r := api.Release{Manifest: m.Manifest, Note: m.Note, Approvers: approvers}
	switch m.ID {
	case s.Active:
		r.Standing = api.ReleaseActive
		return r, nil
	case s.Trial.Release:
		r.Standing = cmp.Or(when(s.Trial.Share > 0, api.ReleaseShare), api.ReleaseShadow)
	case s.Previous:
		r.Standing = api.ReleasePrevious
	}
	r.Unmet = s.unmetRequirements(m, approvers, "", r.Standing == api.ReleasePrevious)
	return r, nil
}

// Approve takes a second person's yes to a release in the place of the active one.
func (d *Service) Approve(ctx context.Context, p api.Person, id string, note api.ReleaseNote) (r api.Release, err error) {
	err = d.releases.Update(ctx, "", nil, func(tx *store.WriteTx, c *active.Change) error {
		s, err := loadSnapshot(tx.ReadTx)
		if err != nil {
			return err
		}
		m, err := tx.Manifest(id)
		if err != nil {
			return err
		}
		if err := s.checkApprover(cmp.Or(m, new(store.Manifest)), &p); err != nil {
			return err
		} else if m == nil {
			return active.NotFound(id)
		} else if id == s.Active {
			return kernel.Conflictf("%s is active already", id)
		}
		m.Approvals = slices.DeleteFunc(m.Approvals, func(a store.ReleaseApproval) bool { return a.By == p.ID || a.Over != s.activationID() })
		m.Approvals = append(m.Approvals, store.ReleaseApproval{By: p.ID, Over: s.activationID()})
		tx.UpdateManifest(m)
		r, err = s.describe(m)
		if err != nil {
			return err
		}
		c.By, c.Note = p.ID, note.Note
		return c.Record(evidence.ReleaseApproved, id, canon.Object{"over": s.Active})
	})
	return r, d.store.RecordRefusal(ctx, p.ID, p.ID, "approve-release", err)
}
