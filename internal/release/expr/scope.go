package expr

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Scope declares the variables that an expression may use. It is not safe for concurrent use, but the expressions and
// templates that it compiles are.
type Scope struct {
	vars     Fields
	hint     string
	options  []cel.EnvOption
	env      *cel.Env
	provider *provider
	digest   *[sha256.Size]byte // see varsDigest
}

// NewScope returns a scope with these variables.
func NewScope(vars Fields) *Scope { return &Scope{vars: vars} }

// With returns a copy of the scope with these variables added or replaced.
func (s *Scope) With(vars Fields) *Scope {
	all := maps.Clone(s.vars)
	maps.Copy(all, vars)
	return &Scope{vars: all, hint: s.hint, options: slices.Clone(s.options)}
}

// WithHint returns a copy of the scope that appends a hint to each error about an unknown field.
func (s *Scope) WithHint(hint string) *Scope {
	more := s.With(nil)
	more.hint = "; " + hint
	return more
}

func (s *Scope) build() (err error) {
	if s.env != nil {
		return nil
	}
	s.provider = newProvider(baseEnv().CELTypeProvider())
	options := append(slices.Clone(s.options), cel.CustomTypeProvider(s.provider))
	for name, t := range s.vars {
		options = append(options, cel.Variable(name, s.provider.declare(name, t)))
	}
	s.env, err = baseEnv().Extend(options...)
	return err
}

var (
	undefinedField = regexp.MustCompile(`^undefined field '(.*)'`)
	undeclared     = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	unexpected     = regexp.MustCompile(`^Syntax error: (?:mismatched input|extraneous input|token recognition error at:) ('.*?')(?: expecting|$)`)
	otherSyntax    = regexp.MustCompile(`^syntax error at '([=&|]|(and|or|not|is)')`)
	noOverload     = regexp.MustCompile(`^found no matching overload for '_?([^']*?)_?' applied to '(.*)'`)
)

// explain rewrites an error from CEL's compiler so that it names the cause and the fix.
func (s *Scope) explain(message, text string) string {
	if match := undefinedField.FindStringSubmatch(message); match != nil {
		return fmt.Sprintf("there is no field %q; %s%s", match[1], s.provider.hints[match[1]], s.hint)
	}
	if match := undeclared.FindStringSubmatch(message); match != nil {
		if strings.Contains(text, match[1]+"(") {
			return fmt.Sprintf("there is no function %q here", match[1])
		}
		hint := yamlfile.Suggest(match[1], canon.Keys(s.vars))
		if !strings.Contains(text, match[1]+".") {
			hint = "put text in quotes, or " + hint
		}
		return fmt.Sprintf("there is no variable %q here; %s", match[1], hint)
	}
	if match := noOverload.FindStringSubmatch(message); match != nil {
		message = fmt.Sprintf("%s does not apply to %s", match[1], match[2])
		if strings.Contains(match[2], moneyType.TypeName()) {
			return message + `; write an amount as money("1000 GBP")`
		}
		return message + "; convert a value with int(), double() or string()"
	}
	if match := unexpected.FindStringSubmatch(message); match != nil {
		message = "syntax error at " + strings.Replace(match[1], "'<EOF>'", "the end", 1)
	}
	if otherSyntax.MatchString(message) {
		message += " (the operators are ==, !=, &&, || and !)"
	}
	return fmt.Sprintf("%s, in %.200q", message, text)
}
