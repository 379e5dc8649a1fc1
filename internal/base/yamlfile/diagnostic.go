package yamlfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Diagnostic is one error or warning about a file.
type Diagnostic struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	Warning bool   `json:"warning,omitzero"`
}

func (f Diagnostic) String() string {
	text := fmt.Sprintf("%s:%d: ", f.File, f.Line)
	if f.Warning {
		text += "warning: "
	}
	if f.Field != "" {
		text += f.Field + ": "
	}
	return text + f.Message
}

// Diagnostics is a list of errors and warnings. Its Error method prints one per line.
type Diagnostics []Diagnostic

func (f Diagnostics) Error() string {
	lines := make([]string, len(f))
	for i, diag := range f {
		lines[i] = diag.String()
	}
	return strings.Join(lines, "\n")
}

// HasErrors reports whether the list has anything other than warnings.
func (f Diagnostics) HasErrors() bool {
	return slices.ContainsFunc(f, func(diag Diagnostic) bool { return !diag.Warning })
}

// Sorted returns the diagnostics ordered by file and line, without duplicates.
func (f Diagnostics) Sorted() Diagnostics {
	return slices.Compact(slices.SortedFunc(slices.Values(f), func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	}))
}

// Errorf reports an error at this node. The message should say how to fix it.
func (n *Node) Errorf(format string, args ...any) { n.report(false, format, args) }

// Rejectf is [Node.Errorf] followed by [Node.Mute], for an error that would cause further ones.
func (n *Node) Rejectf(format string, args ...any) {
	n.Errorf(format, args...)
	n.Mute()
}

// Warnf reports a problem that does not prevent the file from loading.
func (n *Node) Warnf(format string, args ...any) { n.report(true, format, args) }

func (n *Node) report(warning bool, format string, args []any) {
	if !n.muted {
		*n.diags = append(*n.diags, Diagnostic{n.File, n.Line, n.Path, fmt.Sprintf(format, args...), warning})
	}
}

// Mute suppresses further diagnostics for this node. Use it when the value is unknown, or has already been reported.
func (n *Node) Mute() { n.muted = true }

// Muted reports whether diagnostics for this node are suppressed.
func (n *Node) Muted() bool { return n.muted }

// Suggest returns a hint for an unknown word: the choice that it is probably a misspelling of, or else the list of
// choices.
func Suggest(word string, choices []string) string {
	const maxListed = 30
	switch best := nearest(word, choices); {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(choices) == 0:
		return "there are no choices"
	case len(choices) > maxListed:
		return "choose from " + strings.Join(choices[:maxListed], ", ") + " and others"
	}
	return "choose from " + strings.Join(choices, ", ")
}

// nearest returns the choice that is within a few typos of word, or "".
func nearest(word string, choices []string) (best string) {
	const maxWordLength = 100
	if len(word) > maxWordLength {
		return ""
	}
	least := min((len(word)+1)/3, 3) + 1 // one typo in two letters, two in five, three in eight
	for _, choice := range choices {
		if distance := editDistance(strings.ToLower(word), strings.ToLower(choice)); distance < least {
			best, least = choice, distance
		}
	}
	return best
}

// editDistance is the Levenshtein distance, except that two swapped letters count as one edit.
func editDistance(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	letters := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	if distance == 2 && slices.Equal(letters(a), letters(b)) {
		return 1
	}
	return distance
}
