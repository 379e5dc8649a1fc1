package yamlfile

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// No hint quotes the file, since any line of it may hold a secret.
const (
	quoteHint   = "put the whole value in quotes"
	tagHint     = "YAML reads a leading ! as a tag and drops it; " + quoteHint
	commentHint = "YAML reads the # as the start of a comment and drops the rest; " + quoteHint
)

// tagged also finds the bare tag in "! a".
func tagged(y *yaml.Node) bool {
	return (y.Style&yaml.TaggedStyle != 0 || y.Tag == "!") && y.Tag != "!!str"
}

var (
	commentAlone = regexp.MustCompile(`^[^#]*[:-][ \t]+#\$\{\{`)
	tightComment = regexp.MustCompile(`^#[^\s#]`)
)

// eaten reports whether the comment after a scalar was meant as part of it: it
// starts with an expression, or follows its # at once in a template or a string.
func (r *reader) eaten(y *yaml.Node) bool {
	switch comment := y.LineComment; {
	case y.Style != 0:
		return false
	case y.Value == "": // the parser gives this comment to a neighbour
		return commentAlone.MatchString(r.line(y.Line))
	case tightComment.MatchString(comment):
		return strings.Contains(y.Value+comment, "${{") || strings.Count(y.Value, `"`)%2 == 1
	default:
		return strings.HasPrefix(strings.TrimLeft(comment, "# "), "${{")
	}
}

// causes lists what a line that YAML refuses may look like, the surest first.
var causes = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`[\[{][^"']* #\$\{\{`), commentHint},
	{regexp.MustCompile(`(^|[:\-\[,]) *![\w(! ]`), tagHint},
	{regexp.MustCompile(`(: +|- +|\[|, +)\*([^\w]|$)`), "YAML reads a leading * as an alias; " + quoteHint},
	{regexp.MustCompile(`: +".*\\[^"\\nt]`), "YAML reads \\ as an escape in double quotes; use single quotes"},
	{regexp.MustCompile(`[:-] +[\[{]([^"']|"[^"]*"|'[^']*')*\$\{\{`), "inside { } or [ ], a value with ${{ }} needs quotes"},
	{regexp.MustCompile(`\w: +[^\[{].*: |: +(["'].*["']|\[.*\]) *[^ #,}\]\r]`), "if this is one value, " + quoteHint},
}

func (r *reader) syntax(at *Node, err error, data []byte) {
	load, is := errors.AsType[*yaml.LoadError](err)
	switch {
	case !is:
		at.Errorf("not valid YAML: %v", err)
		return
	case load.Stage == yaml.ReaderStage:
		at.Line += bytes.Count(data[:min(load.Mark.Index, len(data))], []byte("\n"))
		at.Errorf("not valid YAML: %s; save the file as UTF-8 text", load.Message)
		return
	}
	lines := []int{max(load.Mark.Line, 1)}
	if strings.Contains(load.ContextMsg, "flow") || strings.Contains(load.ContextMsg, "quoted") {
		// What is never closed is only noticed further down.
		lines = append([]int{max(load.ContextMark.Line, 1)}, lines...)
	}
	for _, at.Line = range lines {
		for _, cause := range causes {
			if cause.line.MatchString(r.line(at.Line)) {
				at.Errorf("not valid YAML (%s): %s", load.Message, cause.hint)
				return
			}
		}
	}
	at.Line = lines[0]
	at.Errorf("not valid YAML: %s", strings.TrimSpace(load.Message+" "+load.ContextMsg))
}

func (r *reader) line(number int) string {
	if number < 1 || number > len(r.lines) {
		return ""
	}
	return r.lines[number-1]
}
