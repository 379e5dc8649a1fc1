package api

import (
	"encoding/json"
	"slices"
	"time"
)

// Proposal is what an agent asks for.
type Proposal struct {
	Action        string          `json:"action" maxLength:"200"`
	Args          json.RawMessage `json:"args,omitzero" doc:"The arguments, as the action's input schema describes them."`
	StateHash     string          `json:"state_hash,omitempty" pattern:"^[!-~]*$" maxLength:"200" doc:"Binds the proposal to the state that read-state returned."`
	Purpose       string          `json:"purpose,omitempty" maxLength:"200"`
	Case          string          `json:"case,omitempty" maxLength:"200"`
	CaseVersion   int64           `json:"case_version,omitzero" minimum:"1" doc:"The default is the version that the decision finds."`
	Claims        []string        `json:"claims,omitempty" maxItems:"100" doc:"The ids of the claims of its case that it rests on."`
	RepeatOf      string          `json:"repeat_of,omitempty" pattern:"^[!-~]*$" maxLength:"200" doc:"A finished intent that this proposal repeats on purpose."`
	SinceLastRead bool            `json:"since_last_read,omitzero" doc:"Without state_hash, binds the proposal to this grant's last read of its resource, unless the grant has changed that since."`
	Run           string          `json:"run,omitempty" pattern:"^[\\w.:-]*$" maxLength:"128" patternDescription:"a name of letters, digits and _.:-" doc:"The conversation that it belongs to. The name stays on record for good."`
	Turn          int64           `json:"turn,omitzero" minimum:"1" doc:"The default is the latest that this grant has opened in the run, if any."`
	Versions
	Traceparent string `json:"traceparent,omitempty" doc:"W3C trace context, in place of the headers. One that cannot be read is ignored."`
	Tracestate  string `json:"tracestate,omitempty"`
}

// Verdict is what a decision comes to.
type Verdict string

// The verdicts, from the weakest to the strongest.
const (
	Admitted      Verdict = "admitted"
	NeedsApproval Verdict = "needs_approval"
	Conflict      Verdict = "conflict"
	Paused        Verdict = "paused"
	Blocked       Verdict = "blocked"
)

// Decision is the answer to a proposal.
type Decision struct {
	Candidate string          `json:"candidate" doc:"The id under which the proposal is recorded."`
	Decision  Verdict         `json:"decision" enum:"admitted,needs_approval,conflict,paused,blocked"`
	Duplicate bool            `json:"duplicate" doc:"The proposal joined an earlier intent, and caused nothing to be sent."`
	DoneAt    time.Time       `json:"done_at,omitzero" doc:"When the intent that it joined was done, if it was already. Its result is from that time."`
	Reasons   []Reason        `json:"reasons"`
	Next      []string        `json:"next" doc:"The steps that are safe to take now."`
	Retry     string          `json:"retry" enum:"never,later,after_change,safe" doc:"When proposing the same thing again makes sense."`
	Lasting   bool            `json:"lasting,omitzero" doc:"It is a refusal that waiting will not lift."`
	Lineage   *Lineage        `json:"lineage,omitempty" doc:"If the proposal named a run."`
	Intent    *Intent         `json:"intent"`
	Result    json.RawMessage `json:"result,omitzero" doc:"The data of a read."`
	Content   *Content        `json:"content,omitempty" doc:"What an MCP server answered to a read."`
}

// Reason is one cause of a decision or of an intent's state.
type Reason struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Code names a kind of reason. The set may grow.
type Code string

