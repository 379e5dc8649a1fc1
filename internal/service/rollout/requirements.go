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

// snapshot is the state of the rollout in one transaction, with the active release's requirements.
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
	snap := snapshot{Rollout: rollout, tx: tx}
	m, err := tx.Manifest(snap.Active)
	if m != nil {
		snap.requires = m.Requires
	}
	return snap, err
}

// approverRole returns the role that may approve releases.
func (snap snapshot) approverRole() string { return cmp.Or(snap.requires.Approver, kernel.AdminRole) }

// activationID identifies the current activation. An approval is valid only during the activation in which it was
// given, because the approver saw a diff from that release. It is not valid again if the same release is activated
// again.
func (snap snapshot) activationID() string {
	return snap.Active + " " + snap.Since.Format(time.RFC3339Nano)
}

// checkApprover returns an error if a person's approval of a release cannot count.
func (snap snapshot) checkApprover(m *store.Manifest, p *api.Person) error {
	if p == nil { // no longer enrolled, so without roles
		p = &api.Person{}
	}
	return kernel.Authorize(*p, kernel.PermApproveRelease, kernel.Resource{Owner: m.By, ApproverRole: snap.approverRole()})
}

// validApprovers returns the people who approved a release during this activation, and still have the role.
func (snap snapshot) validApprovers(m *store.Manifest) (all []string, err error) {
	for _, a := range m.Approvals {
		person, err := snap.tx.Person(a.By)
		if err != nil {
			return nil, err
		}
		if a.Over == snap.activationID() && snap.checkApprover(m, person) == nil {
			all = append(all, a.By)
		}
	}
	return all, nil
}

// unmetRequirements returns the reasons why the person by cannot make a release govern. A rollback returns to a
// release that has just governed, so it needs no scenarios, and needs a second approver only if it would drop a
// requirement.
func (snap snapshot) unmetRequirements(m *store.Manifest, approvers []string, by string, isRollback bool) (why []string) {
	if snap.requires.Closed {
		why = append(why, pushDisabledMessage("the active release"))
	} else if m.Requires.Closed {
		why = append(why, pushDisabledMessage(m.ID))
	}
	if snap.requires.Scenarios && !isRollback {
		if m.Scenarios == nil {
			why = append(why, "it must be pushed with scenarios")
		} else if m.Scenarios.Failed != nil {
			why = append(why, fmt.Sprintf("its scenarios must pass, and %d failed", len(m.Scenarios.Failed)))
		}
	}
	// If nobody pushed the release during this activation, the person who asks for it counts as its pusher, and so
	// cannot also be the second person.
	if m.By == kernel.InProcess || m.At.Before(snap.Since) {
		approvers = slices.DeleteFunc(slices.Clone(approvers), func(id string) bool { return id == by })
	}
	if len(approvers) > 0 {
		return why
	}
	dropsScenarios := snap.requires.Scenarios && !m.Requires.Scenarios
	changesApprover := snap.requires.Approver != "" && snap.requires.Approver != m.Requires.Approver
	needsApproval := "a second person with the role " + snap.approverRole() + " must approve it"
	if dropsScenarios || changesApprover {
		why = append(why, "it drops a requirement of the active release, so "+needsApproval)
	} else if snap.requires.Approver != "" && !isRollback {
		why = append(why, needsApproval)
	}
	return why
}

func pushDisabledMessage(name string) string {
	return name + " takes no pushes, because it sets push: false under deployment, or lists passkeys without push: true; " +
		"such a release can be activated or replaced only with --config"
}

func unmetRequirementsError(id string, unmet []string) error {
	if unmet == nil {
		return nil
	}
	return kernel.Conflictf("%s cannot govern: %s", id, strings.Join(unmet, "; "))
}

func (snap snapshot) describe(m *store.Manifest) (api.Release, error) {
	approvers, err := snap.validApprovers(m)
	if err != nil {
		return api.Release{}, err
	}
	r := api.Release{Manifest: m.Manifest, Note: m.Note, Approvers: approvers}
	switch m.ID {
	case snap.Active:
		r.Standing = api.ReleaseActive
		return r, nil
	case snap.Trial.Release:
		r.Standing = api.ReleaseShadow
		if snap.Trial.Share > 0 {
			r.Standing = api.ReleaseShare
		}
	case snap.Previous:
		r.Standing = api.ReleasePrevious
	}
	r.Unmet = snap.unmetRequirements(m, approvers, "", r.Standing == api.ReleasePrevious)
	return r, nil
}

// Approve records a second person's approval of replacing the active release with this one.
func (s *Service) Approve(ctx context.Context, p api.Person, id string, note api.ReleaseNote) (r api.Release, err error) {
	err = s.config.Releases.Update(ctx, "", nil, func(tx *store.WriteTx, c *active.Change) error {
		snap, err := loadSnapshot(tx.ReadTx)
		if err != nil {
			return err
		}
		m, err := tx.Manifest(id)
		if err != nil {
			return err
		}
		if err := snap.checkApprover(cmp.Or(m, new(store.Manifest)), &p); err != nil {
			return err
		}
		if m == nil {
			return active.NotFound(id)
		}
		if id == snap.Active {
			return kernel.Conflictf("%s is active already", id)
		}
		m.Approvals = slices.DeleteFunc(m.Approvals, func(a store.ReleaseApproval) bool { return a.By == p.ID || a.Over != snap.activationID() })
		m.Approvals = append(m.Approvals, store.ReleaseApproval{By: p.ID, Over: snap.activationID()})
		tx.UpdateManifest(m)
		r, err = snap.describe(m)
		if err != nil {
			return err
		}
		c.By, c.Note = p.ID, note.Note
		return c.Record(evidence.ReleaseApproved, id, canon.Object{"over": snap.Active})
	})
	return r, s.config.Store.RecordRefusal(ctx, p.ID, p.ID, string(kernel.PermApproveRelease), err)
}
