package api

import (
	"encoding/json"
	"time"
)

// The kinds of work order.
const (
	// EffectOrder is one attempt of an intent. It must be carried out at most once.
	EffectOrder = "effect"
	// ReadOrder changes nothing: it reads state, reads back, or serves a read action.
	ReadOrder = "read"
)

// WorkOrder tells one worker to make one call. It never holds the agent's request.
type WorkOrder struct {
	Kind         string          `json:"kind" enum:"effect,read"`
	Intent       string          `json:"intent,omitempty"`
	Attempt      int             `json:"attempt,omitzero"`
	Action       string          `json:"action"`
	Connector    string          `json:"connector"`
	Destination  string          `json:"destination" doc:"The digest of the system that the call is for."`
	Request      json.RawMessage `json:"request" doc:"An external connector's order, or the fields of any other's call."`
	Key          string          `json:"key,omitempty" doc:"The idempotency key, the same for every attempt of the intent."`
	DecisionHash string          `json:"decision_hash,omitempty" doc:"Covers the candidate, the intent's digest, the release and the approvals."`
	StateHash    string          `json:"state_hash,omitempty"`
	Audience     string          `json:"audience" doc:"The one workload that may carry it out."`
	NotAfter     time.Time       `json:"not_after" doc:"The call must not start after this."`
	Traceparent  string          `json:"traceparent,omitempty" doc:"W3C trace context, to pass on to the target."`
	Tracestate   string          `json:"tracestate,omitempty"`
	Nonce        string          `json:"nonce,omitempty" doc:"The claim's own, so that an order cannot be played to a worker twice."`
}

// Claim is a worker's request for one order. It travels in the query.
type Claim struct {
	// Kind is [EffectOrder] if it is empty.
	Kind string
	// Connectors narrows the claim to some that the worker is enrolled for.
	Connectors []string
	// Nonce is echoed in the signed order.
	Nonce string
	// Audience and Keys say what the worker will accept. If the order would not
	// match, the claim is refused before any intent passes the gate.
	Audience string
	Keys     []string
}

// Lease is a worker's hold on one work order.
type Lease struct {
	Lease         string    `json:"lease"`
	WorkOrder     WorkOrder `json:"work_order"`
	WorkOrderHash string    `json:"work_order_hash"`
	Signature     string    `json:"signature" doc:"A compact JWS (EdDSA) whose payload is the work order in canonical JSON. Act on that payload."`
	ExpiresIn     Duration  `json:"expires_in,omitzero" doc:"For an effect, its deadline again, counted from when the claim was sent. Measure it on a monotonic clock, and stop at this or at not_after, whichever is first."`
}

// How far a call got.
const (
	DeliveryNotSent    = "not_sent"   // no byte left, so the target cannot act on it
	DeliveryUnanswered = "unanswered" // the target may have acted, or may yet
	DeliveryAnswered   = "answered"   // a whole answer came back, good or bad
)

// Outcome is a worker's word on a lease.
type Outcome struct {
	Lease         string          `json:"lease" pattern:"^[!-~]+$" maxLength:"300"`
	WorkOrderHash string          `json:"work_order_hash" maxLength:"200"`
	Delivery      string          `json:"delivery" enum:"not_sent,unanswered,answered"`
	Result        json.RawMessage `json:"result,omitzero" doc:"An object with ok and body. With unanswered, it is the output that had come when the call was cut off."`
	Secrets       []string        `json:"secrets,omitempty" maxItems:"1000" doc:"The credentials that the result holds. The server judges the result as it is, and removes these from all that it shows or records."`
	Detail        string          `json:"detail,omitempty" maxLength:"1000" doc:"What happened, in a few words that an agent may read."`
	RetryAfter    Duration        `json:"retry_after,omitzero"`
}

// Acknowledgement says that an outcome is on record.
type Acknowledgement struct {
	Late bool `json:"late" doc:"The lease had expired, so only a readback or a person can close the intent."`
}
