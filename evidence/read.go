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

// maxLine is the length of the longest line of an export. An event may hold a reply of 64 MiB several times.
const maxLine = 512 << 20

// line is any line of an export.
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

// whole reports whether the line is one kind of thing, with nothing beside it that no signature would cover.
func (l *line) whole() bool {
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

// lines reads an export, whatever line ends and byte-order mark a shell or an editor gave it.
type lines struct {
	*bufio.Scanner
	number int64
}

func newLines(r io.Reader) *lines {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder())))
	scanner.Buffer(make([]byte, 256<<10), maxLine)
	return &lines{Scanner: scanner}
}

// next gives the next line that is not empty, or nil after the last.
func (s *lines) next() (*line, error) {
	for s.Scan() {
		s.number++
		if len(bytes.TrimSpace(s.Bytes())) == 0 {
			continue
		}
		l := new(line)
		err := json.Unmarshal(s.Bytes(), l, json.RejectUnknownMembers(true))
		switch {
		case err != nil && s.Err() != nil: // a failure to read is no fault of the export
			return nil, s.Err()
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, fault(Cut, "the line breaks off")
		case err != nil || !l.whole():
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

// Read visits each entry of an export, and checks nothing. Its error may be a [*Fault].
func Read(export io.Reader, visit func(Entry) error) error {
	for s := newLines(export); ; {
		l, err := s.next()
		if l == nil {
			return at(err, s.number)
		}
		if l.Position != nil {
			if err := visit(l.entry()); err != nil {
				return err
			}
		}
	}
}
