package evidence

import (
	"encoding/json"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Entry is an event with its position in the log. It is one line of an export.
type Entry struct {
	// Position counts from zero.
	Position int64
	// Hash is the RFC 6962 leaf hash of Event.
	Hash tlog.Hash
	// Event is the output of [Event.Bytes].
	Event json.RawMessage
	// Salt and Content are nil if the event has no content, or if the content has been erased.
	Salt    []byte
	Content json.RawMessage
	// Proof is the inclusion proof from Hash to the checkpoint's root. Only receipts have it.
	Proof tlog.RecordProof
}

// Line encodes the entry as a line of an export, including the newline.
func (e Entry) Line() []byte {
	line := fmt.Appendf(make([]byte, 0, len(e.Event)+len(e.Content)+160), `{"position":%d,"hash":"%s","event":%s`, e.Position, e.Hash, e.Event)
	if e.Content != nil {
		line = fmt.Appendf(line, `,"salt":%s,"content":%s`, canon.Encode(e.Salt), e.Content)
	}
	if e.Proof != nil {
		line = fmt.Appendf(line, `,"proof":%s`, canon.Encode(e.Proof))
	}
	return append(line, "}\n"...)
}

// Line encodes the receipt as a line of a receipts file, including the newline.
func (r Receipt) Line() []byte { return fmt.Appendf(nil, "{\"receipt\":%s}\n", canon.Bytes(r)) }

// LastLine encodes the last line of an export, which holds the signed checkpoint. For receipts it also holds the seal,
// which is a signed [SealText].
func LastLine(checkpoint, seal string) []byte {
	last := canon.Object{"checkpoint": checkpoint}
	if seal != "" {
		last["seal"] = seal
	}
	return append(canon.Bytes(last), '\n')
}
