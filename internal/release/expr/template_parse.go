package expr

import (
	"errors"
	"regexp"
	"strings"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// part is a piece of a template's string: literal text, or an expression if code is true.
type part struct {
	text string
	code bool
	expr *Expr
}

// split divides text into literal parts and the expressions inside ${{ }}.
func split(text string) ([]part, error) {
	var parts []part
	for text != "" {
		literal, rest, opened := strings.Cut(text, "${{")
		if literal != "" {
			parts = append(parts, part{text: literal})
		}
		if !opened {
			break
		}
		end := closingIndex(rest)
		if end < 0 {
			return nil, errors.New(`a ${{ is never closed; end it with }}, or write ${{ "${{" }} for the characters themselves`)
		}
		parts = append(parts, part{text: rest[:end], code: true})
		text = rest[end+len("}}"):]
	}
	return parts, nil
}

// Escape returns a template that renders as exactly this text.
func Escape(text string) string { return strings.ReplaceAll(text, "${{", `${{ "${{" }}`) }

// closingIndex returns the index of the first }} that is outside any string or map literal, or -1.
func closingIndex(code string) int {
	var quote byte
	depth := 0
	for i := 0; i < len(code); i++ {
		switch c := code[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(code[i:], "}}"):
			return i
		}
	}
	return -1
}

// forgottenTemplate matches a variable that is written bare, or in the $NAME, ${ } or {{ }} syntax of other tools.
var forgottenTemplate = regexp.MustCompile(`^(\w+)\.[\w.?]+$|(?:\$\{|\{\{) *(\w+)\.|(\$\{[A-Z_][A-Z\d_]*\}|\B\$[A-Z_][A-Z\d_]+\b)`)

// checkLiteralText warns of text that was probably meant to be evaluated.
func (s *Scope) checkLiteralText(n *yamlfile.Node, text string) {
	match := forgottenTemplate.FindStringSubmatch(text)
	switch {
	case match == nil:
	case s.vars[match[1]+match[2]] != nil:
		n.Warnf("is plain text; to evaluate it, put it in ${{ }}")
	case match[3] != "" && s.vars["env"] != nil:
		n.Warnf("is plain text; to use an environment variable, write ${{ env.NAME }}")
	}
}
