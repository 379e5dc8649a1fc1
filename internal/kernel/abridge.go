package kernel

import (
	"fmt"

	"github.com/doorsill/doorsill/api"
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

// Abridge is what is recorded of a lapsed grant's proposal. A large one keeps its action, purpose, case and run,
// and has a note for arguments. That is not JSON, so no decision or replay can take it for the real ones.
func Abridge(p api.Proposal) api.Proposal {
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
