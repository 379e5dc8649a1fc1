// Package connector defines a way to reach an outside system. A connector
// carries a call and says how far it got. It decides nothing, and knows nothing
// of intents, grants or policy.
package connector

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
)

// Connector carries calls to one system. It is safe for concurrent use.
type Connector interface {
	// Do makes the call at most once, and never starts it after ctx has ended.
	// It aborts a connection whose request is unanswered: see the package deadline.
	// The request is the call's fields with every template rendered.
	Do(ctx context.Context, request canon.Object) Outcome
	// Close lets go of whatever the connector keeps open. It may be called
	// again, and so may Do.
	Close()
}

// Delivery says how far a call got.
type Delivery int

const (
	// Unanswered means that the target may have acted, or may yet; do not
	// resend. It is the zero value, so a connector that says nothing says this.
	Unanswered Delivery = iota
	// NotSent means that no byte of the call left, so the target cannot act on it.
	// In a transaction, it is the commit that counts.
	NotSent
	// Answered means that a whole answer came back. It says nothing of success.
	Answered
)

func (d Delivery) String() string { return [...]string{"unanswered", "not_sent", "answered"}[d] }

// Outcome is what came of one call.
type Outcome struct {
	Delivery Delivery
	// Result is the answer, as plain [canon] values: ok, body and the kind's own fields.
	Result canon.Object
	// Detail says in a few words what happened, such as "HTTP 503" or
	// "connection refused". Agents read it, so it holds no address or credential.
	Detail string
	// LocalFailure says that the call failed by Doorsill's own doing, such as a limit or a
	// caller who left, and so tells nothing of the target.
	LocalFailure bool
	// TargetUnhealthy says that the answer tells of trouble at the target, and not with the call.
	TargetUnhealthy bool
	// Partial says that the call was cut off, and Result has what had come by then.
	// It is still Unanswered. Only a contract that says so takes such output.
	Partial bool
	// RetryAfter is how long the target asked to be left alone.
	RetryAfter time.Duration
	// Secrets is the connector's credentials that Result holds. Result is the real answer, so
	// whoever shows, logs or records any of it must remove them.
	Secrets []string
	// Means stands in place of the answer to a read. Only a simulated world sets it.
	Means *Meaning
}

// MaxRetryAfter is the longest that one answer can hold calls back.
const MaxRetryAfter = time.Hour

// RateLimit is how long the whole connector must make no call, or zero. With an
// answer that is ok, RetryAfter is about that request alone, as with HTTP's 202.
func (o Outcome) RateLimit() time.Duration {
	if o.Result["ok"] == true {
		return 0
	}
	return min(max(o.RetryAfter, 0), MaxRetryAfter)
}

// Meaning is what was made of an answer, which is all that the record keeps of a read.
type Meaning struct {
	// State has the facts of each state read, by name. One that it lacks is unavailable.
	State canon.Object
	// Finding is a readback's, and Advice a policy service's verdict.
	Finding, Advice string
	// Returns is what the agent gets.
	Returns any
}

// MaxTargetText is how many characters of a target's own words stand in a message.
const MaxTargetText = 8000

// TargetText is the target's own words, for a kind whose answers have text.
func (o Outcome) TargetText() string {
	text, _ := o.Result["text"].(string)
	return text
}

// Message is the detail, and after it what the target said.
func (o Outcome) Message() string {
	if o.TargetText() == "" {
		return o.Detail
	}
	text := redact.New(o.Secrets...).Text(o.TargetText())
	said := fmt.Sprintf("%.*s", MaxTargetText, text)
	if len(said) < len(text) { // half a secret could not be found and redacted, so the last word goes whole
		said = strings.TrimRightFunc(said, IsTokenRune) + "…"
	}
	return o.Detail + ": " + said
}

// IsTokenRune reports whether a character may be part of a secret, so that text must not be cut beside it.
func IsTokenRune(r rune) bool { return r > ' ' && r <= '~' && r != ',' && r != '"' }

// SafeError is an error in our own words, which are safe to show to an agent.
type SafeError string

func (p SafeError) Error() string { return string(p) }

// AsSafeError is the one in err, or empty.
func AsSafeError(err error) SafeError {
	found, _ := errors.AsType[SafeError](err)
	return found
}
