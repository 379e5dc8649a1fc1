package evidence

import (
	_ "embed" // for EnvelopeSchema
	"encoding/json"
	"time"

	"github.com/doorsill/doorsill/api"
)

// EnvelopeSchema is the JSON Schema of an [Envelope].
//
//go:embed envelope.schema.json
var EnvelopeSchema []byte

// Envelope is everything in the record about one intent, as one document. It is built only from events, and omits
// erased content. Later versions of Doorsill may add fields without changing Version.
type Envelope struct {
	Version   int       `json:"version" jsonschema:"The version of this format, which is 1."`
	Identity  Identity  `json:"identity"`
	State     Standing  `json:"state"`
	Context   Context   `json:"context"`
	Action    Action    `json:"action"`
	Authority Authority `json:"authority"`
	Evidence  Evidence  `json:"evidence"`
	Recovery  []Step    `json:"recovery" jsonschema:"The steps taken to establish or repair the outcome, oldest first."`
}

// Identity identifies the intent.
type Identity struct {
	ID          string    `json:"id" jsonschema:"The id of the intent, or of the candidate if no intent was created."`
	Source      string    `json:"source" jsonschema:"The Doorsill installation that recorded it."`
	Candidate   string    `json:"candidate,omitempty"`
	CreatedAt   time.Time `json:"created_at"`
	Key         string    `json:"key,omitempty" jsonschema:"The idempotency key of its attempts."`
	Salt        string    `json:"salt,omitempty" jsonschema:"The salt of the digest. Omitted if the digest covers a secret."`
	Digest      string    `json:"digest,omitempty" jsonschema:"A hash of everything that an approval applies to."`
	RepeatOf    string    `json:"repeat_of,omitempty"`
	Compensates string    `json:"compensates,omitempty"`
	Joins       string    `json:"joins,omitempty" jsonschema:"The intent of another requestor that this proposal duplicated."`
}

// Standing is the intent's decision and current state.
type Standing struct {
	Decision api.Verdict  `json:"decision,omitempty"`
	State    api.State    `json:"state,omitempty"`
	Since    time.Time    `json:"since"`
	Reasons  []api.Reason `json:"reasons,omitempty"`
	ErasedAt time.Time    `json:"erased_at,omitzero" jsonschema:"When its content was erased."`
}

// Context is the purpose of the proposal and the facts on which it was decided.
type Context struct {
	Purpose     string          `json:"purpose,omitempty"`
	Case        string          `json:"case,omitempty"`
	CaseVersion int64           `json:"case_version,omitzero"`
	Claims      []string        `json:"claims,omitempty"`
	Citations   []api.Citation  `json:"citations,omitempty" jsonschema:"The cited claims, as they were at the time of the decision."`
	Traceparent string          `json:"traceparent,omitempty"`
	StateHash   string          `json:"state_hash,omitempty"`
	Facts       json.RawMessage `json:"facts,omitzero"`
	Assumed     []string        `json:"assumed,omitempty" jsonschema:"The state reads that failed. Their facts come from the contract's on_unavailable."`
	Run         *api.Lineage    `json:"run,omitempty" jsonschema:"The run and turn of the proposal, and the candidate before it."`
	api.Versions
}

// Action is the action that was proposed, with its arguments.
type Action struct {
	Name       string          `json:"name,omitempty"`
	Effect     string          `json:"effect,omitempty"`
	Release    string          `json:"release,omitempty"`
	Contract   string          `json:"contract,omitempty"`
	Summary    string          `json:"summary,omitempty"`
	Args       json.RawMessage `json:"args,omitzero" jsonschema:"The normalised arguments, or their raw text if they were refused before they could be normalised."`
	ArgsDigest string          `json:"args_digest,omitempty"`
	Resources  []string        `json:"resources,omitempty"`
	Amount     *api.Money      `json:"amount,omitempty"`
}

