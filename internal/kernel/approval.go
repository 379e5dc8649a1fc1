package kernel

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/identity"
)

// Admin is the principal that the shared admin.token authenticates.
const Admin = "person:admin"

// Approvers returns the people who have approved the intent, whether or not their approvals still count.
func (i *Intent) Approvers() (people []string) {
	for _, a := range i.Approvals {
		people = append(people, a.By)
	}
	return people
}

// canApprove reports whether a person with these roles counts towards a quorum. The agent never does, and the requestor
// only if the quorum allows self-approval. A quorum without a role accepts anyone but an auditor. A quorum with a role
// does not accept the shared admin token.
func (i *Intent) canApprove(q api.Quorum, person string, roles []string) bool {
	if person == i.Origin.Agent || identity.SamePerson(person, i.Origin.Requestor) && !q.Self {
		return false
	}
	if q.Role == "" {
		return !slices.Contains(roles, AuditorRole)
	}
	return person != Admin && slices.Contains(roles, q.Role)
}

// unmetQuorums returns the quorums that are not met, each with Count set to the number of approvals still missing.
//
// An approval counts only if it is for the current digest, has not expired by now, and comes from a person who had the
// required role when they gave it and is still enrolled with that role. If the quorum requires a passkey, the release
// must still list the passkey that signed the approval.
func (i *Intent) unmetQuorums(rel *release.Release, roles map[string][]string, now time.Time) (unmet []api.Quorum) {
	for _, q := range i.Quorums {
		digest := i.Digest()
		var counted []string
		for _, a := range i.Approvals {
			held, enrolled := roles[a.By]
			twice := slices.ContainsFunc(counted, func(by string) bool { return identity.SamePerson(by, a.By) })
			if twice || q.Passkey && !hasListedPasskey(rel, a) {
				continue
			}
			eligible := enrolled && i.canApprove(q, a.By, held) && i.canApprove(q, a.By, a.Roles)
			expires := earliest(a.Until, a.At.Add(time.Duration(q.Expires)))
			if eligible && a.Digest == digest && now.Before(expires) {
				q.Count--
				counted = append(counted, a.By)
			}
		}
		if q.Count > 0 {
			unmet = append(unmet, q)
		}
	}
	return unmet
}

func approvalReasons(quorums []api.Quorum) []api.Reason {
	return quorumReasons("rule %s still needs the approval of %s", quorums)
}

// quorumReasons returns a reason for each quorum. The format takes the rule's name, and who must approve.
func quorumReasons(format string, quorums []api.Quorum) (why []api.Reason) {
	for _, q := range quorums {
		who := "1 person"
		if q.Count > 1 {
			who = fmt.Sprintf("%d people", q.Count)
		}
		if q.Role != "" {
			who += " with the role " + q.Role
		}
		if q.Passkey {
			who += ", signed by a passkey"
		}
		why = append(why, reason(api.ApprovalRequired, format, q.Rule, who))
	}
	return why
}

// checkMayApprove returns an error unless the person may approve or reject the intent, and has given its current digest.
func (i *Intent) checkMayApprove(p api.Person, opinion api.Opinion) error {
	eligible := slices.ContainsFunc(i.Quorums, func(q api.Quorum) bool { return i.canApprove(q, p.ID, p.Roles) })
	switch {
	case len(i.Quorums) == 0:
		return Conflictf("%s needs no approval, and is %s", i.ID, i.State)
	case !eligible && identity.SamePerson(p.ID, i.Origin.Requestor):
		return Forbiddenf("%s asked for this, so someone else must approve it", p.ID)
	case !eligible && hasRole(p, AuditorRole):
		return Forbiddenf("%s is an auditor, who can approve only under a rule that names one of their roles", p.ID)
	case !eligible:
		var roles []string
		for _, q := range i.Quorums {
			roles = append(roles, q.Role)
		}
		return Forbiddenf("%s may not approve this; that requires an enrolled person with the role %s",
			p.ID, strings.Join(roles, " or "))
	case opinion.Digest != i.Digest():
		return Conflictf("that is not the digest of %s; look at the intent again", i.ID)
	}
	return nil
}

