// Package screen writes for a terminal. Agents and targets wrote much of what
// is shown, so it trusts no text: whatever would act on the terminal or hide
// from the reader is spelled out, and only this package starts a line. It knows
// nothing of what the text means.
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

	"golang.org/x/term"

	"github.com/doorsill/doorsill/internal/base/escape"
)

const labelWidth = 13

// Screen is one stream of output.
type Screen struct {
	w       io.Writer
	columns int // zero if it is no terminal
	err     error
}

// New makes a screen, as wide as its terminal if it has one.
func New(to io.Writer) *Screen {
	s := &Screen{w: to}
	if f, is := to.(*os.File); is {
		s.columns, _, _ = term.GetSize(int(f.Fd()))
	}
	return s
}

// Err is the first failure to write.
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

// Unwrapped writes a line that is meant to be copied, so it is never folded. Give
// it nothing that an agent or a target wrote.
func (s *Screen) Unwrapped(format string, args ...any) {
	s.write(escape.Text(fmt.Sprintf(format, args...)) + "\n")
}

// Lines writes each line of a text as [Screen.Line] does. Only our own words may end a line in it.
func (s *Screen) Lines(text string) { eachLine(text, s.Line) }

// UnwrappedLines writes each line of a text as [Screen.Unwrapped] does.
func (s *Screen) UnwrappedLines(text string) { eachLine(text, s.Unwrapped) }

func eachLine(text string, write func(string, ...any)) {
	for line := range strings.Lines(text) {
		write("%s", strings.TrimSuffix(line, "\n"))
	}
}

// Prompt writes a question, and stays on its line.
func (s *Screen) Prompt(question string) { s.write(escape.Text(question) + " ") }

// BlankLine writes an empty line.
func (s *Screen) BlankLine() { s.write("\n") }

// Field writes lines beside a label, or nothing if they are all empty.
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

// Columns lines up the cells of some rows.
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

// JSONWith writes an object that has members as one document, and in it a list that need not fit in memory.
func JSONWith[T any](s *Screen, object any, name string, items iter.Seq[T]) {
	s.write(fmt.Sprintf("%s,\n  %q: [", strings.TrimSuffix(s.encode(object, ""), "\n}"), name))
	between, end := "\n    ", "]\n}\n"
	for item := range items {
		s.write(between + s.encode(item, "    "))
		between, end = ",\n    ", "\n  ]\n}\n"
	}
	s.write(end)
}
