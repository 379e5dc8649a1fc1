package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/source"
)

// MaxCost bounds one evaluation, in CEL's units of about one step each.
const MaxCost = 1_000_000

// Scope is the variables that an expression may use. It is for one goroutine;
// what it compiles is for any.
type Scope struct {
	vars     Fields
	hint     string
	options  []cel.EnvOption
	env      *cel.Env
	provider *provider
}

// NewScope has these variables.
func NewScope(vars Fields) *Scope { return &Scope{vars: vars} }

// With is a scope that has these variables too.
func (s *Scope) With(vars Fields) *Scope {
	all := maps.Clone(s.vars)
	maps.Copy(all, vars)
	return &Scope{vars: all, hint: s.hint, options: slices.Clone(s.options)}
}

// Hinting adds a remark to each fault about a field that the scope lacks.
func (s *Scope) Hinting(hint string) *Scope {
	more := s.With(nil)
	more.hint = "; " + hint
	return more
}

func (s *Scope) build() (err error) {
	if s.env != nil {
		return nil
	}
	s.provider = newProvider(language().CELTypeProvider())
	options := append(slices.Clone(s.options), cel.CustomTypeProvider(s.provider))
	for name, t := range s.vars {
		options = append(options, cel.Variable(name, s.provider.declare(name, t)))
	}
	s.env, err = language().Extend(options...)
	return err
}

// Expr is a compiled expression.
type Expr struct {
	text    string // in its one spelling
	output  *types.Type
	uses    []string
	program cel.Program
}

// Expr compiles a node that holds a bare expression whose value must fit want.
// It returns nil if the node is absent or faulty.
func (s *Scope) Expr(n *source.Node, want *Type) *Expr {
	if !n.Exists() || n.Muted() {
		return nil
	}
	if n.Scalar() == nil {
		n.Fault("must be an expression; if it starts with [ or {, put it in quotes")
		return nil
	}
	text := canon.Text(n.Scalar())
	if parts, err := split(strings.TrimSpace(text)); err == nil && len(parts) == 1 && parts[0].code {
		text = parts[0].text // ${{ }} is not needed here, but it is clear what was meant
	}
	e := s.compile(n, text, want)
	if e != nil {
		n.Means(e.text)
	}
	return e
}

func (s *Scope) compile(n *source.Node, text string, want *Type) *Expr {
	if err := s.build(); err != nil {
		n.Fault("%v", err)
		return nil
	}
	checked, issues := s.env.Compile(text)
	if issues.Err() != nil {
		n.Fault("%s", s.explain(issues.Errors()[0].Message, text))
		return nil
	}
	e := &Expr{output: checked.OutputType()}
	if want != Any && e.output != types.DynType && !e.output.IsExactType(want.leaf) {
		n.Fault("gives %s, but must give %s", e.output, want.leaf)
		return nil
	}
	loops, err := e.inspect(checked.NativeRep(), []rune(text))
	options := []cel.ProgramOption{cel.CustomDecoratorV2(exact)}
	if loops { // without a loop, each step runs once
		options = append(options, cel.CostLimit(MaxCost))
	}
	if err == nil {
		e.program, err = s.env.Program(checked, options...)
	}
	if err == nil {
		e.text, err = cel.AstToString(checked)
	}
	if err != nil {
		n.Fault("%v", err)
		return nil
	}
	return e
}

var (
	undefinedField = regexp.MustCompile(`^undefined field '(.*)'`)
	undeclared     = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	noOverload     = regexp.MustCompile(`^found no matching overload for '_?([^']*?)_?' applied to '(.*)'`)
	floatLiteral   = regexp.MustCompile(`^-?\d*\.?\d+(?:[eE][+-]?\d+)?`)
)

// explain puts the checker's message in our words, with the fix.
func (s *Scope) explain(message, text string) string {
	if match := undefinedField.FindStringSubmatch(message); match != nil {
		return fmt.Sprintf("there is no field %q; %s%s", match[1], s.provider.hints[match[1]], s.hint)
	}
	if match := undeclared.FindStringSubmatch(message); match != nil {
		if strings.Contains(text, match[1]+"(") {
			return fmt.Sprintf("there is no function %q here", match[1])
		}
		return fmt.Sprintf("there is no variable %q here (text needs quotes); %s", match[1], source.Suggest(match[1], canon.Keys(s.vars)))
	}
	if match := noOverload.FindStringSubmatch(message); match != nil {
		message = fmt.Sprintf("%s does not apply to %s", match[1], match[2])
		if strings.Contains(match[2], moneyType.TypeName()) {
			return message + `; write an amount as money("1000 GBP")`
		}
		return message + "; convert one with int(), double() or string()"
	}
	return fmt.Sprintf("%s, in %.200q", message, text)
}

// inspect notes the variables that are used and whether anything loops. It
// refuses a decimal literal that CEL's parser has rounded.
func (e *Expr) inspect(tree *ast.AST, text []rune) (loops bool, err error) {
	ast.PreOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		switch node.Kind() {
		case ast.ComprehensionKind:
			loops = true
		case ast.IdentKind:
			e.uses = append(e.uses, node.AsIdent())
		case ast.LiteralKind:
			if literal, is := node.AsLiteral().(types.Double); is {
				at, _ := tree.SourceInfo().GetOffsetRange(node.ID())
				err = errors.Join(err, checkLiteral(floatLiteral.FindString(string(text[at.Start:])), float64(literal)))
			}
		}
	}))
	return loops, err
}

func checkLiteral(written string, parsed float64) error {
	digits := func(text string) string {
		mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
		return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	}
	if written != "" && digits(written) != digits(strconv.FormatFloat(parsed, 'e', -1, 64)) {
		return fmt.Errorf("%s has too many digits for a literal; write double(%q)", written, written)
	}
	return nil
}

func (e *Expr) String() string { return e.text }

// Uses reports whether the expression names this variable.
func (e *Expr) Uses(variable string) bool { return e != nil && slices.Contains(e.uses, variable) }

// Type is what the expression gives, as far as that survives a trip through JSON.
func (e *Expr) Type() *Type {
	for _, t := range []*Type{Bool, Int, Number, String, Time, Money} {
		if e != nil && e.output.IsExactType(t.leaf) {
			return t
		}
	}
	return Any
}

func (e *Expr) eval(vars Vars) (ref.Val, error) {
	value, _, err := e.program.Eval(map[string]any(vars))
	if err != nil {
		return nil, fmt.Errorf("%.200s: %w", e.text, err)
	}
	return value, nil
}

// Eval gives the value, or reports that it is an absent optional.
func (e *Expr) Eval(vars Vars) (value any, present bool, err error) {
	result, err := e.eval(vars)
	if err == nil {
		value, err = export(result)
	}
	if errors.Is(err, errAbsent) {
		return nil, false, nil
	}
	return value, err == nil, err
}

// Test gives a condition's value. A nil condition does not hold.
func (e *Expr) Test(vars Vars) (bool, error) {
	if e == nil {
		return false, nil
	}
	value, err := e.eval(vars)
	if err != nil {
		return false, err
	}
	holds, is := value.(types.Bool)
	if !is {
		return false, fmt.Errorf("%.200s: gives %s, not true or false", e.text, value.Type().TypeName())
	}
	return bool(holds), nil
}
