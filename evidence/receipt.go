package evidence

import (
	"encoding/json"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Receipt is the record of a decision, an effect or a step of recovery. It has one of the three.
type Receipt struct {
	Intent   string           `json:"intent"`
	Decision *DecisionReceipt `json:"decision,omitempty"`
	Effect   *EffectReceipt   `json:"effect,omitempty"`
	Recovery *Step            `json:"recovery,omitempty"`
}

// DecisionReceipt says what was asked, by whose leave and on what facts, and what was decided.
type DecisionReceipt struct {
	Candidate   string      `json:"candidate"`
	At          time.Time   `json:"at"`
	Request     Action      `json:"request"`
	Context     Context     `json:"context"`
	Authority   Authority   `json:"authority"`
	Digest      string      `json:"digest,omitempty"`
	Disposition api.Verdict `json:"disposition"`
}

// EffectReceipt says what was sent and what came of it.
type EffectReceipt struct {
	Key       string          `json:"key,omitempty"`
	State     api.State       `json:"state"`
	Attempts  []Attempt       `json:"attempts"`
	Reference json.RawMessage `json:"reference,omitzero"`
	Observed  *Observation    `json:"observed,omitempty"`
	Partial   *Observation    `json:"partial,omitempty"`
}

// Receipts is the envelope's decision, its effect if anything passed the gate, and each step of its recovery.
func (e *Envelope) Receipts() []Receipt {
	i, ev := e.Identity, e.Evidence
	all := []Receipt{{Intent: i.ID, Decision: &DecisionReceipt{i.Candidate, i.CreatedAt, e.Action, e.Context, e.Authority, i.Digest, e.State.Decision}}}
	if len(ev.Attempts) > 0 {
		all = append(all, Receipt{Intent: i.ID, Effect: &EffectReceipt{i.Key, e.State.State, ev.Attempts, ev.Reference, ev.Observed, ev.Partial}})
	}
	for _, step := range e.Recovery {
		all = append(all, Receipt{Intent: i.ID, Recovery: &step})
	}
	return all
}
