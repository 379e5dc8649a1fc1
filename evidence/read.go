package evidence

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine limits the length of a line of an export. One event can hold several copies of a 64 MiB response.
const maxLine = 512 << 20

// line is any line of an export: an entry, a receipt or the final checkpoint.
type line struct {
	Position   *int64           `json:"position"`
	Hash       tlog.Hash        `json:"hash"`
	Event      jsontext.Value   `json:"event"`
	Salt       []byte           `json:"salt"`
	Content    jsontext.Value   `json:"content"`
	Proof      tlog.RecordProof `json:"proof"`
	Receipt    jsontext.Value   `json:"receipt"`
	Checkpoint string           `json:"checkpoint"`
	Seal       string           `json:"seal"`
}

func (l *line) entry() Entry {
	return Entry{*l.Position, l.Hash, []byte(l.Event), l.Salt, []byte(l.Content), l.Proof}
}

// wellFormed reports whether the line is exactly one of an entry, a receipt and a checkpoint. Any extra field would not
// be covered by a signature.
func (l *line) wellFormed() bool {
	entry := l.Position != nil || l.Hash != tlog.Hash{} || l.Event != nil || l.Salt != nil || l.Content != nil || l.Proof != nil
	last := l.Checkpoint != "" || l.Seal != ""
	switch {
	case entry:
		return !last && l.Receipt == nil && l.Position != nil && l.Event != nil && (l.Salt == nil) == (l.Content == nil)
	case last:
		return l.Receipt == nil && l.Checkpoint != ""
	}
	return l.Receipt != nil
}

// lineReader reads the lines of an export. It accepts the line endings and byte-order marks that a shell or an editor
// may have added.
type lineReader struct {
	*bufio.Scanner
	number int64
}

func newLineReader(r io.Reader) *lineReader {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder())))
	scanner.Buffer(make([]byte, 256<<10), maxLine)
	return &lineReader{Scanner: scanner}
}

// next returns the next non-empty line, or nil at the end.
func (s *lineReader) next() (*line, error) {
	for s.Scan() {
		s.number++
		if len(bytes.TrimSpace(s.Bytes())) == 0 {
			continue
		}
		l := new(line)
		err := json.Unmarshal(s.Bytes(), l, json.RejectUnknownMembers(true))
		switch {
		case err != nil && s.Err() != nil: // a read error is not a fault in the export
			return nil, s.Err()
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, fault(Cut, "the line is incomplete")
		case err != nil || !l.wellFormed():
			return nil, fault(Unreadable, "this is not a line of a Doorsill export")
		}
		return l, nil
	}
	if errors.Is(s.Err(), bufio.ErrTooLong) {
		s.number++
		return nil, fault(Unreadable, "the line is longer than %d MiB", maxLine>>20)
	}
	return nil, s.Err()
}

// Read calls visit for each entry of an export, without verifying anything. A malformed line gives a [*Fault].
func Read(export io.Reader, visit func(Entry) error) error {
	for s := newLineReader(export); ; {
		l, err := s.next()
		if l == nil {
			return atLine(err, s.number)
		}
		if l.Position != nil {
			if err := visit(l.entry()); err != nil {
				return err
			}
		}
	}
}
