package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// ReadScope is what of the record one person may read: what they asked for, and the intents that have asked for their approval.
type ReadScope struct {
	api.Person
	// All says that they may read all of it.
	All bool
	// Actions are those for which a rule could ask for their approval. That alone shows them no intent.
	Actions []string
}

func (v ReadScope) isApproverFor(q api.Quorum) bool { return q.Role == "" || hasRole(v.Person, q.Role) }

// ReadScopeOf is a person's under a release.
func ReadScopeOf(p api.Person, current *release.Release) ReadScope {
	v := ReadScope{Person: p, All: Can(p, PermReadAll, Resource{})}
	for _, name := range canon.Keys(current.Actions) {
		if slices.ContainsFunc(possibleQuorums(current.Actions[name]), v.isApproverFor) {
			v.Actions = append(v.Actions, name)
		}
	}
	return v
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

// Visibility is how much they are shown of an intent that stands beside something of theirs.
func (v ReadScope) Visibility(i *Intent) Visibility {
	if v.CanReadIntent(i) {
		return FullyVisible
	}
	return StateOnly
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
	// An approval of theirs that no longer counts, as after it has expired, leaves a quorum as short as none.
	o.Approve = i.State == api.AwaitingApproval && slices.ContainsFunc(o.UnmetQuorums, func(q api.Quorum) bool {
		return i.canApprove(q, p.ID, p.Roles) && slices.Contains(without, q)
	})
	o.NeedsPasskey = slices.ContainsFunc(o.UnmetQuorums, func(q api.Quorum) bool { return q.Passkey && i.canApprove(q, p.ID, p.Roles) })
	return o
}
