package kernel

import (
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// PreApproval is an approval that was given before its intent exists. The API calls it an advance. The store keeps its
// JSON, which does not include the arguments or the note.
type PreApproval struct {
	api.Advance
	// Key is a digest of the contract, its destinations, the arguments and the requestor. The approval applies only to
	// a proposal with the same key.
	Key string `json:"key"`
}

func preApprovalKey(action *release.Action, normal contract.Normalized, requestor string) string {
	like := Intent{
		Terms: Terms{Contract: action.Digest, Destinations: action.Destinations}, Normal: normal,
		Origin: Origin{Requestor: requestor},
	}
	return like.PreApprovalKey()
}

// PreApprovalKey returns the [PreApproval.Key] of the pre-approvals that apply to a proposal like the intent's.
func (i *Intent) PreApprovalKey() string {
	return canon.Digest("advance", []any{i.Terms.Contract, i.Terms.Destinations, i.Normal.ArgsDigest, i.Origin.Requestor})
}

// possibleQuorums returns every quorum that a proposal of the action could require.
func possibleQuorums(action *release.Action) (all []api.Quorum) {
	for _, rule := range action.Policy.Rules {
		if rule.Then == policy.Approve {
			all = append(all, rule.Quorum)
		}
	}
	for _, service := range action.Policy.Services {
		all = append(all, service.Quorum)
	}
	if action.AlwaysApprove {
		all = append(all, policy.AlwaysApprove)
	}
	return all
}

// NewPreApproval records a person's approval of exact arguments that have not been proposed yet. It returns a [Denial]
// if the approval could never count towards a quorum.
func NewPreApproval(
	rel *release.Release, p api.Person, asked api.NewAdvance, id string, now time.Time,
) (*PreApproval, Event, error) {
	action := rel.Actions[asked.Action]
	if action == nil {
		return nil, Event{}, Invalidf("there is no action %.100q; %s",
			asked.Action, yamlfile.Suggest(asked.Action, canon.Keys(rel.Actions)))
	}
	args, err := parseArgs(asked.Args)
	if err != nil {
		return nil, Event{}, Invalidf("args cannot be read: %v", err)
	}
	normal, problems := action.Normalize(args, asked.Requestor)
	var longest api.Duration
	var needsPasskey bool
	future := &Intent{Origin: Origin{Requestor: asked.Requestor}}
	for _, q := range possibleQuorums(action) {
		switch {
		case !future.canApprove(q, p.ID, p.Roles):
		case q.Passkey:
			needsPasskey = true
		default:
			longest = max(longest, q.Expires)
		}
	}
	switch {
	case action.Effect == contract.Read || possibleQuorums(action) == nil:
		err = Conflictf("%s never needs approval", action.Name)
	case longest == 0 && needsPasskey:
		err = Forbiddenf(
			"your approval of %s requires a passkey, which cannot sign in advance; use `doorsill console` once it is proposed",
			action.Name)
	case longest == 0:
		err = Forbiddenf("no rule lets %s approve %s for %s", p.ID, action.Name, asked.Requestor)
	case problems != nil:
		err = Invalidf("%s", strings.Join(problems, "; "))
	case asked.Expires <= 0 || asked.Expires > longest:
		err = Invalidf(
			"expires must be longer than zero and at most %s, the longest that policy allows for your approval of %s",
			longest, action.Name)
	}
	if err != nil {
		return nil, Event{}, err
	}
	a := &PreApproval{Key: preApprovalKey(action, normal, asked.Requestor), Advance: api.Advance{
		ID: id, Action: action.Name, Requestor: asked.Requestor, StateHash: asked.StateHash,
		By: p.ID, Roles: p.Roles, At: now, ExpiresAt: now.Add(time.Duration(asked.Expires)),
	}}
	return a, Event{
		Type: evidence.AdvanceGiven, Subject: id,
		Search: &SearchEntry{Action: action.Name, Requestor: a.Requestor, Status: StatusUnlisted},
		Data: canon.Object{
			"by": p.ID, "roles": p.Roles, "action": action.Name, "contract": action.Digest, "requestor": a.Requestor,
			"expires": a.ExpiresAt.Format(time.RFC3339Nano),
		},
		Content: canon.Object{"args": normal.Args, "state_hash": a.StateHash, "note": asked.Note},
	}, nil
}

// Withdraw returns the pre-approval marked as withdrawn. It fails if it has been used or withdrawn already.
func (a PreApproval) Withdraw(by string, now time.Time) (*PreApproval, Event, error) {
	switch {
	case a.UsedBy != "":
		return nil, Event{}, Conflictf(
			"it has been used by %s; revoke the approval on that intent, or reject the intent", a.UsedBy)
	case !a.WithdrawnAt.IsZero():
		return nil, Event{}, Conflictf("it was withdrawn at %s", formatTime(a.WithdrawnAt))
	}
	a.WithdrawnAt = now
	return &a, Event{Type: evidence.AdvanceWithdrawn, Subject: a.ID, Data: canon.Object{"by": by}}, nil
}

// applyPreApprovals adds to a new intent each pre-approval that counts towards an unmet quorum, and returns those
// marked as used. The others remain available.
func (i *Intent) applyPreApprovals(rel *release.Release, facts Facts) (used []*PreApproval) {
	missing := func() (count int) {
		for _, q := range i.unmetQuorums(rel, facts.Roles, facts.Now) {
			count += q.Count
		}
		return count
	}
	for _, a := range facts.PreApprovals {
		if a.StateHash != "" && !i.hasStateHash(rel.Actions[i.Terms.Action], a.StateHash) ||
			slices.Contains(i.Approvers(), a.By) {
			continue
		}
		before := missing()
		i.Approvals = append(i.Approvals, api.Approval{
			By: a.By, Roles: a.Roles, At: a.At, Digest: i.Digest(), Advance: a.ID, Until: a.ExpiresAt,
		})
		if missing() == before {
			i.RemoveApproval(a.By)
			continue
		}
		spent := *a
		spent.UsedBy = i.ID
		used = append(used, &spent)
	}
	return used
}
