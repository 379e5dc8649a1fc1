package evidence

import (
	"encoding/json"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Receipt describes a decision, an effect or a recovery step. Exactly one of the three is set.
type Receipt struct {
	Intent   string           `json:"intent"`
	Decision *DecisionReceipt `json:"decision,omitempty"`
	Effect   *EffectReceipt   `json:"effect,omitempty"`
	Recovery *Step            `json:"recovery,omitempty"`
}

// DecisionReceipt says what was requested, with what authority and on what facts, and what was decided.
type DecisionReceipt struct {
	Candidate   string      `json:"candidate"`
	At          time.Time   `json:"at"`
	Request     Action      `json:"request"`
	Context     Context     `json:"context"`
	Authority   Authority   `json:"authority"`
	Digest      string      `json:"digest,omitempty"`
	Disposition api.Verdict `json:"disposition"`
}

// EffectReceipt says what was sent and what happened.
type EffectReceipt struct {
	Key       string          `json:"key,omitempty"`
	State     api.State       `json:"state"`
	Attempts  []Attempt       `json:"attempts"`
	Reference json.RawMessage `json:"reference,omitzero"`
	Observed  *Observation    `json:"observed,omitempty"`
	Partial   *Observation    `json:"partial,omitempty"`
}

// Receipts returns a receipt for the decision, one for the effect if any attempt passed the gate, and one for each
// recovery step.
func (e *Envelope) Receipts() []Receipt {
	i, ev := e.Identity, e.Evidence
	decision := &DecisionReceipt{i.Candidate, i.CreatedAt, e.Action, e.Context, e.Authority, i.Digest, e.State.Decision}
	all := []Receipt{{Intent: i.ID, Decision: decision}}
	if len(ev.Attempts) > 0 {
		effect := &EffectReceipt{i.Key, e.State.State, ev.Attempts, ev.Reference, ev.Observed, ev.Partial}
		all = append(all, Receipt{Intent: i.ID, Effect: effect})
	}
	for _, step := range e.Recovery {
		all = append(all, Receipt{Intent: i.ID, Recovery: &step})
	}
	return all
}
