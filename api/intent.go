package api

import (
	"encoding/json"
	"time"
)

// State says what is known of an intent, and no more.
type State string

// The states. The first six are open.
const (
	AwaitingApproval State = "awaiting_approval" // nothing sent
	Queued           State = "queued"            // admitted; nothing has taken effect
	Sending          State = "sending"           // an attempt has passed the gate
	Verifying        State = "verifying"         // the target has it; the postcondition has not been seen
	Unknown          State = "unknown"           // it may have happened, or may yet
	Escalated        State = "escalated"         // evidence ran out or disagrees; a person must look
	Verified         State = "verified"          // readback saw the postcondition
	Reported         State = "reported"          // the target or a person said so; no readback confirmed it
	Failed           State = "failed"            // it did not happen and no longer can
	Stopped          State = "stopped"           // it never passed the gate
)

// States lists every state.
func States() []State {
	return []State{AwaitingApproval, Queued, Sending, Verifying, Unknown, Escalated, Verified, Reported, Failed, Stopped}
}

// Done reports whether the effect happened.
func (s State) Done() bool { return s == Verified || s == Reported }

// Void reports whether the effect did not happen and no longer can.
func (s State) Void() bool { return s == Failed || s == Stopped }

// Open reports whether the intent has yet to close.
func (s State) Open() bool { return !s.Done() && !s.Void() }

// Intent is one consequence that the boundary has taken on. An agent that
// acts for another requestor is shown only ID and State.
type Intent struct {
	ID          string          `json:"id"`
	State       State           `json:"state" enum:"awaiting_approval,queued,sending,verifying,unknown,escalated,verified,reported,failed,stopped"`
	Action      string          `json:"action,omitempty"`
	Resource    string          `json:"resource,omitempty"`
	Resources   []string        `json:"resources,omitempty" doc:"Every resource, when there are several."`
	Summary     string          `json:"summary,omitempty"`
	Digest      string          `json:"digest,omitempty" doc:"Covers all that an approval binds."`
	Reasons     []Reason        `json:"reasons,omitzero"`
	Attempts    []Attempt       `json:"attempts,omitzero"`
	Result      json.RawMessage `json:"result,omitzero"`
	Content     *Content        `json:"content,omitempty" doc:"What an MCP server answered to the send that it accepted."`
	CreatedAt   time.Time       `json:"created_at,omitzero"`
	ExpiresAt   time.Time       `json:"expires_at,omitzero" doc:"When an intent that waits for approval or in the queue is given up."`
	RepeatOf    string          `json:"repeat_of,omitempty"`
	Compensates string          `json:"compensates,omitempty" doc:"The intent that this one undoes."`
	Erased      bool            `json:"erased,omitzero" doc:"Its content has been erased."`
	Review      *Review         `json:"review,omitempty" doc:"At the operator door only."`
}

// Attempt is one send of an intent.
type Attempt struct {
	Number   int       `json:"number"`
	Resume   bool      `json:"resume,omitzero" doc:"It carried the contract's resume call."`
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
	Ancestors   []Holder   `json:"ancestors,omitempty" doc:"The grants that it narrows, from its parent to the root."`
	Purpose     string     `json:"purpose,omitempty"`
	Case        string     `json:"case,omitempty"`
	CaseVersion int64      `json:"case_version,omitzero"`
	Claims      []Citation `json:"claims,omitempty" doc:"As they stood at the decision."`
	Run         string     `json:"run,omitempty"`
	Versions
	Effect    string          `json:"effect" enum:"reversible,irreversible"`
	Amount    *Money          `json:"amount,omitempty"`
	Args      json.RawMessage `json:"args"`
	Facts     json.RawMessage `json:"facts"`
	Assumed   []string        `json:"assumed,omitempty" doc:"Reads that failed, whose facts are the contract's on_unavailable ones."`
	StateHash string          `json:"state_hash"`
	Connector string          `json:"connector"`
	Request   json.RawMessage `json:"request" doc:"What is sent, less the connector's own headers and credentials."`
	Notes     json.RawMessage `json:"notes,omitzero" doc:"The contract's review fields."`
	Remarks   []string        `json:"remarks,omitempty" doc:"Why policy services ask for approval."`
	Quorums   []Quorum        `json:"quorums,omitempty"`
	Approvals []Approval      `json:"approvals,omitempty"`
}

