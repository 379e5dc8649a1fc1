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

// Fault is a failure to inject into the next call that would have an effect.
type Fault string

// The faults that a scenario can inject.
const (
	LoseRequest  Fault = "lose_request"  // the request never arrives
	LoseReply    Fault = "lose_reply"    // the request takes effect, but there is no reply
	ArriveLate   Fault = "arrive_late"   // there is no reply, and the request arrives just before the timeout
	FalseSuccess Fault = "false_success" // the reply reports success, but there is no effect
)

// World simulates the external systems. It does not deduplicate requests unless a fixture does, so a request that is
// sent twice appears twice in the ledger.
type World struct {
	Facts canon.Object
	// Ledger lists every effect, oldest first.
	Ledger []string
	Fault  Fault
	// FaultPersists applies Fault to every call that would have an effect, instead of only the next.
	FaultPersists bool
	// BeforeEffect, if set, is called once, just before the next call that would have an effect is handled.
	BeforeEffect func()
	// Down is the set of connectors that cannot be reached.
	Down map[string]bool
	// Err is a [FixtureError] for the first call that the fixtures could not answer.
	Err error

	fixtures map[string][]*fixture
	delayed  []delayedCall
}

// delayedCall is a request that is still on its way because of an [ArriveLate] fault.
type delayedCall struct {
	at        time.Time
	connector string
	request   canon.Object
}

// FixtureError reports a call that no fixture matches, or on which a fixture failed.
type FixtureError struct{ error }

// call handles one request to a connector, and applies any injected fault. Users' scenarios match the
// details of its outcomes with `says`, so keep their wording.
func (w *World) call(c *release.Connector, request canon.Object, now time.Time) connector.Outcome {
	if w.Down[c.Name] {
		return connector.Unsent("it cannot be reached")
	}
	r := w.react(c.Name, request, now)
	if hook := w.BeforeEffect; r != nil && r.effect != "" && hook != nil {
		w.BeforeEffect = nil
		hook()
		r = w.react(c.Name, request, now)
	}
	if r == nil {
		return connector.UnsentLocally("no fixture answers the call")
	}
	var fault Fault
	if r.effect != "" {
		fault = w.Fault
		if !w.FaultPersists {
			w.Fault = ""
		}
	}
	switch fault {
	case "", LoseReply:
		w.applyEffect(r)
	case ArriveLate:
		w.delayed = append(w.delayed, delayedCall{now.Add(c.Timeout - time.Millisecond), c.Name, request})
	}
	if r.fixture.delivery == api.DeliveryNotSent {
		return connector.Unsent("it cannot be reached")
	} else if r.fixture.delivery != "" || fault != "" && fault != FalseSuccess {
		return connector.Outcome{Detail: "no answer came"}
	}
	detail := "an answer that is not ok"
	if status := r.result["status"]; status != nil {
		detail = "HTTP " + canon.Text(status)
	} else if r.result["ok"] == true {
		detail = "an ok answer"
	}
	return connector.Outcome{Delivery: connector.Answered, Result: r.result, Detail: detail, Interpreted: r.fixture.means}
}

// react returns the reaction of the connector's first fixture that matches the request. If none matches, or one
// fails, it sets w.Err and returns nil.
func (w *World) react(name string, request canon.Object, now time.Time) *reaction {
	vars := expr.Vars{"facts": w.Facts, "request": request, "now": now}
	for _, f := range w.fixtures[name] {
		r, err := f.react(vars)
		if err != nil {
			w.fail("the fixture at %s fails on %.1000s: %w", location(f.at), canon.Text(request), err)
			return nil
		} else if r != nil {
			return r
		}
	}
	w.fail("no fixture of %s answers %.1000s", name, canon.Text(request))
	return nil
}

func (w *World) fail(format string, args ...any) {
	w.Err = cmp.Or[error](w.Err, FixtureError{fmt.Errorf(format, args...)})
}

func (w *World) applyEffect(r *reaction) {
	if r != nil && r.effect != "" {
		w.Facts, w.Ledger = r.facts, append(w.Ledger, r.effect)
	}
}

// deliver applies the delayed calls that are due, and returns the arrival times of the others.
func (w *World) deliver(now time.Time) (next []time.Time) {
	w.delayed = slices.DeleteFunc(w.delayed, func(l delayedCall) bool {
		if l.at.After(now) {
			next = append(next, l.at)
			return false
		}
		w.applyEffect(w.react(l.connector, l.request, now))
		return true
	})
	return next
}