// Authority says who requested the action, and which grant, rules and approvals authorised it.
type Authority struct {
	Requestor string            `json:"requestor"`
	Roles     []string          `json:"roles,omitempty" jsonschema:"The requestor's roles at the decision."`
	Agent     string            `json:"agent"`
	Workloads []string          `json:"workloads,omitempty" jsonschema:"The workloads that made the attempts."`
	Grant     string            `json:"grant"`
	Terms     json.RawMessage   `json:"terms,omitzero" jsonschema:"The grant as it was issued."`
	Rules     []string          `json:"rules,omitempty" jsonschema:"The policy rules that matched."`
	Advice    map[string]string `json:"advice,omitempty" jsonschema:"What each policy service said."`
	Quorums   []api.Quorum      `json:"quorums,omitempty"`
	Approvals []Opinion         `json:"approvals,omitempty"`
	ExpiresAt time.Time         `json:"expires_at,omitzero" jsonschema:"When the intent would have expired if it had not been sent."`
}

// Opinion is a person's approval or rejection of a digest, or the revocation of an approval.
type Opinion struct {
	Said    string     `json:"said" jsonschema:"approved, rejected or revoked."`
	By      string     `json:"by"`
	Roles   []string   `json:"roles,omitempty"`
	At      time.Time  `json:"at"`
	Digest  string     `json:"digest,omitempty"`
	Note    string     `json:"note,omitempty"`
	Advance string     `json:"advance,omitempty" jsonschema:"The approval in advance that this approval came from. If set, at is the time at which it was used."`
	Passkey *Signature `json:"passkey,omitempty" jsonschema:"The WebAuthn assertion that signed it."`
}

// Evidence is what was sent and what happened. What the executor reported is kept separate from what a readback
// observed.
type Evidence struct {
	Attempts   []Attempt       `json:"attempts,omitempty"`
	Observed   *Observation    `json:"observed,omitempty" jsonschema:"The last readback."`
	Partial    *Observation    `json:"partial,omitempty" jsonschema:"Unless the intent is verified, the last readback that found the effect unfinished or different from what was expected."`
	Reference  json.RawMessage `json:"reference,omitzero" jsonschema:"The value of the contract's returns, usually the target's own reference. For a read, its data."`
	Duplicates []Duplicate     `json:"duplicates,omitempty"`
	Positions  []int64         `json:"positions" jsonschema:"The positions of the intent's events in the log."`
}

// Attempt is one send of the intent's request.
type Attempt struct {
	Number    int             `json:"number"`
	Resume    bool            `json:"resume,omitzero"`
	GatedAt   time.Time       `json:"gated_at"`
	Deadline  time.Time       `json:"deadline"`
	Connector string          `json:"connector"`
	Workload  string          `json:"workload"`
	Release   string          `json:"release"`
	Request   json.RawMessage `json:"request,omitzero"`
	Claimed   *Claim          `json:"claimed,omitempty" jsonschema:"The executor's own report. It is not an independent observation."`
}

// Claim is the executor's own report of an attempt.
type Claim struct {
	At       time.Time       `json:"at"`
	Delivery string          `json:"delivery"`
	Outcome  string          `json:"outcome"`
	Late     bool            `json:"late,omitzero"`
	Detail   string          `json:"detail,omitempty"`
	Answer   json.RawMessage `json:"answer,omitzero"`
}

// Observation is what a readback saw in the system of record.
type Observation struct {
	At      time.Time       `json:"at"`
	Finding string          `json:"finding"`
	Detail  string          `json:"detail,omitempty"`
	Saw     json.RawMessage `json:"saw,omitzero"`
}

// Duplicate is a later proposal that joined the intent, and sent nothing.
type Duplicate struct {
	Candidate string    `json:"candidate"`
	Requestor string    `json:"requestor"`
	Agent     string    `json:"agent"`
	At        time.Time `json:"at"`
}

// Step is one recovery step, such as a readback, a resend or a person's resolution.
type Step struct {
	Step         string       `json:"step" jsonschema:"readback, resend, resume, timeout, late_report, cancellation, resolution, compensation or restore."`
	At           time.Time    `json:"at"`
	Position     int64        `json:"position"`
	State        api.State    `json:"state,omitempty" jsonschema:"The intent's state after this step."`
	Attempt      int          `json:"attempt,omitzero"`
	By           string       `json:"by,omitempty"`
	Outcome      string       `json:"outcome,omitempty"`
	Forced       bool         `json:"forced,omitzero"`
	Note         string       `json:"note,omitempty"`
	Observed     *Observation `json:"observed,omitempty"`
	Compensation string       `json:"compensation,omitempty" jsonschema:"The intent that undoes this one."`
}
