// Package evidence defines the format of Doorsill's record (its signed audit log), and verifies exports of it offline.
// It does not import the server. Start with [Event], [Verifier] and [NewEnvelope]. docs/record.md specifies the format.
//
// An event is a CloudEvents 1.0 document in canonical JSON, and is stored exactly as [Event.Bytes] returns it. It holds
// ids and digests. Whatever people and systems wrote (arguments, facts, results, notes) is the event's content. Content
// is stored separately, and the event has only a salted digest of it, so that it can be erased.
package evidence

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Type is the kind of an event. Its CloudEvents type is "doorsill.TYPE.v1".
type Type string

// The types of event.
const (
	CandidateRecorded Type = "candidate.recorded"
	DecisionMade      Type = "decision.made"
	StateRead         Type = "state.read"
	ReadReturned      Type = "read.returned"
	ApprovalGiven     Type = "approval.given"
	ApprovalRefused   Type = "approval.refused"
	ApprovalRevoked   Type = "approval.revoked"
	GatePassed        Type = "gate.passed"
	GateHeld          Type = "gate.held"
	AttemptReported   Type = "attempt.reported"
	ReadbackMade      Type = "readback.made"
	IntentTimedOut    Type = "intent.timed_out"
	IntentCancelled   Type = "intent.cancelled"
	IntentResolved    Type = "intent.resolved"
	IntentRekeyed     Type = "intent.rekeyed"
	IntentRestored    Type = "intent.restored"
	GrantIssued       Type = "grant.issued"
	GrantRevoked      Type = "grant.revoked"
	PersonEnrolled    Type = "person.enrolled"
	PersonSignedIn    Type = "person.signed_in"
	PersonRemoved     Type = "person.removed"
	WorkerEnrolled    Type = "worker.enrolled"
	WorkerRemoved     Type = "worker.removed"
	SendingHalted     Type = "sending.halted"
	SendingResumed    Type = "sending.resumed"
	DatabaseRestored  Type = "database.restored"
	KeyAdded          Type = "key.added"
	ReleaseActivated  Type = "release.activated"

	ReleasePushed   Type = "release.pushed"
	ReleaseApproved Type = "release.approved"
	ReleaseUnpinned Type = "release.unpinned"
	TrialBegan      Type = "trial.began"
	TrialEnded      Type = "trial.ended"

	CompensationAdmitted Type = "compensation.admitted"
	RequestRefused       Type = "request.refused"
	ContentErased        Type = "content.erased"
	RecordCopied         Type = "record.copied"

	AdvanceGiven     Type = "advance.given"
	AdvanceWithdrawn Type = "advance.withdrawn"
	CaseUpdated      Type = "case.updated"
	ClaimAdded       Type = "claim.added"
	OutputRecorded   Type = "output.recorded"
	ContextCompiled  Type = "context.compiled"

	RuntimeRegistered Type = "runtime.registered"
	RuntimeRemoved    Type = "runtime.removed"
	RouteChosen       Type = "route.chosen"

	TurnOpened Type = "turn.opened"
	RunChanged Type = "run.changed"

	AssemblyFailed Type = "assembly.failed"
)

// Event is one entry of the record.
type Event struct {
	ID string
	// Source names the installation, as a URN.
	Source  string
	Type    Type
	Subject string
	Time    time.Time
	// Trace is the W3C traceparent of the proposal that caused the event, if it had one.
	Trace string
	// Data holds JSON values, with numbers as json.Number. If the event has
	// content, Data["content"] is its [ContentDigest].
	Data map[string]any
}

// Bytes returns the event as it is stored and hashed.
func (e Event) Bytes() []byte {
	attributes := canon.Object{
		"specversion":     "1.0",
		"id":              e.ID,
		"source":          e.Source,
		"type":            "doorsill." + string(e.Type) + ".v1",
		"subject":         e.Subject,
		"time":            e.Time.UTC().Format(time.RFC3339Nano),
		"datacontenttype": "application/json",
		"data":            e.Data,
	}
	if e.Trace != "" {
		attributes["traceparent"] = e.Trace
	}
	return canon.Bytes(attributes)
}

// ParseEvent parses the output of [Event.Bytes].
func ParseEvent(stored []byte) (Event, error) {
	var e struct {
		ID      string         `json:"id"`
		Source  string         `json:"source"`
		Type    string         `json:"type"`
		Subject string         `json:"subject"`
		Time    time.Time      `json:"time"`
		Trace   string         `json:"traceparent"`
		Data    map[string]any `json:"data"`
	}
	err := canon.Decode(stored, &e)
	kind, unknown := parseType(e.Type)
	return Event{e.ID, e.Source, kind, e.Subject, e.Time, e.Trace, e.Data}, cmp.Or(err, unknown)
}

func parseType(full string) (Type, error) {
	versioned, ours := strings.CutPrefix(full, "doorsill.")
	short, known := strings.CutSuffix(versioned, ".v1")
	if !ours || !known {
		return "", fmt.Errorf("the event's type is %.100q, and this version reads only doorsill.TYPE.v1", full)
	}
	return Type(short), nil
}

// SaltSize is the size in bytes of the random salt in a [ContentDigest].
const SaltSize = 16

// ContentDigest returns the digest that binds content, which must be canonical JSON, to its event. After the salt and
// the content are erased, the digest reveals nothing about either.
func ContentDigest(salt [SaltSize]byte, content []byte) string {
	hash := sha256.New()
	hash.Write([]byte("doorsill/v1/content\n"))
	hash.Write(salt[:])
	hash.Write(content)
	return "sha256:" + hex.EncodeToString(hash.Sum(nil))
}
