package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Visibility is how much of an intent someone may see.
type Visibility int

// The levels of visibility, from least to most.
const (
	Hidden       Visibility = iota // not even that it exists
	StateOnly                      // only its id and state
	AgentVisible                   // everything except its facts, request and sensitive values
	FullyVisible                   // everything except secrets
)

// VisibilityTo returns how much of an intent the grant's agent may see.
func VisibilityTo(g *Grant, i *Intent) Visibility {
	switch {
	case g.ID == i.Origin.Grant || g.coversIntent(i):
		return AgentVisible
	case slices.Contains(i.Joined, g.Requestor):
		return StateOnly
	}
	return Hidden
}

// coversIntent reports whether another grant's intent lies within this one's scope.
func (g *Grant) coversIntent(i *Intent) bool {
	o := i.Origin
	return g.RequestorOf(i) == o.Requestor && g.Offers(i.Terms.Action) && g.checkResources(i.Normal.Resources) == nil &&
		g.checkArgs(i.Terms.Action, i.Normal.Args, false) == nil &&
		g.checkCase(o.Case) == nil && g.allowsPurpose(o.Purpose) && (o.Claims == nil || g.HasClearance(o.Clearance))
}

// View returns an intent as the API shows it at a level of visibility. Secrets are always redacted.
func View(i *Intent, visibility Visibility) *api.Intent {
	v := &api.Intent{ID: i.ID, State: i.State}
	if visibility < AgentVisible {
		return v
	}
	var redactor redact.Redactor
	if visibility == AgentVisible {
		redactor = i.agentRedactor()
	} else {
		redactor = i.reviewerRedactor()
		v.Review = buildReview(i, redactor)
	}
	v.Action, v.Summary, v.Digest = i.Terms.Action, redactor.Text(i.Binding.Summary), i.Digest()
	v.CreatedAt, v.ExpiresAt, v.RepeatOf, v.Compensates = i.CreatedAt, i.ExpiresAt(), i.RepeatOf, i.Undoes
	v.Resource, v.Resources = displayResources(i.Normal.Resources, redactor)
	v.Erased = i.IsErased()
	v.Reasons = redactReasons(slices.Concat(i.Reasons, cancelReasons(i), truncationReasons(i)), redactor)
	v.Attempts = []api.Attempt{}
	for n, a := range i.Attempts {
		v.Attempts = append(v.Attempts, api.Attempt{
			Number: n + 1, Resume: a.Resume, GatedAt: a.GatedAt, Deadline: a.Deadline,
			Delivery: a.Delivery, Outcome: string(a.Class), Detail: redactor.Text(a.Detail),
		})
	}
	if i.Result != nil && i.State.Done() {
		v.Result = canon.Bytes(redactor.Value(i.Result))
	}
	if i.Terms.Verbatim && i.State.Done() && visibility == AgentVisible {
		v.Content = contract.Content(i.Answer, redactor.Value)
	}
	return v
}

// cancelReasons explains what may still happen to an intent that was cancelled too late to stop it.
func cancelReasons(i *Intent) []api.Reason {
	switch {
	case !i.CancelRequested || !i.State.Open():
		return nil
	case i.ShouldInterrupt():
		return oneReason(api.CancelRequested,
			"interruption requested: the attempt under way is being cut short, and may have taken effect")
	case i.State == api.Sending:
		return oneReason(api.CancelRequested,
			"no further attempt will be made, but the one under way cannot be interrupted, and may take effect")
	case i.State == api.Verifying:
		return oneReason(api.CancelRequested, "the target already has it; nothing more will be sent")
	}
	return oneReason(api.CancelRequested, "the outcome is unknown; nothing more will be sent")
}

func truncationReasons(i *Intent) []api.Reason {
	for _, a := range i.Attempts {
		if a.Class == contract.OK && a.Delivery == api.DeliveryUnanswered {
			return []api.Reason{partialOutputReason(a.Detail)}
		}
	}
	return nil
}

func partialOutputReason(why string) api.Reason {
	return reason(api.OutputPartial, "the output is incomplete because the call was cut off: %s", why)
}

func buildReview(i *Intent, redactor redact.Redactor) *api.Review {
	o, b := i.Origin, i.Binding
	r := &api.Review{
		Requestor: o.Requestor, Agent: o.Agent, Grant: o.Grant, Ancestors: o.Ancestors, Purpose: o.Purpose, Case: o.Case,
		CaseVersion: o.CaseVersion, Claims: b.Claims, Remarks: redactor.Each(b.Remarks), Effect: i.Terms.Effect,
		Args: canon.Bytes(redactor.Value(i.Normal.Args)), Facts: canon.Bytes(redactor.Value(b.State.Facts)),
		Assumed: b.State.Assumed, StateHash: b.StateHash, Connector: i.Terms.Connector,
		Request: canon.Bytes(redactor.Value(b.Request)), Quorums: i.Quorums, Approvals: i.Approvals,
	}
	r.Run, r.Versions = o.RunID(), o.Run.Versions
	if b.Notes != nil {
		r.Notes = canon.Bytes(redactor.Value(b.Notes))
	}
	if amount := i.Normal.Amount; amount != nil {
		r.Amount = &api.Money{Currency: amount.Currency(), Value: api.Decimal(amount.Value())}
	}
	return r
}

func displayResources(resources []string, redactor redact.Redactor) (first string, all []string) {
	all = redactor.Each(resources)
	switch len(all) {
	case 0:
		return "", nil
	case 1:
		return all[0], nil
	}
	return all[0], all
}

// redactForAgent removes the hidden values from reasons that an agent will see.
func redactForAgent(why []api.Reason, hidden []string) []api.Reason {
	return redactReasons(why, redact.ForAgent(hidden...))
}

func redactReasons(why []api.Reason, redactor redact.Redactor) []api.Reason {
	masked := []api.Reason{}
	for _, r := range why {
		// These reasons quote only the proposal, so redacting them would tell the agent that it had guessed a hidden
		// value.
		if r.Code != api.CaseStatus && r.Code != api.ClaimMissing && r.Code != api.ClaimPurpose {
			r.Message = redactor.Text(r.Message)
		}
		masked = append(masked, r)
	}
	return masked
}
