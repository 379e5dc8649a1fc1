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

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/source"
)

// Connector carries calls to one system. It is safe for concurrent use.
type Connector interface {
	// Do makes the call at most once, and never starts it after ctx has ended.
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
	// Ours says that the call failed by Doorsill's own doing, such as a limit or a
	// caller who left, and so tells nothing of the target.
	Ours bool
	// Ailing says that the answer tells of trouble at the target, and not with the call.
	Ailing bool
	// Partial says that the call was cut off, and Result has what had come by then.
	// It is still Unanswered. Only a contract that says so takes such output.
	Partial bool
	// RetryAfter is how long the target asked to be left alone.
	RetryAfter time.Duration
	// Means stands in place of the answer to a read. Only a simulated world sets it.
	Means *Meaning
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

// MaxSaid is how many characters of a target's own words stand in a message.
const MaxSaid = 8000

// Said is the target's own words, for a kind whose answers have text.
func (o Outcome) Said() string {
	text, _ := o.Result["text"].(string)
	return text
}

// Words is the detail, and after it what the target said.
func (o Outcome) Words() string {
	if o.Said() == "" {
		return o.Detail
	}
	said := fmt.Sprintf("%.*s", MaxSaid, o.Said())
	if len(said) < len(o.Said()) { // half a secret could not be found and redacted, so the last word goes whole
		said = strings.TrimRightFunc(said, func(r rune) bool { return r > ' ' && r <= '~' && r != ',' && r != '"' }) + "…"
	}
	return o.Detail + ": " + said
}

// Define is the read that a kind with pins answers with a body that has the
// digest of each of these names which its target defines.
func Define(names []any, fresh bool) canon.Object {
	return canon.Object{"define": names, "fresh": fresh}
}

type partyKey struct{}

// For marks the calls under ctx as made for one party. A connector that has a line for each uses that party's.
func For(ctx context.Context, party string) context.Context {
	return context.WithValue(ctx, partyKey{}, party)
}

// Party is what [For] was given.
func Party(ctx context.Context) string {
	party, _ := ctx.Value(partyKey{}).(string)
	return party
}

// Delegator makes a grant that narrows the one which a call is made for, and gives its token.
type Delegator func(ctx context.Context, parent string, terms any) (token string, err error)

type delegatorKey struct{}

// Delegating lets the calls under ctx lend some of their party's authority. Only a send that has passed the gate may.
func Delegating(ctx context.Context, d Delegator) context.Context {
	return context.WithValue(ctx, delegatorKey{}, d)
}

// Delegate gives the token of a new grant with these terms, for a call to pass on.
func Delegate(ctx context.Context, terms any) (token string, err error) {
	d, _ := ctx.Value(delegatorKey{}).(Delegator)
	if d == nil {
		return "", errors.New("only a send that the server itself makes can lend a grant")
	}
	return d(ctx, Party(ctx), terms)
}

// Kind is a family of connectors, such as http. Only Open and Public may do more
// than compute: the other functions run inside the pure kernel. Any of them but
// Open may be nil.
type Kind struct {
	Name string
	// Fields are the fields of a call.
	Fields []string
	// Conditions are those of them that hold a bare condition on result, which the
	// connector tests before it answers. See Deferred in the package expr.
	Conditions []string
	// Nullable are those in which an absent value, or an absent item of a list, stays as null.
	Nullable []string
	// Order is the one field that a worker gets as its request, if it does not get them all.
	Order string
	// Result names what an answer holds besides ok and body, each with its type:
	// "bool", "int", "string", "list" or "strings", a map from names to strings.
	Result map[string]string

	// Open checks the settings, whose templates are already rendered, and reports
	// each fault at its node. A muted node holds a value that is not available
	// here. Open reaches nothing outside; that waits for the first call.
	Open func(settings *source.Node) Opened
	// Secret reports whether a value from the environment or a file is a secret
	// when it follows the text before in the setting at path, such as
	// "headers.Authorization". If Secret is nil, every such value is.
	Secret func(path, before string) bool
	// Public reports whether such a value is no secret after all.
	Public func(value string) bool

	// CheckCall reports the faults of a call as it is written. A call that is
	// declared to change nothing is a read.
	CheckCall func(call *source.Node, read bool)
	// Pin gives what a call, as it is written, names of its target, and the digest
	// of the definition that was reviewed, if it has one. See [Define].
	Pin func(call *source.Node) (name, digest string)
	// Embed spells a value that follows the text before in a call's field. A
	// field for which Escapes is false takes its values as they are.
	Embed   func(field, before string, value any) (string, error)
	Escapes func(field string) bool
	// CheckRequest refuses a rendered request that cannot be sent as it is.
	CheckRequest func(request canon.Object) error
	// Faultfinding reports whether an answer that is not ok finds fault with the call's values, so that waiting will not help.
	Faultfinding func(result canon.Object) bool
	// Undone reports whether an answer proves by itself that the call changed
	// nothing, and if so whether the target may be asked again. No contract can call such an answer ok.
	Undone func(result canon.Object) (undone, busy bool)
	// Follow is the request for the page that result links to under rel, or nil
	// if there is no such link.
	Follow func(request, result canon.Object, rel string) (canon.Object, error)
}

// Opened is a connector that is ready for use.
type Opened struct {
	// Connector is nil if a worker in another process carries the calls.
	Connector Connector
	// Destination names the system, such as its URL. An approval is bound to it,
	// so it leaves out what may change freely: credentials and timeouts.
	Destination string
	// Address is the destination as a person reads it, where that differs.
	Address string
	// Secrets are credentials that the settings spell out or that follow from them.
	Secrets []string
}
