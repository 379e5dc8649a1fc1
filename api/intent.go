package api

import (
	"encoding/json"
	"time"
)

// State says what is known about an intent's outcome.
type State string

// The states of an intent. The first six are open, which means that the outcome is not final.
const (
	AwaitingApproval State = "awaiting_approval" // waiting for approval; nothing has taken effect
	Queued           State = "queued"            // waiting for the gate; nothing has taken effect
	Sending          State = "sending"           // an attempt has passed the gate
	Verifying        State = "verifying"         // the target has the request, and no readback has seen the effect yet
	Unknown          State = "unknown"           // the change may have happened, or may still happen
	Escalated        State = "escalated"         // the evidence is missing or contradictory, so a person must investigate
	Verified         State = "verified"          // a readback saw the effect
	Reported         State = "reported"          // the target or a person said that it happened; no readback confirmed it
	Failed           State = "failed"            // the change did not happen and no longer can
	Stopped          State = "stopped"           // the intent never passed the gate
)

// States lists every state.
func States() []State {
	return []State{AwaitingApproval, Queued, Sending, Verifying, Unknown, Escalated, Verified, Reported, Failed, Stopped}
}

// Done reports whether the effect happened.
func (s State) Done() bool { return s == Verified || s == Reported }

// Void reports whether the effect did not happen and no longer can.
func (s State) Void() bool { return s == Failed || s == Stopped }

// Open reports whether the intent has no final outcome yet.
func (s State) Open() bool { return !s.Done() && !s.Void() }

// Intent is a change that Doorsill has accepted and tracks. An agent that acts for a different requestor sees only ID
// and State.
type Intent struct {
	ID          string          `json:"id"`
	State       State           `json:"state" enum:"awaiting_approval,queued,sending,verifying,unknown,escalated,verified,reported,failed,stopped"`
	Action      string          `json:"action,omitempty"`
	Resource    string          `json:"resource,omitempty"`
	Resources   []string        `json:"resources,omitempty" doc:"All the resources, if there is more than one."`
	Summary     string          `json:"summary,omitempty"`
	Digest      string          `json:"digest,omitempty" doc:"A hash of everything that an approval applies to."`
	Revision    string          `json:"revision,omitempty" doc:"Only at the operator door. A request that includes this revision is refused if the intent has changed since."`
	Reasons     []Reason        `json:"reasons,omitzero"`
	Attempts    []Attempt       `json:"attempts,omitzero"`
	Result      json.RawMessage `json:"result,omitzero"`
	Content     *Content        `json:"content,omitempty" doc:"The MCP server's response to the attempt that it accepted."`
	CreatedAt   time.Time       `json:"created_at,omitzero"`
	ExpiresAt   time.Time       `json:"expires_at,omitzero" doc:"When the intent expires if it is still awaiting approval or queued."`
	RepeatOf    string          `json:"repeat_of,omitempty"`
	Compensates string          `json:"compensates,omitempty" doc:"The intent that this one undoes."`
	Erased      bool            `json:"erased,omitzero" doc:"True if the intent's content has been erased."`
	Review      *Review         `json:"review,omitempty" doc:"Only at the operator door."`
}

// Attempt is one send of an intent.
type Attempt struct {
	Number   int       `json:"number"`
	Resume   bool      `json:"resume,omitzero" doc:"True if the attempt sent the contract's resume call."`
	GatedAt  time.Time `json:"gated_at"`
	Deadline time.Time `json:"deadline"`
	Delivery string    `json:"delivery,omitempty" enum:"not_sent,unanswered,answered"`
	Outcome  string    `json:"outcome,omitempty" enum:"ok,busy,refused,not_sent,in_doubt"`
	Detail   string    `json:"detail,omitempty"`
}

// Review is what a person needs in order to judge an intent.
type Review struct {
	Requestor   string     `json:"requestor"`
	Agent       string     `json:"agent"`
	Grant       string     `json:"grant"`
	Ancestors   []Holder   `json:"ancestors,omitempty" doc:"The grants that this grant was delegated from, from its parent to the root."`
	Purpose     string     `json:"purpose,omitempty"`
	Case        string     `json:"case,omitempty"`
	CaseVersion int64      `json:"case_version,omitzero"`
	Claims      []Citation `json:"claims,omitempty" doc:"The cited claims, as they were at the time of the decision."`
	Run         string     `json:"run,omitempty"`
	Versions
	Effect    string          `json:"effect" enum:"reversible,irreversible"`
	Amount    *Money          `json:"amount,omitempty"`
	Args      json.RawMessage `json:"args"`
	Facts     json.RawMessage `json:"facts"`
	Assumed   []string        `json:"assumed,omitempty" doc:"The state reads that failed. Their facts come from the contract's on_unavailable."`
	StateHash string          `json:"state_hash"`
	Connector string          `json:"connector"`
	Request   json.RawMessage `json:"request" doc:"The request to the target, without the connector's own headers and credentials."`
	Notes     json.RawMessage `json:"notes,omitzero" doc:"The contract's review fields."`
	Remarks   []string        `json:"remarks,omitempty" doc:"The reasons that policy services gave for requiring approval."`
	Quorums   []Quorum        `json:"quorums,omitempty"`
	Approvals []Approval      `json:"approvals,omitempty"`
}

// IntentPage is one page of intents, newest first.
type IntentPage struct {
	Intents []Intent `json:"intents"`
	Next    string   `json:"next,omitempty" doc:"Pass this as after= to get the next page."`
}

// Timeline is one page of an intent's events, oldest first.
type Timeline struct {
	Events []Event `json:"events"`
	Next   string  `json:"next,omitempty" doc:"Pass this as after= to get the next page."`
}

// Event is one entry of a timeline.
type Event struct {
	ID      string          `json:"id"`
	Type    string          `json:"type"`
	Time    time.Time       `json:"time"`
	Data    json.RawMessage `json:"data"`
	Content json.RawMessage `json:"content,omitzero"`
}

// The outcomes of a [Resolution].
const (
	Applied    = "applied"
	NotApplied = "not_applied"
)

// Resolution is a person's statement of whether an unknown or escalated intent took effect.
type Resolution struct {
	Outcome  string `json:"outcome" enum:"applied,not_applied"`
	Note     string `json:"note" minLength:"1" maxLength:"4000" doc:"How the outcome was established."`
	Force    bool   `json:"force,omitzero" doc:"Close the intent and release its fence, even though an attempt may still reach the target."`
	Revision string `json:"revision,omitempty" maxLength:"200" doc:"The revision of the intent that you reviewed. It is required once you could have missed a change, such as a second attempt."`
}
