package contract

import (
	"time"

	"github.com/doorsill/doorsill/internal/expr"
	"github.com/doorsill/doorsill/internal/source"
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
	// UntilAccepted lifts the fence once the target has the effect.
	UntilAccepted bool `json:"until_accepted,omitzero"`
}

func (c compiler) compileRecovery(action *source.Node, seen *expr.Scope) {
	n := action.Get("recovery").Only("dedupes_for", "conditional", "replay", "settles_within", "attempts",
		"escalate_after", "pending_for", "queued_for", "watch_for", "fence", "resume")
	r := Recovery{
		Readback:      c.readback != nil,
		DedupesFor:    n.Get("dedupes_for").Span(0),
		Conditional:   n.Get("conditional").Bool(),
		Replay:        n.Get("replay").Bool(),
		Settles:       n.Get("settles_within").Exists(),
		SettlesWithin: max(n.Get("settles_within").Duration(Forever), 0),
		Attempts:      n.Get("attempts").Int(1, 100, 3),
		EscalateAfter: n.Get("escalate_after").Span(15 * time.Minute),
		PendingFor:    n.Get("pending_for").Span(24 * time.Hour),
		QueuedFor:     n.Get("queued_for").Span(15 * time.Minute),
		WatchFor:      n.Get("watch_for").Span(0),
		UntilAccepted: n.Get("fence").Choice("until_closed", "until_accepted") == "until_accepted",
	}
	if resume := n.Get("resume"); resume.Exists() {
		c.Resume = c.compileEffect(resume, seen)
		action.Get("readback").Need("pending", "resume runs when the readback finds the effect pending")
	}
	for _, key := range []string{"resume", "watch_for"} {
		if field := n.Get(key); field.Exists() && !r.Readback {
			field.Fault("needs a readback")
		}
	}
	if r.Replay && (r.DedupesFor == 0 || r.Readback) {
		n.Get("replay").Fault("needs dedupes_for and readback: none")
	}
	if r.DedupesFor > 0 && !mentions(action.Get("execute"), "intent") {
		n.Get("dedupes_for").Warn("execute does not send intent.key; unless the target dedupes by something else in the request, a resend repeats the effect")
	}
	if r.Conditional && !mentions(action.Get("execute"), "state") && !mentions(action.Get("execute"), "args") {
		n.Get("conditional").Warn("execute sends no version; unless the target checks something else in the request, a resend repeats the effect")
	}
	if meaning, _ := n.Meaning().(map[string]any); len(meaning) == 0 {
		n.MeansNothing()
	}
	c.Recovery = r
}

// Compensation is how an effect is undone.
type Compensation struct {
	Action string
	args   *expr.Template
	guard  *expr.Expr
}

func (c compiler) compileCompensation(n *source.Node, scope *expr.Scope) {
	if !n.Exists() {
		return
	}
	if n.Only("action", "args", "if"); c.Effect == Irreversible {
		n.Fault("an irreversible action cannot be undone; make the effect reversible, or remove this")
	}
	scope = scope.With(expr.Fields{"result": expr.Any})
	c.Compensation = &Compensation{
		Action: n.Need("action", "name the action that undoes this one").Text(),
		args:   scope.Template(n.Need("args", "give the arguments of that action"), nil),
		guard:  scope.With(expr.Fields{"current": c.stateType}).Expr(n.Get("if"), expr.Bool),
	}
}

// Args gives the arguments that undo the intent in vars, which returned result.
func (c *Compensation) Args(vars expr.Vars, result any) (any, error) {
	return c.args.Render(vars.With("result", result))
}

// Undoable reads the state afresh, and says why the intent in vars may not be
// undone now. An error means that the state could not be read.
func (c *Contract) Undoable(vars expr.Vars, result any, call Caller) (obstacle string, err error) {
	if c.Compensation.guard == nil {
		return "", nil
	}
	current, err := c.ReadState(vars, call)
	if err != nil {
		return "", err
	}
	holds, fault := c.Compensation.guard.Test(vars.With("result", result).With("current", c.stateType.Revive(current.Facts)))
	switch {
	case fault != nil:
		obstacle = fault.Error()
	case !holds:
		obstacle = c.Compensation.guard.String() + " does not hold"
	}
	return obstacle, nil
}
