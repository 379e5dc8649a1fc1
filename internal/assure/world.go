package assure

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Fault is what goes wrong with the next call that would have an effect.
type Fault string

// The faults.
const (
	LoseRequest  Fault = "lose_request"  // it never arrives
	LoseReply    Fault = "lose_reply"    // it takes effect, and no answer comes
	ArriveLate   Fault = "arrive_late"   // no answer comes, and it arrives as the connector's timeout ends
	FalseSuccess Fault = "false_success" // it is answered as if it had taken effect
)

// World is the simulated systems. It does not dedupe unless a fixture says how, so its ledger is a fair witness.
type World struct {
	Facts canon.Object
	// Ledger has each effect, oldest first.
	Ledger []string
	Fault  Fault
	// Lasting says that the fault spoils every such call, and not only the next.
	Lasting bool
	// Arriving, if it is set, is called once, as the next call that would have an effect arrives.
	Arriving func()
	// Down has the connectors that cannot be reached.
	Down map[string]bool
	// Err is the first call that no fixture could answer.
	Err error

	fixtures map[string][]*fixture
	underWay []late
}

type late struct {
	at        time.Time
	connector string
	request   canon.Object
}

// Unanswerable is a call that the fixtures have no answer to.
type Unanswerable struct{ error }

func (w *World) call(c *release.Connector, request canon.Object, now time.Time) connector.Outcome {
	if w.Down[c.Name] {
		return connector.Outcome{Delivery: connector.NotSent, Detail: "it cannot be reached"}
	}
	r := w.react(c.Name, request, now)
	if arriving := w.Arriving; r != nil && r.effect != "" && arriving != nil {
		w.Arriving = nil
		arriving()
		r = w.react(c.Name, request, now)
	}
	if r == nil {
		return connector.Outcome{Delivery: connector.NotSent, Detail: "the world has no answer", LocalFailure: true}
	}
	var fault Fault
	if r.effect != "" {
		fault = w.Fault
		if !w.Lasting {
			w.Fault = ""
		}
	}
	switch fault {
	case "", LoseReply:
		w.take(r)
	case ArriveLate:
		w.underWay = append(w.underWay, late{now.Add(c.Timeout - time.Millisecond), c.Name, request})
	}
	if r.of.delivery == api.DeliveryNotSent {
		return connector.Outcome{Delivery: connector.NotSent, Detail: "it cannot be reached"}
	} else if r.of.delivery != "" || fault != "" && fault != FalseSuccess {
		return connector.Outcome{Detail: "no answer came"}
	}
	detail := "an answer that is not ok"
	if status := r.result["status"]; status != nil {
		detail = "HTTP " + canon.Text(status)
	} else if r.result["ok"] == true {
		detail = "an ok answer"
	}
	return connector.Outcome{Delivery: connector.Answered, Result: r.result, Detail: detail, Interpreted: r.of.means}
}

// react asks the connector's fixtures in order.
func (w *World) react(name string, request canon.Object, now time.Time) *reaction {
	vars, err := expr.Vars{"facts": w.Facts, "request": request, "now": now}, error(nil)
	for _, f := range w.fixtures[name] {
		var r *reaction
		if r, err = f.react(vars); err != nil {
			err = fmt.Errorf("the fixture at %s fails on %.1000s: %w", place(f.at), canon.Text(request), err)
			break
		} else if r != nil {
			return r
		}
	}
	w.Err = cmp.Or[error](w.Err, Unanswerable{cmp.Or(err, fmt.Errorf("no fixture of %s answers %.1000s", name, canon.Text(request)))})
	return nil
}

func (w *World) take(r *reaction) {
	if r != nil && r.effect != "" {
		w.Facts, w.Ledger = r.facts, append(w.Ledger, r.effect)
	}
}

// deliver lets the late calls arrive whose time has come, and gives the time of the next, if any.
func (w *World) deliver(now time.Time) (next []time.Time) {
	w.underWay = slices.DeleteFunc(w.underWay, func(l late) bool {
		if l.at.After(now) {
			next = append(next, l.at)
			return false
		}
		w.take(w.react(l.connector, l.request, now))
		return true
	})
	return next
}
