package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// MaxHistory is the most earlier intents that the history variable holds.
const MaxHistory = 100

// FactQuery tells the store which [Facts] to load. A zero field asks for nothing.
type FactQuery struct {
	// Intent is the id of the intent that the facts are for, if it exists yet. It is left out of its own facts.
	Intent      string
	Grant       string
	People      []string
	Consequence string
	// FormerConsequence is the consequence under the requestor's former id, if there is one.
	FormerConsequence string
	Fences            []string
	RepeatOf          string
	Undoes            string
	StateHash         string
	// LastRead lists the resources for which to load the grant's last read.
	LastRead []string
	Charges  []policy.Charge
	History  bool
	Halts    bool
	Case     string
	// Claims asks for all the claims of the case.
	Claims bool
	// PreApprovalKey asks for the pre-approvals with this key.
	PreApprovalKey string
	Run            *RunQuery
	Sequence       *Sequence
}

// AllCharges returns the charges whose meters belong in [Facts.MeterUsage]: those of the query, and one use of each of these
// grants whose uses are limited.
func (q FactQuery) AllCharges(grants []*Grant) []policy.Charge {
	all := slices.Clip(q.Charges)
	for _, grant := range grants {
		if grant.Uses != nil {
			all = append(all, grant.UseCharge())
		}
	}
	return all
}

// Facts is the stored data that a rule depends on, as of one moment. The store loads it for a [FactQuery]. Without a
// database, [DryRunFacts] makes it, or replay rebuilds it from the record.
type Facts struct {
	Now time.Time
	// Key is the installation's data key. It is nil without a database.
	Key datakey.Key
	// Grants holds the grant followed by its ancestors.
	Grants []*Grant
	// Roles has an entry for each requested person who is enrolled.
	Roles map[string][]string
	// Earlier is the open intent with the same consequence or, if there is none, the latest that is done.
	Earlier *Earlier
	// Failed is the latest failed intent with the same consequence. Losses lists the times that the database was found
	// to have lost history, oldest first. Both are loaded only in the write transaction of a decision.
	Failed *Intent
	Losses []Loss
	// JoinCheck is the one fact that the store does not load. The caller sets it, for the intent that
	// [Candidate.NeedsJoinCheck] returns.
	JoinCheck JoinCheck
	// Repeated is the intent that the proposal names in repeat_of. Successor is an open or done intent that already
	// repeats it.
	Repeated, Successor *Intent
	// Original is the state of the intent that is being undone.
	Original api.State
	// Compensation is an open or done intent that already undoes it.
	Compensation *Intent
	// Rivals lists, for each fence, the first few intents that hold it and the first few that are queued for it. The
	// intent's predecessors in its [Sequence] follow.
	Rivals []Rival
	// OvertakenBy is the id of an intent in the same [Sequence] that was proposed later but has already been sent. It is
	// set only if the order matters.
	OvertakenBy string
	// FenceVersions counts how often each fence has been taken or released.
	FenceVersions map[string]int64
	// MeterUsage is the usage of each requested meter within its window, including what open intents have reserved.
	MeterUsage map[string]int64
	// History holds the latest intents on the same fences, newest first.
	History []*Intent
	Halts   []api.Halt
	// RecordedState is the state that read-state returned with the requested state hash, if that is recorded.
	RecordedState *RecordedState
	LastRead      *LastRead
	Case          *api.Case
	Claims        []*api.CaseClaim
	// PreApprovals lists those that can still be used, oldest first. Roles includes the people who gave them.
	PreApprovals []*PreApproval
	Run          RunFacts
}

// Earlier is an earlier intent with the same consequence.
type Earlier struct {
	*Intent
	FollowUps
	// ProposedFirst has the same meaning as [Rival.ProposedFirst].
	ProposedFirst bool
}

// FollowUps describes the intents that came after a reversible intent, except those that closed without effect.
type FollowUps struct {
	// Undo is the state of the intent's compensation, if it has one.
	Undo api.State
	// Later holds the states of the next intents on the same resources.
	Later []api.State
}

// supersedes reports whether a follow-up may have changed the effect on purpose.
func (s FollowUps) supersedes() bool {
	return WasSent(s.Undo) || slices.ContainsFunc(s.Later, WasSent)
}

// WasSent reports whether an intent in this state has had an effect, or may have. The state must be open or done.
func WasSent(state api.State) bool {
	return state != "" && state != api.AwaitingApproval && state != api.Queued
}

// Rival is another intent that holds or is queued for the same fence, or that comes earlier in the same [Sequence].
type Rival struct {
	ID         string
	State      api.State
	HoldsFence bool
	// Since is when the rival entered its state.
	Since time.Time
	// Predecessor is true if it is a rival because it comes earlier in the sequence.
	Predecessor bool
	// ProposedFirst is true if the rival holds the fence and was proposed before the intent that the facts are for.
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

// DryRun is [Decide] with every budget and grant use count at zero. It never passes the gate.
func DryRun(c *Candidate, facts Facts, reading *Reading, params DecideParams) *Ruling {
	facts.MeterUsage = map[string]int64{c.grant.ID: 0}
	for _, charge := range c.FactQuery(reading).Charges {
		facts.MeterUsage[charge.Meter] = 0
	}
	params.SendNow = false
	return Decide(c, facts, reading, params)
}
