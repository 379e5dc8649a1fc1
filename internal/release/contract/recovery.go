package contract

import (
	"time"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Recovery holds a contract's settings for retries, timeouts and doubt.
type Recovery struct {
	// Readback is true if the contract has a readback.
	Readback bool `json:"readback,omitzero"`
	// DedupesFor is how long the target ignores a repeated idempotency key. It is zero if the target does not.
	DedupesFor time.Duration `json:"dedupes_for,omitzero"`
	// Conditional is true if the request carries a version that the target checks and that the change increments, so a
	// second send is refused.
	Conditional bool `json:"conditional,omitzero"`
	// Replay is true if doubt is resolved by resending within DedupesFor, because there is no readback.
	Replay bool `json:"replay,omitzero"`
	// Settles is true if SettlesWithin is known. Once that long has passed since an attempt's deadline, the attempt can
	// no longer reach the target, and a readback cannot miss it.
	Settles       bool          `json:"settles,omitzero"`
	SettlesWithin time.Duration `json:"settles_within,omitzero"`
	Attempts      int           `json:"attempts"`
	EscalateAfter time.Duration `json:"escalate_after"`
	PendingFor    time.Duration `json:"pending_for"`
	QueuedFor     time.Duration `json:"queued_for"`
	WatchFor      time.Duration `json:"watch_for,omitzero"`
	// Interruptible is true if cancelling an intent may abort its running attempt.
	Interruptible bool `json:"interruptible,omitzero"`
	// UntilAccepted releases the fence as soon as the target has accepted the request.
	UntilAccepted bool `json:"until_accepted,omitzero"`
	// Stateful is true if the connector keeps a session, so one call can change what the next one does.
	Stateful bool `json:"stateful,omitzero"`
	// InOrder is true if the change must never be sent after one that the same requestor proposed later to the same
	// connector.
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
		n.Get("replay").Errorf("resends the request instead of reading back; set dedupes_for and readback: none, or remove this")
	}
	if r.DedupesFor > 0 && c.Execute.kind != nil && !c.Execute.uses("intent") {
		n.Get("dedupes_for").Warnf("execute does not send intent.key, so a resend repeats the change " +
			"unless the target deduplicates by another field; send ${{ intent.key }}, or remove this")
	}
	if r.Conditional && c.Execute.kind != nil && !c.Execute.uses("state") && !c.Execute.uses("args") {
		n.Get("conditional").Warnf("execute sends no version, so a resend repeats the change " +
			"unless the target checks another field; send a version from state, or remove this")
	}
	if !r.UntilAccepted {
		n.Get("fence").OmitFromCanonical()
	}
	r.Stateful = c.Execute.kind != nil && c.Execute.kind.Stateful
	order := n.Get("order").Choice("proposed", "any")
	r.InOrder = r.Stateful && (order == "proposed" || order == "" && !r.Readback)
	if order != "" && c.Execute.kind != nil && !r.Stateful {
		n.Get("order").Errorf("applies only to a connector that keeps a session, such as mcp; remove this")
	}
	c.Recovery = r
}
