package kernel

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Erase returns the intent without the text that people and systems wrote. It keeps the digests that identify a
// duplicate and the charges to budgets, so an erased effect is neither repeated nor refunded. It fails if the intent is
// open, holds a fence or has a timer pending.
func Erase(before *Intent, now time.Time) (*Intent, error) {
	c := tick(before, now)
	i := c.Intent
	if before.State.Open() || before.HoldsFence || !before.DueAt().IsZero() {
		return nil, Conflictf(
			"%s is %s, and its content is needed until it has closed and no readback or report is pending", i.ID, before.State)
	}
	i.ErasedDigest = i.Digest()
	i.Key, i.Binding = "", Binding{}
	i.Result, i.Answer, i.Resume = nil, nil, nil
	i.Normal = contract.Normalized{
		Args: canon.Object{}, ArgsDigest: i.Normal.ArgsDigest, Consequence: i.Normal.Consequence, Amount: i.Normal.Amount,
	}
	i.Origin.Purpose, i.Origin.Case, i.Origin.Claims, i.Origin.Tracestate = "", "", nil, ""
	// No readback is possible without the arguments, so a late report can only escalate the intent.
	i.Terms.Recovery.Readback = false
	i.Reasons = eraseMessages(i.Reasons)
	for n := range i.Attempts {
		i.Attempts[n].Detail = ""
	}
	for n := range i.Approvals {
		i.Approvals[n].Note = ""
	}
	return i, nil
}

// EraseDecision returns the decision to give for a repeated Idempotency-Key after the content has been erased.
func EraseDecision(d api.Decision) api.Decision {
	d.Reasons = eraseMessages(d.Reasons)
	if d.Result != nil {
		d.Reasons = oneReason(api.ReadFailed, "its data has been erased; read again under a new key")
		d.Next, d.Retry = []string{"propose_again"}, "after_change"
	}
	d.Result, d.Content = nil, nil
	return d
}

func eraseMessages(why []api.Reason) []api.Reason {
	codes := []api.Reason{}
	for _, r := range why {
		codes = append(codes, api.Reason{Code: r.Code, Message: "erased"})
	}
	return codes
}

// IsErased reports whether the intent's content has been erased.
func (i *Intent) IsErased() bool { return i.ErasedDigest != "" }
