// Package connector defines how Doorsill calls a target. A connector makes one call and reports how far it got. It
// makes no decisions, and does not know about policy; it sees intents and grants only as ids.
//
// Start with [Connector] and [Outcome], the contract that the no-duplicates guarantee depends on. [Kind] describes a
// protocol to the release loader. Each subfolder implements one kind, except for the helpers patch and procgroup. The
// suite in internal/testkit/connectortest checks a kind against the contract.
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

// Connector makes calls to one target. An implementation must be safe for concurrent use.
type Connector interface {
	// Do makes one call. The request has the call's fields, with every template rendered.
	//
	// An implementation must send the call at most once, and must disable any retry in the libraries that it uses. It
	// must not start sending after ctx has ended, which it tests with deadline.Err. If it gives up on a request that is
	// unanswered, it must abort the connection so that the request cannot arrive later (see the package deadline), or
	// else set [Opened.MinSettle]. It must limit the size of the answer.
	//
	// Do returns no error. The caller learns what it may conclude from [Outcome.Delivery], and it alone decides whether
	// to retry.
	Do(ctx context.Context, request canon.Object) Outcome
	// Close releases the connections and processes that the connector keeps open. It may be called more than once, and
	// Do must still work afterwards.
	Close()
}

// Delivery says how far a call got, and so whether it is safe to send again.
type Delivery int

const (
	// Unanswered means that the target may have acted on the call, or may still do so. The caller must not conclude
	// that the call failed, or resend it on that basis. A connector must report this whenever it is unsure. It is the
	// zero value, so that an Outcome is safe by default.
	Unanswered Delivery = iota
	// NotSent means that the target has not acted on the call and never will, so the caller may resend it. A connector
	// may report this only if it knows that the target received no byte of the call or, for a transaction, of the
	// commit.
	NotSent
	// Answered means that a complete answer arrived and is in [Outcome.Result]. The caller may not conclude that the
	// call succeeded, or that a failed call had no effect: the action's contract decides that.
	Answered
)

func (d Delivery) String() string { return [...]string{"unanswered", "not_sent", "answered"}[d] }

// Outcome is the result of one call.
type Outcome struct {
	Delivery Delivery
	// Result is the answer, as plain [canon] values: ok, body and the fields that [Kind.Result] lists. It must be set
	// if Delivery is Answered, and is otherwise nil unless a call was cut off with some output.
	Result canon.Object
	// Detail says in a few words what happened, such as "HTTP 503" or "connection refused". Agents read it, so it must
	// not contain an address or a credential. A library's error text often does: see [SafeError].
	Detail string
	// LocalFailure means that the cause was on Doorsill's side, such as a limit or a cancelled request. The caller must
	// not count it against the target's health.
	LocalFailure bool
	// TargetUnhealthy means that the answer reports a problem with the target itself, such as HTTP 503, and not with
	// this call.
	TargetUnhealthy bool
	// Partial means that the call was cut off, and that Result has the output up to then. Delivery is still Unanswered.
	// The caller may use such output only if the action's contract allows it.
	Partial bool
	// RetryAfter is how long the target asked us to wait. See [Outcome.RateLimit].
	RetryAfter time.Duration
	// Secrets lists the connector's credentials that occur in Result. Result is not redacted, so the caller must remove
	// them before it shows, logs or records any of it.
	Secrets []string
	// Interpreted replaces the answer to a read, so that the contract does not evaluate one. It implements the
	// `means` key of a scenario's fixture. No real connector sets it, which a test in e2e/layout checks.
	Interpreted *Interpretation
}

// Unsent returns the outcome of a call that is known to be [NotSent].
func Unsent(detail string) Outcome { return Outcome{Delivery: NotSent, Detail: detail} }

// UnsentLocally is [Unsent] for a cause on Doorsill's side. See [Outcome.LocalFailure].
func UnsentLocally(detail string) Outcome {
	return Outcome{Delivery: NotSent, Detail: detail, LocalFailure: true}
}

// MaxRetryAfter is the longest that one answer can pause a connector.
const MaxRetryAfter = time.Hour

// RateLimit returns how long all calls to the connector must wait, or zero. If the answer is ok, RetryAfter applies
// only to that request, as with HTTP 202, and is not a rate limit.
func (o Outcome) RateLimit() time.Duration {
	if o.Result["ok"] == true {
		return 0
	}
	return min(max(o.RetryAfter, 0), MaxRetryAfter)
}

// Interpretation is the result of a read after the contract has evaluated the answer. The record keeps only this
// and not the answer, so it is all that a scenario generated from the record can supply.
type Interpretation struct {
	// State has the facts of each state read, by name. A read that is missing counts as unavailable.
	State canon.Object
	// Finding is a readback's finding, and Advice is a policy service's verdict.
	Finding, Advice string
	// Returns is what the agent gets.
	Returns any
}

// MaxTargetText is the most characters of a target's own text that a message includes.
const MaxTargetText = 8000

// TargetText returns the target's own message, for a kind whose answers have a text field. It is not redacted.
func (o Outcome) TargetText() string {
	text, _ := o.Result["text"].(string)
	return text
}

// Message returns Detail followed by the target's own text, with Secrets redacted and the length limited.
func (o Outcome) Message() string {
	if o.TargetText() == "" {
		return o.Detail
	}
	text := redact.New(o.Secrets...).Text(o.TargetText())
	shown := fmt.Sprintf("%.*s", MaxTargetText, text)
	if len(shown) < len(text) {
		// Drop the whole last word, because half of a secret would escape later redaction.
		shown = strings.TrimRightFunc(shown, IsTokenRune) + "…"
	}
	return o.Detail + ": " + shown
}

// IsTokenRune reports whether a character may be part of a secret. Do not truncate text next to one.
func IsTokenRune(r rune) bool { return r > ' ' && r <= '~' && r != ',' && r != '"' }

// SafeError is an error whose text we wrote ourselves, so that it is safe to show to an agent.
type SafeError string

func (p SafeError) Error() string { return string(p) }

// AsSafeError returns the SafeError in err's chain, or "" if there is none.
func AsSafeError(err error) SafeError {
	found, _ := errors.AsType[SafeError](err)
	return found
}

// Redacted returns the outcome with its secrets removed, for a caller that only shows it or writes it to a file.
func (o Outcome) Redacted() Outcome {
	o.Result, o.Secrets = redact.New(o.Secrets...).Object(o.Result), nil
	return o
}
