// Package kernel owns every rule of an intent's life: decide, approve, gate,
// judge. It is pure. It says which facts it needs ([FactQuery]), takes them, time
// and ids included, and returns the next state, the events to record and the
// work to do. It has no clock, no randomness and no I/O, and it never changes
// what it is given, so equal inputs give equal bytes.
package kernel

import (
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// MaxHistory is how many earlier intents the variable history holds.
const MaxHistory = 100

// FactQuery names the facts that a decision or a gate needs.
type FactQuery struct {
	// Intent is the one that asks, if it exists yet. It is never among its own facts.
	Intent      string
	Grant       string
	People      []string
	Consequence string
	// FormerConsequence is the same one under the requestor's former id, if it has one.
	FormerConsequence string
	Fences            []string
	RepeatOf          string
	Undoes            string
	StateHash         string
	// LastRead is the resources whose last read by the grant is wanted.
	LastRead []string
	Charges  []policy.Charge
	History  bool
	Halts    bool
	Case     string
	// Claims asks for all those of the case.
	Claims bool
	// PreApprovalKey is the key of the approvals in advance that may fit.
	PreApprovalKey string
	Run            *RunQuery
	Sequence       *Sequence
}

// Facts is what the record says, at one instant.
type Facts struct {
	Now time.Time
	// Key is the installation's data key, or nil offline.
	Key datakey.Key
	// Grants is the grant, then its ancestors.
	Grants []*Grant
	// Roles has an entry for each wanted person who is enrolled.
	Roles map[string][]string
	// Earlier is the consequence's open intent, or else its latest that is done.
	Earlier *Earlier
	// Failed is the consequence's latest intent that failed, and Losses is when the database
	// was found to have lost history, oldest first. Only the decision's own transaction has them.
	Failed *Intent
	Losses []Loss
	// JoinCheck is of the intent that [Candidate.NeedsJoinCheck] names. It is the one fact that the store does not give.
	JoinCheck JoinCheck
	// Repeated is the intent that a proposal repeats, and Successor the one
	// that already does so and is not void.
	Repeated, Successor *Intent
	// Original is the state of the intent that is to be undone.
	Original api.State
	// Compensation is the intent that already undoes the same one and is not void.
	Compensation *Intent
	// Rivals is, for each fence, those who hold it and the first who queues for it. Then come the predecessors in its sequence.
	Rivals []Rival
	// SentFirst is an intent of its sequence that was proposed later and has been sent, if it must keep its order.
	SentFirst string
	// FenceVersions counts how often each fence has been taken or lifted.
	FenceVersions map[string]int64
	// Used is the total of each wanted meter within its window, holds included.
	Used map[string]int64
	// History is the latest intents on the same fences, newest first.
	History []*Intent
	Halts   []api.Halt
	// Seen is what read-state returned under the wanted state hash, if anything.
	Seen     *RecordedState
	LastRead *LastRead
	Case     *api.Case
	Claims   []*api.CaseClaim
	// PreApprovals is those that can still be used, oldest first. Their givers are among Roles.
	PreApprovals []*PreApproval
	Run          RunFacts
}

// Earlier is an intent of the same consequence.
type Earlier struct {
	*Intent
	FollowUps
	// ProposedFirst is as for a [Rival].
	ProposedFirst bool
}

// FollowUps is what came after a reversible intent, leaving out what is void.
type FollowUps struct {
	// Undo is the state of its compensation, if it has one.
	Undo api.State
	// Later is the states of the next intents on its resources.
	Later []api.State
}

// supersedes reports whether one of them may have changed the effect on purpose.
func (s FollowUps) supersedes() bool {
	return WasSent(s.Undo) || slices.ContainsFunc(s.Later, WasSent)
}

// WasSent reports whether an intent that is not void has had an effect, or may have.
func WasSent(state api.State) bool {
	return state != "" && state != api.AwaitingApproval && state != api.Queued
}

// Rival is another intent that holds, or queues for, the same fence, or comes earlier in the same [Sequence].
type Rival struct {
	ID      string
	State   api.State
	Fencing bool
	// Since is when it came into its state.
	Since time.Time
	// Predecessor says that it is a rival by its place in the sequence.
	Predecessor bool
	// ProposedFirst says of one that holds its fence that it was proposed before the intent that asks.
	ProposedFirst bool
}

// Event is something to record in the same transaction as the state that it explains.
type Event struct {
	Type    evidence.Type
	Subject string
	// Data holds ids, digests and codes, which stay for good.
	Data canon.Object
	// Content holds what may have to be erased.
	Content canon.Object
	// Trace is the traceparent of the proposal behind it, if any.
	Trace string

	// The rest is for finding and counting it, and is no part of the evidence.
	Search *SearchEntry
	Tags   []SearchTag
	Action string
	// ChangesState says that it explains a change of its intent's state.
	ChangesState bool
}

// TraceID is the id in its Trace, or empty.
func (e Event) TraceID() string {
	const from, to = 3, 35
	if len(e.Trace) < to {
		return ""
	}
	return e.Trace[from:to]
}

func reason(code api.Code, format string, args ...any) api.Reason {
	return api.Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

func reasons(code api.Code, messages []string) (all []api.Reason) {
	for _, message := range messages {
		all = append(all, api.Reason{Code: code, Message: message})
	}
	return all
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
