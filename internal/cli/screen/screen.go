// Package screen writes untrusted text to a terminal. Much of the output comes from agents and targets, so control and
// invisible characters are escaped, and only this package can start a new line. Start at [Screen].
package screen

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

	"golang.org/x/term"

	"github.com/doorsill/doorsill/internal/base/escape"
)

const labelWidth = 13

// Screen writes to one output stream.
type Screen struct {
	w       io.Writer
	columns int // zero if the stream is not a terminal
	err     error
}

// New returns a Screen that wraps lines at the terminal's width, if to is a terminal.
func New(to io.Writer) *Screen {
	s := &Screen{w: to}
	if f, is := to.(*os.File); is {
		s.columns, _, _ = term.GetSize(int(f.Fd()))
	}
	return s
}

// Err returns the first write error.
func (s *Screen) Err() error { return s.err }

func (s *Screen) write(text string) {
	_, err := io.WriteString(s.w, text)
	s.err = cmp.Or(s.err, err)
}

func (s *Screen) writeWrapped(line string, indent int) {
	s.write(strings.Join(wrapLine(escape.Text(line), s.columns, indent), "\n") + "\n")
}

// Line writes exactly one line.
func (s *Screen) Line(format string, args ...any) { s.writeWrapped(fmt.Sprintf(format, args...), 2) }

// Unwrapped writes one line without wrapping, so that it can be copied. Do not pass it text from an agent or a target.
func (s *Screen) Unwrapped(format string, args ...any) {
	s.write(escape.Text(fmt.Sprintf(format, args...)) + "\n")
}

// Lines writes each line of text as [Screen.Line] does. The caller must ensure that no newline in it comes from an
// agent or a target.
func (s *Screen) Lines(text string) { eachLine(text, s.Line) }

// UnwrappedLines writes each line of a text as [Screen.Unwrapped] does.
func (s *Screen) UnwrappedLines(text string) { eachLine(text, s.Unwrapped) }

func eachLine(text string, write func(string, ...any)) {
	for line := range strings.Lines(text) {
		write("%s", strings.TrimSuffix(line, "\n"))
	}
}

// Prompt writes a question without a newline.
func (s *Screen) Prompt(question string) { s.write(escape.Text(question) + " ") }

// BlankLine writes an empty line.
func (s *Screen) BlankLine() { s.write("\n") }

// Field writes a label with its non-empty lines. It writes nothing if all are empty.
func (s *Screen) Field(label string, lines ...string) {
	for _, line := range lines {
		if line != "" {
			s.writeWrapped(fmt.Sprintf("%-*s %s", labelWidth-1, label, line), labelWidth)
			label = ""
		}
	}
}

// UnwrappedField writes a value that is meant to be copied, as [Screen.Unwrapped] does.
func (s *Screen) UnwrappedField(label, value string) {
	s.Unwrapped("%-*s %s", labelWidth-1, label, value)
}

// Table writes rows in columns.
func (s *Screen) Table(rows [][]string) {
	for _, line := range Columns(rows) {
		s.writeWrapped(line, 2)
	}
}

// Columns aligns the cells of the rows, and returns one line for each row.
func Columns(rows [][]string) (lines []string) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = io.WriteString(table, escape.Text(cell)+"\t") // a builder cannot fail
		}
		_, _ = io.WriteString(table, "\n")
	}
	_ = table.Flush()
	for line := range strings.Lines(aligned.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}

// JSON writes a value as one document.
func (s *Screen) JSON(value any) { s.write(s.encode(value, "") + "\n") }

func (s *Screen) encode(value any, indent string) string {
	var document strings.Builder
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, "  ")
	s.err = cmp.Or(s.err, encoder.Encode(value))
	return escapeHiddenJSON(strings.TrimSuffix(document.String(), "\n"))
}

// JSONWith writes object, which must not be empty, with one more member: a list that is streamed from items and so need
// not fit in memory.
func JSONWith[T any](s *Screen, object any, name string, items iter.Seq[T]) {
	s.write(fmt.Sprintf("%s,\n  %q: [", strings.TrimSuffix(s.encode(object, ""), "\n}"), name))
	between, end := "\n    ", "]\n}\n"
	for item := range items {
		s.write(between + s.encode(item, "    "))
		between, end = ",\n    ", "\n  ]\n}\n"
	}
	s.write(end)
}

// escapeHiddenJSON replaces hidden characters with JSON escapes, which does not change the document's value.
func escapeHiddenJSON(document string) string {
	var b strings.Builder
	for _, r := range document {
		if r == '\n' || !escape.IsHidden(r) { // a newline inside a string is already escaped
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}
