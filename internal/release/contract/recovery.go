package contract

import (
	"time"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Recovery is what a contract says of its target's behaviour under doubt.
type Recovery struct {
	// Readback says that the effect can be read back.
	Readback bool `json:"readback,omitzero"`
	// DedupesFor is how long the target drops a repeated key; zero if it does not.
	DedupesFor time.Duration `json:"dedupes_for,omitzero"`
	// Conditional says that the request carries a version that the target checks and the effect changes.
	Conditional bool `json:"conditional,omitzero"`
	// Replay says to settle doubt by resending inside DedupesFor, for want of a readback.
	Replay bool `json:"replay,omitzero"`
	// Settles says that an attempt can no longer arrive, nor be missed by a
	// readback, once SettlesWithin has passed since its deadline.
	Settles       bool          `json:"settles,omitzero"`
	SettlesWithin time.Duration `json:"settles_within,omitzero"`
	Attempts      int           `json:"attempts"`
	EscalateAfter time.Duration `json:"escalate_after"`
	PendingFor    time.Duration `json:"pending_for"`
	QueuedFor     time.Duration `json:"queued_for"`
	WatchFor      time.Duration `json:"watch_for,omitzero"`
	// Interruptible says that a cancel may cut an attempt short.
	Interruptible bool `json:"interruptible,omitzero"`
	// UntilAccepted lifts the fence once the target has the effect.
	UntilAccepted bool `json:"until_accepted,omitzero"`
	// Stateful says that one call through its connector can change what the next one does.
	Stateful bool `json:"stateful,omitzero"`
	// InOrder says that it is never sent after a change that its requestor proposed later to that connector.
	InOrder bool `json:"in_order,omitzero"`
}

func (c compiler) compileRecovery(action *yamlfile.Node, seen *expr.Scope) {
	n := action.Get("recovery").OmitEmpty().AllowKeys("dedupes_for", "conditional", "replay", "settles_within", "attempts",
		"escalate_after", "pending_for", "queued_for", "watch_for", "fence", "order", "resume", "interruptible")
	r := Recovery{
		Readback:      c.readback != nil,
		DedupesFor:    n.Get("dedupes_for").PositiveDuration(0),
		Conditional:   n.Get("conditional").Bool(),
		Replay:        n.Get("replay").Bool(),
		Settles:       n.Get("settles_within").Exists(),
		SettlesWithin: max(n.Get("settles_within").Duration(Forever), 0),
		Attempts:      n.Get("attempts").Int(1, 100, 3),
		EscalateAfter: n.Get("escalate_after").PositiveDuration(15 * time.Minute),
		PendingFor:    n.Get("pending_for").PositiveDuration(24 * time.Hour),
		QueuedFor:     n.Get("queued_for").PositiveDuration(15 * time.Minute),
		WatchFor:      n.Get("watch_for").PositiveDuration(0),
		Interruptible: n.Get("interruptible").Bool(),
		UntilAccepted: n.Get("fence").Choice("until_closed", "until_accepted") == "until_accepted",
	}
	if resume := n.Get("resume"); resume.Exists() {
		c.Resume = c.compileEffect(resume, seen)
		action.Get("readback").Require("pending", "resume runs when the readback finds the effect pending")
	}
	for _, key := range []string{"resume", "watch_for"} {
		if field := n.Get(key); field.Exists() && !r.Readback {
			field.Errorf("needs a readback; give one, or remove this")
		}
	}
	if r.Replay && (r.DedupesFor == 0 || r.Readback) {
		n.Get("replay").Errorf("resends in place of a readback, so it needs dedupes_for and readback: none")
	}
	if r.DedupesFor > 0 && c.Execute.kind != nil && !c.Execute.uses("intent") {
		n.Get("dedupes_for").Warnf("execute does not send intent.key; unless the target dedupes by something else in the request, a resend repeats the effect")
	}
	if r.Conditional && c.Execute.kind != nil && !c.Execute.uses("state") && !c.Execute.uses("args") {
		n.Get("conditional").Warnf("execute sends no version; unless the target checks something else in the request, a resend repeats the effect")
	}
	if !r.UntilAccepted {
		n.Get("fence").OmitFromCanonical()
	}
	r.Stateful = c.Execute.kind != nil && c.Execute.kind.Stateful
	order := n.Get("order").Choice("proposed", "any")
	r.InOrder = r.Stateful && (order == "proposed" || order == "" && !r.Readback)
	if order != "" && c.Execute.kind != nil && !r.Stateful {
		n.Get("order").Errorf("applies only where the connector keeps a session, as mcp does; remove this")
	}
	c.Recovery = r
}
