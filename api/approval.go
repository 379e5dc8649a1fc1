package api

import (
	"encoding/json"
	"time"
)

// Quorum is the number and kind of approvals that one policy rule requires.
type Quorum struct {
	Rule    string   `json:"rule"`
	Role    string   `json:"role,omitempty"`
	Count   int      `json:"count"`
	Expires Duration `json:"expires"`
	Self    bool     `json:"self,omitzero" doc:"The requestor may approve."`
	Passkey bool     `json:"passkey,omitzero" doc:"Only approvals that a passkey has signed count."`
}

// Approval records that one person approved an intent with a given digest.
type Approval struct {
	By      string    `json:"by"`
	Roles   []string  `json:"roles,omitempty" doc:"The approver's roles at the time of the approval."`
	At      time.Time `json:"at"`
	Digest  string    `json:"digest"`
	Note    string    `json:"note,omitempty"`
	Advance string    `json:"advance,omitempty" doc:"The id of the approval in advance that this approval came from."`
	Until   time.Time `json:"until,omitzero" doc:"When that approval in advance expires."`
	Passkey string    `json:"passkey,omitempty" doc:"The fingerprint of the passkey that signed it."`
}

// Opinion is the request to approve or reject an intent. It applies only while the intent has the given digest.
type Opinion struct {
	Digest   string     `json:"digest" maxLength:"200"`
	Note     string     `json:"note,omitempty" maxLength:"4000"`
	Passkey  *Assertion `json:"passkey,omitempty" doc:"The passkey signature of an approval. A rejection does not need one."`
	Revision string     `json:"revision,omitempty" maxLength:"200" doc:"The revision of the intent that you reviewed. Unlike the digest, it also covers the attempts and the reasons why approval is required."`
}

// NewAdvance is the request to approve an action with exact arguments before it is proposed.
type NewAdvance struct {
	Action    string          `json:"action" maxLength:"200"`
	Args      json.RawMessage `json:"args,omitzero"`
	Requestor string          `json:"requestor" example:"person:clerk"`
	StateHash string          `json:"state_hash,omitempty" pattern:"^[!-~]*$" maxLength:"200" doc:"If set, the approval counts only while the state has this hash."`
	Expires   Duration        `json:"expires" example:"1h" doc:"How long the approval lasts. It cannot last longer than policy allows."`
	Note      string          `json:"note,omitempty" maxLength:"4000"`
}

// Advance is an approval given in advance. It is used up by the first matching intent that needs it.
type Advance struct {
	ID          string          `json:"id"`
	Action      string          `json:"action"`
	Args        json.RawMessage `json:"args,omitzero" doc:"The normalised arguments. Omitted if they have been erased."`
	Requestor   string          `json:"requestor"`
	StateHash   string          `json:"state_hash,omitempty"`
	Note        string          `json:"note,omitempty"`
	By          string          `json:"by"`
	Roles       []string        `json:"roles,omitempty"`
	At          time.Time       `json:"at"`
	ExpiresAt   time.Time       `json:"expires_at"`
	UsedBy      string          `json:"used_by,omitempty" doc:"The id of the intent that used this approval."`
	WithdrawnAt time.Time       `json:"withdrawn_at,omitzero"`
}

// AdvancePage is one page of approvals in advance, newest first.
type AdvancePage struct {
	Approvals []Advance `json:"approvals"`
	Next      string    `json:"next,omitempty" doc:"Pass this as after= to get the next page."`
}
