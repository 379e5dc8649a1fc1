package connector

import (
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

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
	// Stateful says that calls share a session, so one can change what the next one does.
	Stateful bool
	// Result names what an answer holds besides ok and body, each with its type:
	// "bool", "int", "string", "list" or "strings", a map from names to strings.
	Result map[string]string

	// Open checks the settings, whose templates are already rendered, and reports
	// each fault at its node. A muted node holds a value that is not available
	// here. Open reaches nothing outside; that waits for the first call.
	Open func(settings *yamlfile.Node) Opened
	// Secret reports whether a value from the environment or a file is a secret
	// when it follows the text before in the setting at path, such as
	// "headers.Authorization". If Secret is nil, every such value is.
	Secret func(path, before string) bool
	// Public reports whether such a value is no secret after all.
	Public func(value string) bool

	// CheckCall reports the faults of a call as it is written. A call that is
	// declared to change nothing is a read.
	CheckCall func(call *yamlfile.Node, read bool)
	// Pin gives what a call, as it is written, names of its target, and the digest
	// of the definition that was reviewed, if it has one. See [DefinitionsRequest].
	Pin func(call *yamlfile.Node) (name, digest string)
	// Embed spells a value that follows the text before in a call's field. A
	// field for which Escapes is false takes its values as they are.
	Embed   func(field, before string, value any) (string, error)
	Escapes func(field string) bool
	// CheckRequest refuses a rendered request that cannot be sent as it is.
	CheckRequest func(request canon.Object) error
	// RejectsArguments reports whether an answer that is not ok finds fault with the call's values, so that waiting will not help.
	RejectsArguments func(result canon.Object) bool
	// Inconclusive reports whether an answer says nothing of what a read asked, as an error of the server does.
	// A readback's conditions do not see such an answer, unless the call's own ok accepts it.
	Inconclusive func(result canon.Object) bool
	// NotFound reports whether an answer that is not ok says that there is no such thing.
	NotFound func(result canon.Object) bool
	// ProvesNoEffect reports whether an answer proves by itself that the call changed
	// nothing, and if so whether the target may be asked again. No contract can call such an answer ok.
	ProvesNoEffect func(result canon.Object) (undone, busy bool)
	// NextPage is the request for the page that result links to under rel, or nil
	// if there is no such link.
	NextPage func(request, result canon.Object, rel string) (canon.Object, error)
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
	// MinSettle is for a connector whose calls go through the sockets of another program, which it cannot abort.
	// It is how long after its deadline a call may still leave this machine, whatever the contract says.
	MinSettle time.Duration
	// ConfirmAbsence, unless nil, is asked before a readback whose absent would show that an intent had no effect.
	// It makes reads of this connector through call, and says why an absent would show nothing now, or gives nil.
	ConfirmAbsence func(intent string, call func(request canon.Object) Outcome) error
}

// OrphanTimeout is how long Linux, by default, retransmits from a socket whose process has ended: under 110 s, rounded up.
const OrphanTimeout = 2 * time.Minute

// MaxReply reads the setting max_reply, in bytes.
func MaxReply(settings *yamlfile.Node, otherwise int) int {
	const highest = 64 << 20
	return settings.Get("max_reply").Int(1, highest, otherwise)
}

// DefinitionsRequest is the read that a kind with pins answers with a body that has the
// digest of each of these names which its target defines.
func DefinitionsRequest(names []any, fresh bool) canon.Object {
	return canon.Object{"define": names, "fresh": fresh}
}
