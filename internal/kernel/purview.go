package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// AuditorRole reads everything, and changes nothing.
const AuditorRole = "auditor"

// Purview is what of the record one person may read: what they asked for, and the intents that have asked for their approval.
type Purview struct {
	api.Person
	// Whole says that they may read all of it.
	Whole bool
	// Actions are those for which a rule could ask for their approval. That alone shows them no intent.
	Actions []string
}

func holds(p api.Person, roles ...string) bool {
	return slices.ContainsFunc(p.Roles, func(role string) bool { return slices.Contains(roles, role) })
}

func (v Purview) asked(q api.Quorum) bool { return q.Role == "" || holds(v.Person, q.Role) }

// PurviewOf is a person's under a release.
func PurviewOf(p api.Person, current *release.Release) Purview {
	v := Purview{Person: p, Whole: Audits(p) == nil}
	for _, name := range canon.Keys(current.Actions) {
		if slices.ContainsFunc(quorumsOf(current.Actions[name]), v.asked) {
			v.Actions = append(v.Actions, name)
		}
	}
	return v
}

// Audits checks that a person may read the whole record.
func Audits(p api.Person) error {
	if holds(p, AdminRole, OperatorRole, AuditorRole) {
		return nil
	}
	return Deny(Forbidden, "this takes the role admin, operator or auditor, which %s does not have", p.ID)
}

// Covers reports whether they may read all that a requestor asked for.
func (v Purview) Covers(requestor string) bool { return v.Whole || requestor == v.ID }

// SeesPolicy reports whether they may read the rules of an action.
func (v Purview) SeesPolicy(action string) bool { return v.Whole || slices.Contains(v.Actions, action) }

// Sees reports whether they may read an intent. One that asks for them is theirs, whatever policy has become.
func (v Purview) Sees(i *Intent) bool {
	return i != nil && (v.Covers(i.Origin.Requestor) || slices.ContainsFunc(i.Quorums, v.asked))
}

// Reaches checks that they may ask for a change to an intent. It comes before any other check, since those
// tell its state, its action and its roles. One who has approved it and then lost their role can still take that back.
func (v Purview) Reaches(i *Intent) error {
	if v.Sees(i) || slices.Contains(i.Approvers(), v.ID) {
		return nil
	}
	return Deny(Forbidden, "%s neither asked for %s nor has a role that may read it", v.ID, i.ID)
}

// Sight is how much they are shown of an intent that stands beside something of theirs.
func (v Purview) Sight(i *Intent) Sight {
	if v.Sees(i) {
		return Reviewer
	}
	return Glimpse
}

// Revocable checks that a person may revoke a grant.
func (g *Grant) Revocable(by api.Person) error {
	if !holds(by, AdminRole) && by.ID != g.Requestor {
		return Deny(Forbidden, "this takes the role %s, or the grant's requestor", AdminRole)
	}
	return nil
}

// SeesCase reports whether a person may read a case.
func SeesCase(p api.Person, c *api.Case) bool {
	return c != nil && (Audits(p) == nil || Keeps(p, c) == nil)
}

// Options is what a person may do with an intent as it stands.
type Options struct {
	Approve, Reject, TakeBack, Resolve, Cancel, Undo bool
	// Signed says that their approval takes a passkey.
	Signed bool
	// Barred says why an intent that waits for approval does not wait for theirs.
	Barred error
	// Lacking is the quorums that are not met, each with the count that it lacks.
	Lacking []api.Quorum
}

// OptionsOf gives them. The facts have the roles of its approvers.
func OptionsOf(i *Intent, p api.Person, current *release.Release, facts Facts) (o Options) {
	steward := Stewards(p, i) == nil
	o.Resolve, o.Undo = steward && doubted(i.State), steward && i.State.Done() && !i.IsErased()
	o.Cancel = (steward || p.ID == i.Origin.Requestor) && i.State.Open() && !i.CancelRequested
	if !i.waiting() || len(i.Quorums) == 0 {
		return o
	}
	o.Barred, o.Lacking = i.hear(p, api.Opinion{Digest: i.Digest()}), i.short(current, facts.Roles, facts.Now)
	o.Reject, o.TakeBack = o.Barred == nil, slices.Contains(i.Approvers(), p.ID)
	others := *i
	others.Approvals = slices.DeleteFunc(slices.Clone(i.Approvals), func(a api.Approval) bool { return a.By == p.ID })
	without := others.short(current, facts.Roles, facts.Now)
	// An approval of theirs that no longer counts, as after it has expired, leaves a quorum as short as none.
	o.Approve = i.State == api.AwaitingApproval && slices.ContainsFunc(o.Lacking, func(q api.Quorum) bool {
		return i.counts(q, p.ID, p.Roles) && slices.Contains(without, q)
	})
	o.Signed = slices.ContainsFunc(o.Lacking, func(q api.Quorum) bool { return q.Passkey && i.counts(q, p.ID, p.Roles) })
	return o
}