// Approve records a person's approval, and queues the intent once all its quorums are met. Facts.Roles must have an
// entry for this person, and for each earlier approver who is still enrolled.
func Approve(before *Intent, p api.Person, opinion api.Opinion, rel *release.Release, facts Facts) (*Change, error) {
	c := tick(before, facts.Now)
	i := c.Intent
	if err := i.checkMayApprove(p, opinion); err != nil {
		return nil, err
	}
	repeated := opinion.Passkey == nil && i.State != api.AwaitingApproval && slices.Contains(i.Approvers(), p.ID)
	switch {
	case !i.State.Void() && (repeated || i.isRepeatedAssertion(rel, p.ID, opinion.Passkey)):
		// This repeats an earlier request. Recording it again would extend the life of a signed approval.
		return c.finish(), nil
	case i.State != api.AwaitingApproval:
		return nil, Conflictf("%s is %s, not waiting for approval", i.ID, i.State)
	}
	if err := i.CheckRevision(opinion.Revision); err != nil {
		return nil, err
	}
	signature, err := i.acceptAssertion(rel, p, opinion.Passkey)
	if err != nil {
		return nil, err
	}
	i.RemoveApproval(p.ID)
	i.Approvals = append(i.Approvals, api.Approval{
		By: p.ID, Roles: p.Roles, At: facts.Now, Digest: opinion.Digest, Note: opinion.Note, Passkey: signature.Fingerprint(),
	})
	if why := i.MissingApprovals(rel, facts); why != nil {
		c.transition(api.AwaitingApproval, why...)
	} else {
		c.transition(api.Queued)
	}
	data := canon.Object{"by": p.ID, "roles": p.Roles, "digest": opinion.Digest}
	if signature != nil {
		data["passkey"] = signature
	}
	c.record(evidence.ApprovalGiven, data, canon.Object{"note": opinion.Note})
	return c.finish(), nil
}

// approvalBy returns the person's approval, or the zero value if they have given none.
func (i *Intent) approvalBy(person string) (given api.Approval) {
	if n := slices.Index(i.Approvers(), person); n >= 0 {
		given = i.Approvals[n]
	}
	return given
}

// RemoveApproval removes the person's approval in place, and records nothing. The rule is [RevokeApproval].
func (i *Intent) RemoveApproval(person string) {
	i.Approvals = slices.DeleteFunc(i.Approvals, func(a api.Approval) bool { return a.By == person })
}

// Reject records a person's rejection, which closes the intent. One rejection is enough, but only while the intent is
// waiting for approval or queued.
func Reject(before *Intent, p api.Person, opinion api.Opinion, now time.Time) (*Change, error) {
	c := tick(before, now)
	i := c.Intent
	if err := i.checkMayApprove(p, opinion); err != nil {
		return nil, err
	}
	if !i.isWaiting() {
		return nil, Conflictf("%s is %s, so it is too late to reject it", i.ID, i.State)
	}
	if err := i.CheckRevision(opinion.Revision); err != nil {
		return nil, err
	}
	c.closeWithoutEffect(reason(api.ApprovalRejected, "%s rejected it%s", p.ID, messageSuffix(opinion.Note)))
	data := canon.Object{"by": p.ID, "roles": p.Roles, "digest": opinion.Digest}
	c.record(evidence.ApprovalRefused, data, canon.Object{"note": opinion.Note})
	return c.finish(), nil
}

// RevokeApproval removes a person's approval. It does not affect an attempt that has been sent, but no later attempt
// can count that approval.
func RevokeApproval(before *Intent, approver, by string, rel *release.Release, facts Facts) (*Change, error) {
	c := tick(before, facts.Now)
	i := c.Intent
	switch {
	case !slices.Contains(i.Approvers(), approver):
		return nil, Conflictf("%s has not approved %s", approver, i.ID)
	case !i.State.Open():
		return nil, Conflictf("%s is %s, so it is too late to revoke the approval", i.ID, i.State)
	}
	i.RemoveApproval(approver)
	if why := i.MissingApprovals(rel, facts); i.isWaiting() && why != nil {
		c.transition(api.AwaitingApproval, why...)
	}
	c.record(evidence.ApprovalRevoked, canon.Object{"by": by, "approver": approver}, nil)
	return c.finish(), nil
}

// MissingApprovals returns a reason for each quorum that is not met. The facts need only Now and Roles.
func (i *Intent) MissingApprovals(rel *release.Release, facts Facts) []api.Reason {
	return approvalReasons(i.unmetQuorums(rel, facts.Roles, facts.Now))
}