// Quorum is the approval that one rule asks for.
type Quorum struct {
	Rule    string   `json:"rule"`
	Role    string   `json:"role,omitempty"`
	Count   int      `json:"count"`
	Expires Duration `json:"expires"`
	Self    bool     `json:"self,omitzero" doc:"The requestor may approve."`
	Passkey bool     `json:"passkey,omitzero" doc:"Only approvals that a passkey has signed count."`
}

// Approval is one person's yes to one digest.
type Approval struct {
	By      string    `json:"by"`
	Roles   []string  `json:"roles,omitempty" doc:"Those that they had then."`
	At      time.Time `json:"at"`
	Digest  string    `json:"digest"`
	Note    string    `json:"note,omitempty"`
	Advance string    `json:"advance,omitempty" doc:"The approval in advance that it came from."`
	Until   time.Time `json:"until,omitzero" doc:"When that ends."`
	Passkey string    `json:"passkey,omitempty" doc:"The fingerprint of the passkey that signed it."`
}

// NewAdvance approves exact arguments before they are proposed.
type NewAdvance struct {
	Action    string          `json:"action" maxLength:"200"`
	Args      json.RawMessage `json:"args,omitzero"`
	Requestor string          `json:"requestor" example:"person:clerk"`
	StateHash string          `json:"state_hash,omitempty" pattern:"^[!-~]*$" maxLength:"200" doc:"It counts only against this state."`
	Expires   Duration        `json:"expires" example:"1h" doc:"At most as long as policy lets an approval last."`
	Note      string          `json:"note,omitempty" maxLength:"4000"`
}

// Advance is an approval given in advance. The first intent that it fits and that needs it uses it up.
type Advance struct {
	ID          string          `json:"id"`
	Action      string          `json:"action"`
	Args        json.RawMessage `json:"args,omitzero" doc:"In their canonical form, unless they have been erased."`
	Requestor   string          `json:"requestor"`
	StateHash   string          `json:"state_hash,omitempty"`
	Note        string          `json:"note,omitempty"`
	By          string          `json:"by"`
	Roles       []string        `json:"roles,omitempty"`
	At          time.Time       `json:"at"`
	ExpiresAt   time.Time       `json:"expires_at"`
	UsedBy      string          `json:"used_by,omitempty" doc:"The intent."`
	WithdrawnAt time.Time       `json:"withdrawn_at,omitzero"`
}

// AdvancePage is one page of approvals in advance, newest first.
type AdvancePage struct {
	Approvals []Advance `json:"approvals"`
	Next      string    `json:"next,omitempty" doc:"Pass it as after= for the next page."`
}

// IntentPage is one page of intents, newest first.
type IntentPage struct {
	Intents []Intent `json:"intents"`
	Next    string   `json:"next,omitempty" doc:"Pass it as after= for the next page."`
}

// Timeline is the story of one intent, oldest first.
type Timeline struct {
	Events []Event `json:"events"`
	Next   string  `json:"next,omitempty" doc:"Pass it as after= for the next page."`
}

// Event is one entry of a timeline.
type Event struct {
	ID      string          `json:"id"`
	Type    string          `json:"type"`
	Time    time.Time       `json:"time"`
	Data    json.RawMessage `json:"data"`
	Content json.RawMessage `json:"content,omitzero"`
}

// Opinion approves or rejects the intent with this digest.
type Opinion struct {
	Digest  string     `json:"digest" maxLength:"200"`
	Note    string     `json:"note,omitempty" maxLength:"4000"`
	Passkey *Assertion `json:"passkey,omitempty" doc:"Signs an approval. A rejection needs none."`
}

// The outcomes of a [Resolution].
const (
	Applied    = "applied"
	NotApplied = "not_applied"
)

// Resolution is a person's word on an unknown or escalated intent.
type Resolution struct {
	Outcome string `json:"outcome" enum:"applied,not_applied"`
	Note    string `json:"note" minLength:"1" maxLength:"4000" doc:"How the outcome was established."`
	Force   bool   `json:"force,omitzero" doc:"Close it and lift its fence although an attempt may still arrive."`
}
