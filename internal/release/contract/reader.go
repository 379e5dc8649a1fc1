package contract

import (
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// Call is one read that a [Reader] needs from a connector.
type Call struct {
	Connector string
	Request   canon.Object
	// ForUndo is true for a call of the intent that is being undone. It must go to that intent's
	// destinations, not to those of the action that undoes it.
	ForUndo bool
	// Outcome is set by whoever makes the call. If it is left unset, the call counts as unanswered.
	Outcome connector.Outcome
}

// Reader is an evaluation that needs data from outside, but does no I/O itself. The caller makes
// each call that Next returns and sets its Outcome, then calls Next again. Calls come one at a
// time, because a request may depend on earlier answers. Once Next has returned nil, the reader's
// Result method has the result, and Next must not be called again.
type Reader interface {
	Next() *Call
}

// callLog accumulates what a reader must report about all its calls.
type callLog struct {
	// secrets lists the credentials that the answers contained.
	secrets []string
	// targetFailed is true if a call was unanswered or rate limited, or met an unhealthy target.
	targetFailed bool
}

func (l *callLog) add(o connector.Outcome) {
	l.secrets = canon.Distinct(l.secrets, o.Secrets)
	l.targetFailed = l.targetFailed || o.Delivery != connector.Answered || o.TargetUnhealthy || o.RetryAfter > 0
}
