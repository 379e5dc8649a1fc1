package evidence

import (
	"errors"
	"fmt"
)

// Cause names a way in which an export fails.
type Cause string

// The causes.
const (
	Unreadable     Cause = "unreadable"      // a line is not of this format
	Cut            Cause = "cut"             // it ends before its checkpoint
	Edited         Cause = "edited"          // an event is not the one that its hash stands for
	Removed        Cause = "removed"         // an event is missing
	Reordered      Cause = "reordered"       // an event is out of its place
	Added          Cause = "added"           // there is something that the checkpoint does not cover
	ContentEdited  Cause = "content_edited"  // content is not what its event stands for
	ContentRemoved Cause = "content_removed" // content is gone, and no erasure is on record
	Rewritten      Cause = "rewritten"       // the events fit their hashes, and those do not fit the checkpoint
	Foreign        Cause = "foreign"         // some of it is another log's, or no key that was given has signed it
	BadSignature   Cause = "bad_signature"   // a key that was given did not sign this text
	Short          Cause = "short"           // it ends before the kept checkpoint
	Forked         Cause = "forked"          // it is not the history that the kept checkpoint stands for
	BrokenChain    Cause = "broken_chain"    // an attempt lacks its candidate, decision, approval or gate
)

// Fault is the first thing that is wrong with an export.
type Fault struct {
	Cause Cause `json:"cause"`
	// Line counts from one. It is zero where no single line is at fault.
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

// at puts a fault on a line.
func at(err error, line int64) error {
	if f, is := errors.AsType[*Fault](err); is {
		f.Line = line
	}
	return err
}