// Why a proposal, or an intent at its gate, was held back.
const (
	UnknownAction      Code = "unknown_action"      // There is no such action, or the grant does not cover it.
	NotOffered         Code = "not_offered"         // The run's turn did not offer it, or an action in its `after` has not succeeded.
	RunEnded           Code = "run_ended"           // The run is stopped or closed.
	BatchUnfinished    Code = "batch_unfinished"    // The batch's wait ran out before this proposal was decided.
	InvalidArguments   Code = "invalid_arguments"   // The arguments do not fit the action's input, cannot be made into its calls, or name something that the target does not have.
	OutsideGrant       Code = "outside_grant"       // A resource, an argument, the purpose, the case or the workload is not the grant's.
	GrantExpired       Code = "grant_expired"       // The grant has run out of time.
	GrantRevoked       Code = "grant_revoked"       // The grant, or one that it descends from, is revoked.
	GrantUsedUp        Code = "grant_used_up"       // The grant, or one that it descends from, has no use left.
	AmountOverCeiling  Code = "amount_over_ceiling" // The amount is above the grant's `max_amount`, in another currency, or not declared by the action.
	PreconditionFailed Code = "precondition_failed" // Something that the contract requires does not hold.
	StateChanged       Code = "state_changed"       // A fact that it is bound to has changed.
	StateUnavailable   Code = "state_unavailable"   // The state could not be read.
	CaseStatus         Code = "case_status"         // It names no case, one that is not on record, or one whose status the contract does not allow.
	CaseStale          Code = "case_stale"          // The case is at another version than the one that it is bound to.
	ClaimMissing       Code = "claim_missing"       // A cited claim is not in the case, or none has a kind that the contract requires.
	ClaimPremature     Code = "claim_premature"     // A cited claim is not yet in effect.
	ClaimExpired       Code = "claim_expired"       // A cited claim is no longer in effect.
	ClaimSuperseded    Code = "claim_superseded"    // A cited claim has been replaced.
	ClaimPurpose       Code = "claim_purpose"       // A cited claim is not for the proposal's purpose.
	VersionUndeclared  Code = "version_undeclared"  // The release does not list its model, prompt or adapter.
	PolicyUnavailable  Code = "policy_unavailable"  // A policy service did not answer.
	PolicyBlocked      Code = "policy_blocked"      // A rule blocks it, or none matches.
	PolicyPaused       Code = "policy_paused"       // A rule pauses it.
	PolicyError        Code = "policy_error"        // A rule or a budget could not be evaluated, or a policy service's answer is not valid.
	ApprovalRequired   Code = "approval_required"   // It waits for people.
	ApprovalRejected   Code = "approval_rejected"   // A person has rejected it, or in a run its equivalent twice.
	BudgetExhausted    Code = "budget_exhausted"    // It would overdraw a budget, or is in a currency that the budget does not name.
	ConsequenceOpen    Code = "consequence_open"    // An intent for the same consequence, with other arguments, is under way.
	AlreadyDone        Code = "already_done"        // Another intent has had this consequence.
	DoneBefore         Code = "done_before"         // An equal proposal was carried out, and its result may no longer hold. It is sent again only with `repeat_of`.
	PriorUnknown       Code = "prior_unknown"       // An intent for the same consequence or resource is in doubt.
	ContractChanged    Code = "contract_changed"    // The contract, a system that it calls or a pinned tool has changed.
	Halted             Code = "halted"              // An operator has halted sending.
)

// Why an intent is in its state, or a read gave no data.
const (
	ApprovalExpired   Code = "approval_expired"   // It was not approved in time, or its approval ran out before the send.
	Cancelled         Code = "cancelled"          // It was cancelled before it took effect.
	Fenced            Code = "fenced"             // It waits behind another intent on the same resource.
	QueueExpired      Code = "queue_expired"      // It did not pass the gate within `queued_for`.
	CancelRequested   Code = "cancel_requested"   // A cancel came after the gate. Nothing more is sent, and the outcome is still open.
	NotSent           Code = "not_sent"           // No byte of the attempt left.
	TargetBusy        Code = "target_busy"        // The target did nothing and may be asked again, or its connector is rate limited.
	TargetRefused     Code = "target_refused"     // The target did nothing, and will not.
	TargetRejected    Code = "target_rejected"    // The readback shows that the target turned it down.
	OutcomeUnknown    Code = "outcome_unknown"    // An attempt may have taken effect, or may yet.
	NeverArrived      Code = "never_arrived"      // An attempt had not arrived when it no longer could.
	AttemptsExhausted Code = "attempts_exhausted" // All its attempts are spent.
	EffectPending     Code = "effect_pending"     // The target has it, and has not finished.
	EvidenceRanOut    Code = "evidence_ran_out"   // No readback settled it in time, or it has none. A person must look.
	EvidenceDisagrees Code = "evidence_disagrees" // A readback or a late report contradicts the contract or the record. A person must look.
	Resolved          Code = "resolved"           // A person has said what came of it.
	ResultUnavailable Code = "result_unavailable" // The effect is done, but `returns` could not be evaluated.
	ReadFailed        Code = "read_failed"        // The read failed, has not returned, or has been erased.
	OutputPartial     Code = "output_partial"     // The output is only what had come when the call was cut off.
)

// StateQuery asks for the facts that an action would be decided on.
type StateQuery struct {
	Action string          `json:"action" maxLength:"200"`
	Args   json.RawMessage `json:"args,omitzero" doc:"Only the arguments that name the resource and its reads are needed."`
}

// Snapshot is the state of a resource as it was read.
type Snapshot struct {
	Resource  string          `json:"resource"`
	Resources []string        `json:"resources,omitempty" doc:"Every resource, when there are several."`
	State     json.RawMessage `json:"state"`
	StateHash string          `json:"state_hash"`
	Assumed   []string        `json:"assumed,omitempty" doc:"Reads that failed, whose facts are the contract's on_unavailable ones."`
}

// Status is the HTTP status of a decision. It never flatters: 200 means that
// the effect is verified or reported, or that a read gave its data.
func (d Decision) Status() int {
	invalid := func(r Reason) bool { return r.Code == InvalidArguments || r.Code == UnknownAction }
	switch {
	case slices.ContainsFunc(d.Reasons, invalid):
		return 422 // Unprocessable Content
	case d.Decision == Conflict || d.Decision == Paused:
		return 409 // Conflict
	case d.Decision != Admitted && d.Decision != NeedsApproval: // blocked, or a verdict that this version does not know
		return 403 // Forbidden
	case d.Intent != nil && d.Intent.State.Open():
		return 202 // Accepted
	case d.Intent != nil && d.Intent.State.Done(), d.Intent == nil && d.Decision == Admitted && (len(d.Reasons) == 0 || d.Reasons[0].Code == OutputPartial):
		return 200
	}
	return 424 // Failed Dependency
}
