package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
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

// DryRunKey replaces the idempotency key of an intent that will never be stored or sent.
const DryRunKey = "00000000-0000-4000-8000-000000000000"

// DryRunFacts returns the facts of a database that contains only one grant, the roles of its
// requestor, and a case, which may be nil. Pass them to [DryRun].
func DryRunFacts(now time.Time, grant *Grant, roles []string, file *api.CaseFile) Facts {
	facts := Facts{Now: now, Grants: []*Grant{grant}, Roles: map[string][]string{grant.Requestor: roles}}
	if file != nil {
		facts.Case = &file.Case
		for _, claim := range file.Claims {
			facts.Claims = append(facts.Claims, &claim)
		}
	}
	return facts
}

// DryRun is [Decide] as if no budget and no grant had been used yet. It never passes the gate.
func DryRun(c *Candidate, facts Facts, reading *Reading, params DecideParams) *Ruling {
	facts.Used = map[string]int64{c.grant.ID: 0}
	for _, charge := range c.FactQuery(reading).Charges {
		facts.Used[charge.Meter] = 0
	}
	params.SendNow = false
	return Decide(c, facts, reading, params)
}
