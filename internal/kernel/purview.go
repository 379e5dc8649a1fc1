package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// AuditorRole reads everything, and changes nothing.
const AuditorRole = "auditor"

// ReadScope is what of the record one person may read: what they asked for, and the intents that have asked for their approval.
type ReadScope struct {
	api.Person
	// All says that they may read all of it.
	All bool
	// Actions are those for which a rule could ask for their approval. That alone shows them no intent.
	Actions []string
}

func hasRole(p api.Person, roles ...string) bool {
	return slices.ContainsFunc(p.Roles, func(role string) bool { return slices.Contains(roles, role) })
}

func (v ReadScope) isApproverFor(q api.Quorum) bool { return q.Role == "" || hasRole(v.Person, q.Role) }

// ReadScopeOf is a person's under a release.
func ReadScopeOf(p api.Person, current *release.Release) ReadScope {
	v := ReadScope{Person: p, All: AuthorizeAudit(p) == nil}
	for _, name := range canon.Keys(current.Actions) {
		if slices.ContainsFunc(possibleQuorums(current.Actions[name]), v.isApproverFor) {
			v.Actions = append(v.Actions, name)
		}
	}
	return v
}

// AuthorizeAudit checks that a person may read the whole record.
func AuthorizeAudit(p api.Person) error {
	if hasRole(p, AdminRole, OperatorRole, AuditorRole) {
		return nil
	}
	return Deny(Forbidden, "this takes the role admin, operator or auditor, which %s does not have", p.ID)
}

// CoversRequestor reports whether they may read all that a requestor asked for.
func (v ReadScope) CoversRequestor(requestor string) bool { return v.All || requestor == v.ID }

// CanReadPolicy reports whether they may read the rules of an action.
func (v ReadScope) CanReadPolicy(action string) bool {
	return v.All || slices.Contains(v.Actions, action)
}

// CanReadIntent reports whether they may read an intent. One that asks for them is theirs, whatever policy has become.
func (v ReadScope) CanReadIntent(i *Intent) bool {
	return i != nil && (v.CoversRequestor(i.Origin.Requestor) || slices.ContainsFunc(i.Quorums, v.isApproverFor))
}

// AuthorizeIntentAccess checks that they may ask for a change to an intent. It comes before any other check, since those
// tell its state, its action and its roles. One who has approved it and then lost their role can still take that back.
func (v ReadScope) AuthorizeIntentAccess(i *Intent) error {
	if v.CanReadIntent(i) || slices.Contains(i.Approvers(), v.ID) {
		return nil
	}
	return Deny(Forbidden, "%s neither asked for %s nor has a role that may read it", v.ID, i.ID)
}

// Visibility is how much they are shown of an intent that stands beside something of theirs.
func (v ReadScope) Visibility(i *Intent) Visibility {
	if v.CanReadIntent(i) {
		return FullyVisible
	}
	return StateOnly
}

// AuthorizeRevoke checks that a person may revoke a grant.
func (g *Grant) AuthorizeRevoke(by api.Person) error {
	if !hasRole(by, AdminRole) && by.ID != g.Requestor {
		return Deny(Forbidden, "this takes the role %s, or the grant's requestor", AdminRole)
	}
	return nil
}

// CanReadCase reports whether a person may read a case.
func CanReadCase(p api.Person, c *api.Case) bool {
	return c != nil && (AuthorizeAudit(p) == nil || AuthorizeCaseUpdate(p, c) == nil)
}

// Permissions is what a person may do with an intent as it stands.
type Permissions struct {
	Approve, Reject, RevokeApproval, Resolve, Cancel, Undo bool
	// NeedsPasskey says that their approval takes a passkey.
	NeedsPasskey bool
	// ApproveError says why an intent that waits for approval does not wait for theirs.
	ApproveError error
	// UnmetQuorums is the quorums that are not met, each with the count that it lacks.
	UnmetQuorums []api.Quorum
}

// PermissionsFor gives them. The facts have the roles of its approvers.
func PermissionsFor(i *Intent, p api.Person, current *release.Release, facts Facts) (o Permissions) {
	steward := AuthorizeIntervention(p, i) == nil
	o.Resolve, o.Undo = steward && isInDoubt(i.State), steward && i.State.Done() && !i.IsErased()
	o.Cancel = (steward || p.ID == i.Origin.Requestor) && i.State.Open() && !i.CancelRequested
	if !i.isWaiting() || len(i.Quorums) == 0 {
		return o
	}
	o.ApproveError, o.UnmetQuorums = i.checkOpinion(p, api.Opinion{Digest: i.Digest()}), i.unmetQuorums(current, facts.Roles, facts.Now)
	o.Reject, o.RevokeApproval = o.ApproveError == nil, slices.Contains(i.Approvers(), p.ID)
	others := *i
	others.Approvals = slices.DeleteFunc(slices.Clone(i.Approvals), func(a api.Approval) bool { return a.By == p.ID })
	without := others.unmetQuorums(current, facts.Roles, facts.Now)
	// An approval of theirs that no longer counts, as after it has expired, leaves a quorum as short as none.
	o.Approve = i.State == api.AwaitingApproval && slices.ContainsFunc(o.UnmetQuorums, func(q api.Quorum) bool {
		return i.canApprove(q, p.ID, p.Roles) && slices.Contains(without, q)
	})
	o.NeedsPasskey = slices.ContainsFunc(o.UnmetQuorums, func(q api.Quorum) bool { return q.Passkey && i.canApprove(q, p.ID, p.Roles) })
	return o
}
