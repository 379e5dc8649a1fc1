package yamlfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Diagnostic is one thing that is wrong with a file, or, as a warning, unwise.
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

// Diagnostics collects what readers find. As an error, it reads one fault a line.
type Diagnostics []Diagnostic

func (f Diagnostics) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

// HasErrors reports whether any fault is more than a warning.
func (f Diagnostics) HasErrors() bool {
	return slices.ContainsFunc(f, func(fault Diagnostic) bool { return !fault.Warning })
}

// Sorted is the faults by file and line, each once.
func (f Diagnostics) Sorted() Diagnostics {
	return slices.Compact(slices.SortedFunc(slices.Values(f), func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	}))
}

// Errorf reports what is wrong with this value. The message should name the fix.
func (n *Node) Errorf(format string, args ...any) { n.report(false, format, args) }

// Warnf reports what does not keep the file from loading.
func (n *Node) Warnf(format string, args ...any) { n.report(true, format, args) }

func (n *Node) report(warning bool, format string, args []any) {
	if !n.muted {
		*n.faults = append(*n.faults, Diagnostic{n.File, n.Line, n.Path, fmt.Sprintf(format, args...), warning})
	}
}

// Mute drops further faults of this value, which is unknown or already reported.
func (n *Node) Mute() { n.muted = true }

// Muted reports whether faults of this value are dropped.
func (n *Node) Muted() bool { return n.muted }

// Suggest names the choice that word is probably a misspelling of, or else the choices.
func Suggest(word string, choices []string) string {
	const listed = 30
	switch best := nearest(word, choices); {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(choices) == 0:
		return "there is none to choose from"
	case len(choices) > listed:
		return "choose from " + strings.Join(choices[:listed], ", ") + " and others"
	}
	return "choose from " + strings.Join(choices, ", ")
}

// nearest is the choice that a few slips would turn into word, or empty.
func nearest(word string, choices []string) (best string) {
	const longest = 100
	if len(word) > longest {
		return ""
	}
	least := min((len(word)+1)/3, 3) + 1 // one slip in two letters, two in five, three in eight
	for _, choice := range choices {
		if distance := slips(strings.ToLower(word), strings.ToLower(choice)); distance < least {
			best, least = choice, distance
		}
	}
	return best
}

// slips is the edit distance, in which letters in the wrong order count once.
func slips(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	if distance == 2 && len(a) == len(b) && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 1
	}
	return distance
}
