package yamlfile

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// These hints explain common mistakes in YAML. None quotes the file, because any line of it may hold a secret.
const (
	quoteHint   = "put the whole value in quotes"
	tagHint     = "YAML reads a leading ! as a tag and drops it; " + quoteHint
	commentHint = "YAML reads the # as the start of a comment and drops the rest; " + quoteHint
)

// tagged reports whether a node has an explicit tag other than !!str. That includes the bare tag in "! a".
func tagged(y *yaml.Node) bool {
	return (y.Style&yaml.TaggedStyle != 0 || y.Tag == "!") && y.Tag != "!!str"
}

var (
	commentAlone = regexp.MustCompile(`^[^#]*[:-][ \t]+#\$\{\{`)
	tightComment = regexp.MustCompile(`^#[^\s#]`)
)

// truncatedByComment reports whether the comment after a scalar was probably meant to be part of it. That is so if the
// comment starts with an expression, or if it has no space after its # and is in a template or an open string.
func (r *reader) truncatedByComment(y *yaml.Node) bool {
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

// syntaxHints maps the look of a line that fails to parse to the likely fix. The most certain patterns come first.
var syntaxHints = []struct {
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

// reportSyntaxError reports a parse error at its line, with a hint if one fits.
func (r *reader) reportSyntaxError(at *Node, err error, data []byte) {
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
		// The parser notices an unclosed bracket or quote only further down, so try the line that opened it first.
		lines = append([]int{max(load.ContextMark.Line, 1)}, lines...)
	}
	for _, at.Line = range lines {
		for _, h := range syntaxHints {
			if h.line.MatchString(r.line(at.Line)) {
				at.Errorf("not valid YAML (%s): %s", load.Message, h.hint)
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
