package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// ReadScope is the part of the record that one person may read: their own requests, and the intents that need their
// approval.
type ReadScope struct {
	api.Person
	// All is true if the person may read the whole record.
	All bool
	// Actions lists the actions for which a rule could require the person's approval. This alone does not let them read
	// any intent.
	Actions []string
}

func (v ReadScope) isApproverFor(q api.Quorum) bool { return q.Role == "" || hasRole(v.Person, q.Role) }

// ReadScopeOf returns a person's read scope under a release.
func ReadScopeOf(p api.Person, current *release.Release) ReadScope {
	v := ReadScope{Person: p, All: Can(p, PermReadAll, Resource{})}
	for _, name := range canon.Keys(current.Actions) {
		if slices.ContainsFunc(possibleQuorums(current.Actions[name]), v.isApproverFor) {
			v.Actions = append(v.Actions, name)
		}
	}
	return v
}

// CoversRequestor reports whether the person may read all of a requestor's requests.
func (v ReadScope) CoversRequestor(requestor string) bool { return v.All || requestor == v.ID }

// CanReadPolicy reports whether the person may read an action's rules.
func (v ReadScope) CanReadPolicy(action string) bool {
	return v.All || slices.Contains(v.Actions, action)
}

// CanReadIntent reports whether the person may read an intent. They may if its quorums ask for their approval, even if
// the policy has changed since.
func (v ReadScope) CanReadIntent(i *Intent) bool {
	return i != nil && (v.CoversRequestor(i.Origin.Requestor) || slices.ContainsFunc(i.Quorums, v.isApproverFor))
}

// Visibility returns how much the person is shown of an intent that is related to something that they may read.
func (v ReadScope) Visibility(i *Intent) Visibility {
	if v.CanReadIntent(i) {
		return FullyVisible
	}
	return StateOnly
}

// Permissions says what a person may do with an intent in its current state.
type Permissions struct {
	Approve, Reject, RevokeApproval, Resolve, Cancel, Undo bool
	// NeedsPasskey is true if the person's approval must be signed with a passkey.
	NeedsPasskey bool
	// ApproveError says why the person cannot approve an intent that is waiting for approval.
	ApproveError error
	// UnmetQuorums lists the quorums that are not met, each with the number of approvals still missing.
	UnmetQuorums []api.Quorum
}

// PermissionsFor returns what a person may do with an intent. The facts must have the roles of its approvers.
func PermissionsFor(i *Intent, p api.Person, current *release.Release, facts Facts) (o Permissions) {
	resource := i.AsResource()
	o.Resolve = Can(p, PermResolveIntent, resource) && isInDoubt(i.State)
	o.Undo = Can(p, PermUndoIntent, resource) && i.State.Done() && !i.IsErased()
	o.Cancel = Can(p, PermCancelIntent, resource) && i.State.Open() && !i.CancelRequested
	if !i.isWaiting() || len(i.Quorums) == 0 {
		return o
	}
	o.ApproveError, o.UnmetQuorums = i.checkOpinion(p, api.Opinion{Digest: i.Digest()}), i.unmetQuorums(current, facts.Roles, facts.Now)
	o.Reject, o.RevokeApproval = o.ApproveError == nil, slices.Contains(i.Approvers(), p.ID)
	others := *i
	others.Approvals = slices.DeleteFunc(slices.Clone(i.Approvals), func(a api.Approval) bool { return a.By == p.ID })
	without := others.unmetQuorums(current, facts.Roles, facts.Now)
	// The person may approve if an unmet quorum is the same without their approval: they have given none, or it no
	// longer counts, for example because it has expired.
	o.Approve = i.State == api.AwaitingApproval && slices.ContainsFunc(o.UnmetQuorums, func(q api.Quorum) bool {
		return i.canApprove(q, p.ID, p.Roles) && slices.Contains(without, q)
	})
	o.NeedsPasskey = slices.ContainsFunc(o.UnmetQuorums, func(q api.Quorum) bool { return q.Passkey && i.canApprove(q, p.ID, p.Roles) })
	return o
}
