package api

import (
	"encoding/json"
	"time"
)

// The kinds of work order.
const (
	// EffectOrder is one attempt of an intent. A worker must execute it at most once.
	EffectOrder = "effect"
	// ReadOrder changes nothing. It is a state read, a readback or a read action.
	ReadOrder = "read"
)

// WorkOrder tells one worker to make one call. It holds the call that the contract built, never the agent's own
// request.
type WorkOrder struct {
	Kind         string          `json:"kind" enum:"effect,read"`
	Intent       string          `json:"intent,omitempty"`
	Attempt      int             `json:"attempt,omitzero"`
	Action       string          `json:"action"`
	Connector    string          `json:"connector"`
	Destination  string          `json:"destination" doc:"The digest of the system that the call is for."`
	Request      json.RawMessage `json:"request" doc:"For an external connector, the contract's order. For any other connector, the fields of the call."`
	Key          string          `json:"key,omitempty" doc:"The idempotency key, the same for every attempt of the intent."`
	DecisionHash string          `json:"decision_hash,omitempty" doc:"A hash of the candidate, the intent's digest, the release and the approvals."`
	StateHash    string          `json:"state_hash,omitempty"`
	Audience     string          `json:"audience" doc:"The only workload that may execute the order."`
	NotAfter     time.Time       `json:"not_after" doc:"The call must not start after this."`
	Traceparent  string          `json:"traceparent,omitempty" doc:"W3C trace context, to pass on to the target."`
	Tracestate   string          `json:"tracestate,omitempty"`
	Nonce        string          `json:"nonce,omitempty" doc:"The nonce of the worker's claim, which prevents the order from being replayed to the worker."`
}

// Claim is a worker's request for one work order. It is sent as query parameters.
type Claim struct {
	// Kind defaults to [EffectOrder].
	Kind string
	// Connectors limits the claim to some of the connectors that the worker is enrolled for.
	Connectors []string
	// Nonce is echoed in the signed order.
	Nonce string
	// Audience and Keys are the worker id and the signing keys that the worker accepts. If the order would not match
	// them, the claim is refused before any intent passes the gate.
	Audience string
	Keys     []string
}

// Lease assigns one work order to a worker for a limited time.
type Lease struct {
	Lease         string    `json:"lease"`
	WorkOrder     WorkOrder `json:"work_order"`
	WorkOrderHash string    `json:"work_order_hash"`
	Signature     string    `json:"signature" doc:"A compact JWS (EdDSA) whose payload is the work order in canonical JSON. Act on that payload."`
	ExpiresIn     Duration  `json:"expires_in,omitzero" doc:"For an effect, the time until its deadline, counted from when the claim was sent. Measure it on a monotonic clock, and stop at this or at not_after, whichever is first."`
}

// The values of [Outcome.Delivery], which says how far a call got.
const (
	DeliveryNotSent    = "not_sent"   // nothing was sent, so the target cannot act on it
	DeliveryUnanswered = "unanswered" // the target may have acted, or may still act
	DeliveryAnswered   = "answered"   // a complete response arrived, whether success or failure
)

// Outcome is a worker's report of what happened to a leased work order.
type Outcome struct {
	Lease         string          `json:"lease" pattern:"^[!-~]+$" maxLength:"300"`
	WorkOrderHash string          `json:"work_order_hash" maxLength:"200"`
	Delivery      string          `json:"delivery" enum:"not_sent,unanswered,answered"`
	Result        json.RawMessage `json:"result,omitzero" doc:"An object with ok and body. If delivery is unanswered, it is the output received before the call was cut off."`
	Secrets       []string        `json:"secrets,omitempty" maxItems:"1000" doc:"The credentials that appear in the result. The server evaluates the unmodified result, and redacts these from everything that it shows or records."`
	Detail        string          `json:"detail,omitempty" maxLength:"1000" doc:"A short description of what happened. Agents can read it."`
	RetryAfter    Duration        `json:"retry_after,omitzero"`
}

// Acknowledgement confirms that an outcome was recorded.
type Acknowledgement struct {
	Late bool `json:"late" doc:"True if the lease had expired. Only a readback or a person can then close the intent."`
}
