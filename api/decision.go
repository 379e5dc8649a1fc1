package api

import (
	"encoding/json"
	"slices"
	"time"
)

// Proposal is an agent's request for an action.
type Proposal struct {
	Action        string          `json:"action" maxLength:"200"`
	Args          json.RawMessage `json:"args,omitzero" doc:"The arguments, as the action's input schema describes them."`
	StateHash     string          `json:"state_hash,omitempty" pattern:"^[!-~]*$" maxLength:"200" doc:"Binds the proposal to the state that read-state returned."`
	Purpose       string          `json:"purpose,omitempty" maxLength:"200"`
	Case          string          `json:"case,omitempty" maxLength:"200"`
	CaseVersion   int64           `json:"case_version,omitzero" minimum:"1" doc:"The case version to bind the proposal to. The default is the version at the time of the decision."`
	Claims        []string        `json:"claims,omitempty" maxItems:"100" doc:"The ids of the case's claims that the proposal depends on."`
	RepeatOf      string          `json:"repeat_of,omitempty" pattern:"^[!-~]*$" maxLength:"200" doc:"The id of a finished intent that this proposal repeats on purpose."`
	SinceLastRead bool            `json:"since_last_read,omitzero" doc:"Without state_hash, binds the proposal to this grant's last read of the resource, unless the grant has changed the resource since."`
	Run           string          `json:"run,omitempty" pattern:"^[\\w.:-]*$" maxLength:"128" patternDescription:"a name of letters, digits and _.:-" doc:"The name of the conversation that the proposal belongs to. The name is recorded permanently and cannot be erased."`
	Turn          int64           `json:"turn,omitzero" minimum:"1" doc:"The default is the latest turn that this grant has opened in the run, if any."`
	Versions
	Traceparent string `json:"traceparent,omitempty" doc:"W3C trace context, as an alternative to the headers. An invalid value is ignored."`
	Tracestate  string `json:"tracestate,omitempty"`
}

// Verdict is the result of a decision.
type Verdict string

// The verdicts, from the least to the most restrictive. If several apply, the most restrictive wins.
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
	DoneAt    time.Time       `json:"done_at,omitzero" doc:"Set if the proposal joined an intent that was already done: when it finished. The result dates from that time."`
	Reasons   []Reason        `json:"reasons"`
	Next      []string        `json:"next" doc:"The steps that are safe to take now."`
	Retry     string          `json:"retry" enum:"never,later,after_change,safe" doc:"When proposing the same thing again makes sense."`
	Lasting   bool            `json:"lasting,omitzero" doc:"True for a refusal that will not go away by waiting."`
	Lineage   *Lineage        `json:"lineage,omitempty" doc:"Set if the proposal named a run."`
	Intent    *Intent         `json:"intent"`
	Result    json.RawMessage `json:"result,omitzero" doc:"The data of a read."`
	Content   *Content        `json:"content,omitempty" doc:"The MCP server's response to a read."`
}

// Reason is one cause of a decision or of an intent's state.
type Reason struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Code is the machine-readable kind of a reason. Later versions may add codes.
type Code string

// The reasons why a proposal is not admitted, or an intent does not pass the gate. Each trailing comment in this block
// and the next is copied into docs/reference/reasons.md.
const (
	UnknownAction      Code = "unknown_action"      // The action does not exist, or the grant does not cover it.
	NotOffered         Code = "not_offered"         // The run's turn did not offer the action, or an action in its `after` has not succeeded.
	RunEnded           Code = "run_ended"           // The run is stopped or closed.
	BatchUnfinished    Code = "batch_unfinished"    // The batch's `wait` ended before this proposal was decided.
	InvalidArguments   Code = "invalid_arguments"   // The arguments do not match the action's input schema, cannot be used to build its calls, or name something that the target does not have.
	OutsideGrant       Code = "outside_grant"       // The grant does not allow a resource, an argument, the purpose, the case or the workload.
	GrantExpired       Code = "grant_expired"       // The grant has expired.
	GrantRevoked       Code = "grant_revoked"       // The grant, or one that it was delegated from, is revoked.
	GrantUsedUp        Code = "grant_used_up"       // The grant, or one that it was delegated from, has no uses left.
	AmountOverCeiling  Code = "amount_over_ceiling" // The amount is above the grant's `max_amount`, is in another currency, or is not declared by the action.
	PreconditionFailed Code = "precondition_failed" // A condition that the contract requires does not hold.
	StateChanged       Code = "state_changed"       // A fact that the proposal or intent is bound to has changed.
	StateUnavailable   Code = "state_unavailable"   // The state could not be read.
	CaseStatus         Code = "case_status"         // The proposal names no case, a case that does not exist, or a case whose status the contract does not allow.
	CaseStale          Code = "case_stale"          // The case's version differs from the one that the proposal or intent is bound to.
	ClaimMissing       Code = "claim_missing"       // A cited claim is not in the case, or no cited claim has a kind that the contract requires.
	ClaimPremature     Code = "claim_premature"     // A cited claim is not yet in effect.
	ClaimExpired       Code = "claim_expired"       // A cited claim is no longer in effect.
	ClaimSuperseded    Code = "claim_superseded"    // A cited claim has been replaced.
	ClaimPurpose       Code = "claim_purpose"       // A cited claim may not be used for the proposal's purpose.
	VersionUndeclared  Code = "version_undeclared"  // The release does not list the proposal's model, prompt or adapter.
	PolicyUnavailable  Code = "policy_unavailable"  // A policy service did not answer.
	PolicyBlocked      Code = "policy_blocked"      // A rule blocks the proposal, or no rule matches it.
	PolicyPaused       Code = "policy_paused"       // A rule pauses the proposal.
	PolicyError        Code = "policy_error"        // A rule or a budget could not be evaluated, or a policy service's answer is not valid.
	ApprovalRequired   Code = "approval_required"   // The intent needs approval.
	ApprovalRejected   Code = "approval_rejected"   // A person rejected the intent or, in a run, has rejected an equivalent proposal twice.
	BudgetExhausted    Code = "budget_exhausted"    // The proposal would exceed a budget, or is in a currency that the budget does not list.
	ConsequenceOpen    Code = "consequence_open"    // An intent for the same consequence, with other arguments, is still open.
	AlreadyDone        Code = "already_done"        // Another intent has already had this consequence.
	DoneBefore         Code = "done_before"         // The same proposal was carried out earlier, and its result may be out of date. To send it again, use `repeat_of`.
	PriorUnknown       Code = "prior_unknown"       // The outcome of an earlier intent for the same consequence or resource is not known.
	ContractChanged    Code = "contract_changed"    // The contract, a system that it calls or a pinned tool has changed.
	Halted             Code = "halted"              // An operator has halted sending.
)

