package connector

import (
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Kind describes one type of connector, such as http, to the release loader and the kernel.
//
// Only Open and Public may do I/O. The other functions run inside the kernel, so they must be pure and deterministic.
// Every function except Open may be nil.
type Kind struct {
	Name string
	// Fields lists the keys that a call may have.
	Fields []string
	// Conditions lists the fields that hold a condition on result, which the connector must test before it answers.
	// They are rendered by Scope.Deferred in the package expr.
	Conditions []string
	// Nullable lists the fields in which an absent value or list item is rendered as null, instead of being dropped.
	Nullable []string
	// Order, if set, names the one field that a worker receives as its request. Otherwise it receives all of them.
	Order string
	// Stateful means that calls share a session, so one call can change what the next one does.
	Stateful bool
	// Result maps each field of an answer, other than ok and body, to its type: "bool", "int", "string", "list", or
	// "strings" for a map of strings.
	Result map[string]string

	// Open validates a connector's settings, whose templates are already rendered, and returns the connector. It must
	// report each error at its node, and must not quote a value that may be secret. A muted node has a value that is
	// not available in this process. Open must not contact the target; that waits for the first call.
	Open func(settings *yamlfile.Node) Opened
	// Secret reports whether a value from the environment or a file is a secret. The path names the setting that it is
	// used in, such as "headers.Authorization", and before is the setting's text in front of it. If Secret is nil,
	// every such value is a secret.
	Secret func(path, before string) bool
	// Public overrides Secret: it reports whether such a value is known not to be a secret.
	Public func(value string) bool

	// CheckCall validates a call as it is written, before its templates are rendered, and reports each error at its
	// node. If read is true, the contract declares that the call changes nothing.
	CheckCall func(call *yamlfile.Node, read bool)
	// Pin returns the name of the target's definition that a call uses, such as an MCP tool, and the digest of that
	// definition when it was reviewed, if the call has one. See [DefinitionsRequest].
	Pin func(call *yamlfile.Node) (name, digest string)
	// Embed escapes a template's value for a call's field, where it follows the text before. It must fail if the value
	// could change the structure of the request. It is used only for the fields for which Escapes is true; the others
	// take their values unchanged.
	Embed   func(field, before string, value any) (string, error)
	Escapes func(field string) bool
	// CheckRequest validates a rendered request, and returns an error if it cannot be sent.
	CheckRequest func(request canon.Object) error
	// RejectsArguments reports whether an answer that is not ok rejects the call's values. The caller may then conclude
	// that retrying will not help.
	RejectsArguments func(result canon.Object) bool
	// Inconclusive reports whether an answer says nothing about what a read asked for, as with a server error. A
	// readback's conditions do not see such an answer, unless the call's own ok condition accepts it.
	Inconclusive func(result canon.Object) bool
	// NotFound reports whether an answer that is not ok means that the requested thing does not exist.
	NotFound func(result canon.Object) bool
	// ProvesNoEffect reports whether an answer alone proves that the call changed nothing, as a rollback does. If so,
	// busy reports whether a retry may succeed. No contract can treat such an answer as ok.
	ProvesNoEffect func(result canon.Object) (undone, busy bool)
	// NextPage returns the request for the page that result links to with the relation rel, or nil if there is no such
	// link.
	NextPage func(request, result canon.Object, rel string) (canon.Object, error)
}

// Opened is the result of [Kind.Open]: a connector, and what the release needs to know about it.
type Opened struct {
	// Connector is nil if the calls are made by a worker in another process.
	Connector Connector
	// Destination identifies the target, for example by its URL. Approvals are bound to it, so it must change if calls
	// would reach another system, and must leave out what may change freely: credentials and timeouts.
	Destination string
	// Address is the destination in a form for people to read, if that differs.
	Address string
	// Secrets lists the credentials that appear in the settings or are derived from them, so that the caller can redact
	// them.
	Secrets []string
	// MinSettle is how long after its deadline a call may still leave this machine. It must be set by a connector whose
	// calls use another program's sockets, which it cannot abort. The caller must wait at least this long before it
	// treats an attempt as settled, whatever the contract says.
	MinSettle time.Duration
	// ConfirmAbsence, if set, is called before a readback in which the finding absent would prove that an intent had no
	// effect. It may read from this connector through call. It returns nil if absent can be trusted now, and otherwise
	// an error that says why not.
	ConfirmAbsence func(intent string, call func(request canon.Object) Outcome) error
}

// OrphanTimeout is the usual [Opened.MinSettle]. By default, Linux retransmits from the socket of a process that has
// exited for under 110 seconds; this is that time, rounded up.
const OrphanTimeout = 2 * time.Minute

// MaxReply reads the setting max_reply, in bytes, and returns fallback if it is absent.
func MaxReply(settings *yamlfile.Node, fallback int) int {
	const highest = 64 << 20
	return settings.Get("max_reply").Int(1, highest, fallback)
}

// DefinitionsRequest returns the read that every kind with a [Kind.Pin] must support. The answer's body maps each of
// the names that the target defines to its digests. If fresh is true, the connector must not answer from a cache.
func DefinitionsRequest(names []any, fresh bool) canon.Object {
	return canon.Object{"define": names, "fresh": fresh}
}
