package evidence

import (
	"errors"
	"fmt"
)

// Cause is a way in which an export can fail verification.
type Cause string

// The causes of a [Fault].
const (
	Unreadable     Cause = "unreadable"      // a line is not in the export format
	Cut            Cause = "cut"             // the file ends before its checkpoint
	Edited         Cause = "edited"          // an event does not match its hash
	Removed        Cause = "removed"         // an event is missing
	Reordered      Cause = "reordered"       // an event is in the wrong position
	Added          Cause = "added"           // there is something that the checkpoint does not cover
	ContentEdited  Cause = "content_edited"  // content does not match the digest in its event
	ContentRemoved Cause = "content_removed" // content is missing, and no erasure is recorded
	Rewritten      Cause = "rewritten"       // the events match their hashes, but the hashes do not match the checkpoint
	Foreign        Cause = "foreign"         // part of the file belongs to another log, or none of the given keys signed it
	BadSignature   Cause = "bad_signature"   // the signature of a given key does not match the text
	Short          Cause = "short"           // the log has fewer events than the kept checkpoint
	Forked         Cause = "forked"          // the log's history differs from that of the kept checkpoint
	BrokenChain    Cause = "broken_chain"    // an attempt lacks its candidate, decision, approval or gate
)

// Fault is the first problem that verification found in an export.
type Fault struct {
	Cause Cause `json:"cause"`
	// Line starts at 1. It is zero if the problem is not on one particular line.
	Line    int64  `json:"line,omitempty"`
	Message string `json:"message"`
}

func (f *Fault) Error() string {
	if f.Line == 0 {
		return f.Message
	}
	return fmt.Sprintf("line %d: %s", f.Line, f.Message)
}

func fault(cause Cause, format string, args ...any) error {
	return &Fault{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// atLine sets the line number of err if it is a [*Fault], and returns err.
func atLine(err error, line int64) error {
	if f, is := errors.AsType[*Fault](err); is {
		f.Line = line
	}
	return err
}