// The reasons why an intent is in its current state, or why a read returned no data or only part of it.
const (
	ApprovalExpired   Code = "approval_expired"   // The intent was not approved in time, or its approval expired before it was sent.
	Cancelled         Code = "cancelled"          // The intent was cancelled before it took effect.
	Fenced            Code = "fenced"             // The intent is waiting for another intent on the same resource.
	QueueExpired      Code = "queue_expired"      // The intent did not pass the gate within `queued_for`.
	CancelRequested   Code = "cancel_requested"   // The intent was cancelled after it passed the gate. Nothing more is sent, but it may still have taken effect.
	NotSent           Code = "not_sent"           // No part of the request was sent.
	TargetBusy        Code = "target_busy"        // The target did nothing and the request may be retried, or the connector is rate limited.
	TargetRefused     Code = "target_refused"     // The target refused the request and did nothing.
	TargetRejected    Code = "target_rejected"    // The readback shows that the target rejected the change.
	OutcomeUnknown    Code = "outcome_unknown"    // An attempt may have taken effect, or may still do so.
	NeverArrived      Code = "never_arrived"      // The change was not found at the target after the settle window (`settles_within`).
	AttemptsExhausted Code = "attempts_exhausted" // The intent has used all its attempts.
	EffectPending     Code = "effect_pending"     // A readback has found the request unfinished at the target.
	EvidenceRanOut    Code = "evidence_ran_out"   // No readback established the outcome in time, or the contract has no readback. A person must investigate.
	EvidenceDisagrees Code = "evidence_disagrees" // A readback or a late report contradicts the contract or the record. A person must investigate.
	Resolved          Code = "resolved"           // A person has stated the outcome.
	ResultUnavailable Code = "result_unavailable" // The change took effect, but `returns` could not be evaluated.
	ReadFailed        Code = "read_failed"        // The read failed, has not returned yet, or its result has been erased.
	OutputPartial     Code = "output_partial"     // The call was cut off, so its output is incomplete.
)

// StateQuery is the request to read the facts on which an action would be decided.
type StateQuery struct {
	Action string          `json:"action" maxLength:"200"`
	Args   json.RawMessage `json:"args,omitzero" doc:"Only the arguments that the resource and the state reads use are required."`
}

// Snapshot is the state of a resource as it was read.
type Snapshot struct {
	Resource  string          `json:"resource"`
	Resources []string        `json:"resources,omitempty" doc:"All the resources, if there is more than one."`
	State     json.RawMessage `json:"state"`
	StateHash string          `json:"state_hash"`
	Assumed   []string        `json:"assumed,omitempty" doc:"The state reads that failed. Their facts come from the contract's on_unavailable."`
}

// Status returns the HTTP status of a decision. It is 200 only if the effect is verified or reported, or if a read
// returned its data.
func (d Decision) Status() int {
	invalid := func(r Reason) bool { return r.Code == InvalidArguments || r.Code == UnknownAction }
	returnedData := len(d.Reasons) == 0 || d.Reasons[0].Code == OutputPartial
	switch {
	case slices.ContainsFunc(d.Reasons, invalid):
		return 422 // Unprocessable Content
	case d.Decision == Conflict || d.Decision == Paused:
		return 409 // Conflict
	case d.Decision != Admitted && d.Decision != NeedsApproval: // blocked, or a verdict that this version does not know
		return 403 // Forbidden
	case d.Intent != nil && d.Intent.State.Open():
		return 202 // Accepted
	case d.Intent != nil && d.Intent.State.Done(), d.Intent == nil && d.Decision == Admitted && returnedData:
		return 200
	}
	return 424 // Failed Dependency
}
