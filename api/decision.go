package api

import (
	"encoding/json"
	"net/http"
	"slices"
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

// Code names a kind of reason.
type Code string

// Why a proposal, or an intent at its gate, was held back.
const (
	UnknownAction      Code = "unknown_action"
	NotOffered         Code = "not_offered"
	RunEnded           Code = "run_ended"
	BatchUnfinished    Code = "batch_unfinished"
	InvalidArguments   Code = "invalid_arguments"
	OutsideGrant       Code = "outside_grant"
	GrantExpired       Code = "grant_expired"
	GrantRevoked       Code = "grant_revoked"
	GrantUsedUp        Code = "grant_used_up"
	AmountOverCeiling  Code = "amount_over_ceiling"
	PreconditionFailed Code = "precondition_failed"
	StateChanged       Code = "state_changed"
	StateUnavailable   Code = "state_unavailable"
	CaseStatus         Code = "case_status"
	CaseStale          Code = "case_stale"
	ClaimMissing       Code = "claim_missing"
	ClaimPremature     Code = "claim_premature"
	ClaimExpired       Code = "claim_expired"
	ClaimSuperseded    Code = "claim_superseded"
	ClaimPurpose       Code = "claim_purpose"
	VersionUndeclared  Code = "version_undeclared"
	PolicyUnavailable  Code = "policy_unavailable"
	PolicyBlocked      Code = "policy_blocked"
	PolicyPaused       Code = "policy_paused"
	PolicyError        Code = "policy_error"
	ApprovalRequired   Code = "approval_required"
	ApprovalRejected   Code = "approval_rejected"
	ApprovalExpired    Code = "approval_expired"
	BudgetExhausted    Code = "budget_exhausted"
	ConsequenceOpen    Code = "consequence_open"
	AlreadyDone        Code = "already_done"
	PriorUnknown       Code = "prior_unknown"
	ContractChanged    Code = "contract_changed"
	Halted             Code = "halted"
	Cancelled          Code = "cancelled"
)

// Why an intent is in its state, or a read gave no data.
const (
	Fenced            Code = "fenced"
	QueueExpired      Code = "queue_expired"
	CancelRequested   Code = "cancel_requested"
	NotSent           Code = "not_sent"
	TargetBusy        Code = "target_busy"
	TargetRefused     Code = "target_refused"
	TargetRejected    Code = "target_rejected"
	OutcomeUnknown    Code = "outcome_unknown"
	NeverArrived      Code = "never_arrived"
	AttemptsExhausted Code = "attempts_exhausted"
	EffectPending     Code = "effect_pending"
	EvidenceRanOut    Code = "evidence_ran_out"
	EvidenceDisagrees Code = "evidence_disagrees"
	Resolved          Code = "resolved"
	ResultUnavailable Code = "result_unavailable"
	ReadFailed        Code = "read_failed"
	OutputPartial     Code = "output_partial"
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
		return http.StatusUnprocessableEntity
	case d.Decision == Blocked:
		return http.StatusForbidden
	case d.Decision == Conflict || d.Decision == Paused:
		return http.StatusConflict
	case d.Intent != nil && d.Intent.State.Open():
		return http.StatusAccepted
	case d.Intent != nil && d.Intent.State.Done(), d.Intent == nil && (len(d.Reasons) == 0 || d.Reasons[0].Code == OutputPartial):
		return http.StatusOK
	}
	return http.StatusFailedDependency
}
