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

func (s ReadScope) isApproverFor(q api.Quorum) bool { return q.Role == "" || hasRole(s.Person, q.Role) }

// ReadScopeOf returns a person's read scope under a release.
func ReadScopeOf(p api.Person, current *release.Release) ReadScope {
	s := ReadScope{Person: p, All: Can(p, PermReadAll, Resource{})}
	for _, name := range canon.Keys(current.Actions) {
		if slices.ContainsFunc(possibleQuorums(current.Actions[name]), s.isApproverFor) {
			s.Actions = append(s.Actions, name)
		}
	}
	return s
}

// CoversRequestor reports whether the person may read all of a requestor's requests.
func (s ReadScope) CoversRequestor(requestor string) bool { return s.All || requestor == s.ID }

// CanReadPolicy reports whether the person may read an action's rules.
func (s ReadScope) CanReadPolicy(action string) bool {
	return s.All || slices.Contains(s.Actions, action)
}

// CanReadIntent reports whether the person may read an intent. They may if its quorums ask for their approval, even if
// the policy has changed since.
func (s ReadScope) CanReadIntent(i *Intent) bool {
	return i != nil && (s.CoversRequestor(i.Origin.Requestor) || slices.ContainsFunc(i.Quorums, s.isApproverFor))
}

// Visibility returns how much the person is shown of an intent that is related to something that they may read.
func (s ReadScope) Visibility(i *Intent) Visibility {
	if s.CanReadIntent(i) {
		return FullyVisible
	}
	return StateOnly
}

// IntentPermissions says what a person may do with an intent in its current state.
type IntentPermissions struct {
	Approve, Reject, RevokeApproval, Resolve, Cancel, Undo bool
	// NeedsPasskey is true if the person's approval must be signed with a passkey.
	NeedsPasskey bool
	// ApproveError says why the person cannot approve an intent that is waiting for approval.
	ApproveError error
	// UnmetQuorums lists the quorums that are not met, each with the number of approvals still missing.
	UnmetQuorums []api.Quorum
}

// PermissionsFor returns what a person may do with an intent. The facts must have the roles of its approvers.
func PermissionsFor(i *Intent, p api.Person, current *release.Release, facts Facts) (may IntentPermissions) {
	resource := i.AsResource()
	may.Resolve = Can(p, PermResolveIntent, resource) && isInDoubt(i.State)
	may.Undo = Can(p, PermUndoIntent, resource) && i.State.Done() && !i.IsErased()
	may.Cancel = Can(p, PermCancelIntent, resource) && i.State.Open() && !i.CancelRequested
	if !i.isWaiting() || len(i.Quorums) == 0 {
		return may
	}
	may.ApproveError = i.checkMayApprove(p, api.Opinion{Digest: i.Digest()})
	may.UnmetQuorums = i.unmetQuorums(current, facts.Roles, facts.Now)
	may.Reject = may.ApproveError == nil
	may.RevokeApproval = slices.Contains(i.Approvers(), p.ID)
	others := *i
	others.Approvals = slices.Clone(i.Approvals)
	others.RemoveApproval(p.ID)
	without := others.unmetQuorums(current, facts.Roles, facts.Now)
	// The person may approve if an unmet quorum is the same without their approval: they have given none, or it no
	// longer counts, for example because it has expired.
	may.Approve = i.State == api.AwaitingApproval && slices.ContainsFunc(may.UnmetQuorums, func(q api.Quorum) bool {
		return i.canApprove(q, p.ID, p.Roles) && slices.Contains(without, q)
	})
	may.NeedsPasskey = slices.ContainsFunc(may.UnmetQuorums, func(q api.Quorum) bool {
		return q.Passkey && i.canApprove(q, p.ID, p.Roles)
	})
	return may
}
