package expr

import (
	"errors"
	"regexp"
	"strings"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

type part struct {
	text string
	code bool
	expr *Expr
}

// split cuts text into what is literal and what is code.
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
		end := closing(rest)
		if end < 0 {
			return nil, errors.New(`a ${{ is never closed; end it with }}, or write ${{ "${{" }} for the characters themselves`)
		}
		parts, text = append(parts, part{text: rest[:end], code: true}), rest[end+len("}}"):]
	}
	return parts, nil
}

// closing finds the }} that is in neither a string nor a map of the code.
func closing(code string) int {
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

// lookalike finds a variable that stands alone or in other tools' brackets.
var lookalike = regexp.MustCompile(`^(\w+)\.[\w.?]+$|(?:\$\{|\{\{) *(\w+)\.|\$\{([A-Z_][A-Z\d_]*)\}`)

// checkLiteralText warns of text that was probably meant to be evaluated.
func (s *Scope) checkLiteralText(n *yamlfile.Node, text string) {
	match := lookalike.FindStringSubmatch(text)
	switch {
	case match == nil:
	case s.vars[match[1]+match[2]] != nil:
		n.Warnf("is taken as text; to have it evaluated, write it in ${{ }}")
	case match[3] != "" && s.vars["env"] != nil:
		n.Warnf("is taken as text; for a variable of the environment, write ${{ env.NAME }}")
	}
}
