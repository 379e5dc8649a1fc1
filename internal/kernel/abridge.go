package kernel

import (
	"fmt"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// MaxLapsedProposal is how many bytes of a revoked or expired grant's proposal are recorded.
const MaxLapsedProposal = 4 << 10

// ProposalSize is how many bytes the agent wrote of a proposal.
func ProposalSize(p api.Proposal) int {
	size := len(p.Action) + len(p.Args) + len(p.StateHash) + len(p.Purpose) + len(p.Case) + len(p.RepeatOf) +
		len(p.Run) + len(p.Model) + len(p.Prompt) + len(p.Adapter) + len(p.Tracestate)
	for _, claim := range p.Claims {
		size += len(claim) + len(`"",`)
	}
	return size
}

// TruncateProposal is what is recorded of a lapsed grant's proposal. A large one keeps its action, purpose, case and run,
// and has a note for arguments. That is not JSON, so no decision or replay can take it for the real ones.
func TruncateProposal(p api.Proposal) api.Proposal {
	size := ProposalSize(p)
	if size <= MaxLapsedProposal {
		return p
	}
	cut := func(text string) string { return fmt.Sprintf("%.200s", text) }
	return api.Proposal{
		Action: cut(p.Action), Purpose: cut(p.Purpose), Case: cut(p.Case), Run: cut(p.Run), Turn: p.Turn, Traceparent: p.Traceparent,
		Args: fmt.Appendf(nil, "(not recorded: the proposal had %d bytes, and its grant was revoked or had expired)", size),
	}
}

// IsRetry reports whether the ruling only tells of an earlier intent: the proposal joined it, or was refused because it is done.
func (r *Ruling) IsRetry() bool {
	return r.Decision.Duplicate || hasCode(r.Decision.Reasons, api.DoneBefore)
}

// OmitProposal puts a note in the place of a retry's proposal in the record, and marks the event so that replay skips it.
func (r *Ruling) OmitProposal(size int) {
	candidate := &r.Events[0]
	candidate.Data["abridged"] = true
	candidate.Content = canon.Object{
		"proposal": canon.Object{"action": candidate.Data["action"]},
		"args":     fmt.Sprintf("(not recorded: the proposal had %d bytes, and was a retry past its credential's limit)", size),
	}
}
