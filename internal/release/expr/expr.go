package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Expr is a compiled expression.
type Expr struct {
	text    string // in canonical form
	output  *types.Type
	uses    []string   // variables, and their fields as in state.invoice
	paths   [][]string // see pathsIn
	ranges  []int64    // the ids of the steps that produce the range of a loop
	program cel.Program
}

// Expr compiles the expression at n, which needs no ${{ }}, and checks that its type is want. It returns nil if the
// node is absent or invalid, and reports any error on n.
func (s *Scope) Expr(n *yamlfile.Node, want *Type) *Expr {
	if !n.Exists() || n.Muted() {
		return nil
	}
	if n.Scalar() == nil {
		n.Errorf("must be an expression; if it starts with [ or {, put it in quotes")
		return nil
	}
	text := canon.Text(n.Scalar())
	if parts, err := split(strings.TrimSpace(text)); err == nil && len(parts) == 1 && parts[0].code {
		text = parts[0].text // ${{ }} is not needed here, but is accepted.
	}
	e := s.compile(n, text, want)
	if e == nil {
		n.Mute() // A rule is compiled once for each of its actions. Report its error only once.
		return nil
	}
	n.SetCanonical(e.text)
	return e
}

func (s *Scope) compile(n *yamlfile.Node, text string, want *Type) *Expr {
	if len(s.options) > 0 { // A function that was added to the scope cannot be part of a key.
		return s.compileUncached(n, text, want)
	}
	key := cacheKey{s.varsDigest(), text, want}
	if e, found := compiled.Get(key); found {
		return e
	}
	e := s.compileUncached(n, text, want)
	if e != nil {
		compiled.Add(key, e)
	}
	return e
}

func (s *Scope) compileUncached(n *yamlfile.Node, text string, want *Type) *Expr {
	if err := s.build(); err != nil {
		n.Errorf("%v", err)
		return nil
	}
	checked, issues := s.env.Compile(text)
	if issues.Err() != nil {
		n.Errorf("%s", s.explain(issues.Errors()[0].Message, text))
		return nil
	}
	e := &Expr{output: checked.OutputType()}
	if want != Any && e.output != types.DynType && !e.output.IsExactType(want.leaf) {
		n.Errorf("has type %s, but must have type %s; write a comparison", e.output, want.leaf)
		return nil
	}
	err := e.inspect(checked.NativeRep(), []rune(text))
	if err == nil {
		e.program, err = s.env.Program(checked, e.programOptions()...)
	}
	if err == nil {
		e.text, err = cel.AstToString(checked)
	}
	if err != nil {
		n.Errorf("%v", err)
		return nil
	}
	return e
}

var floatLiteral = regexp.MustCompile(`^-?\d*\.?\d+(?:[eE][+-]?\d+)?`)

// inspect records the variables that the expression uses and the ranges of its loops. It rejects a decimal literal that
// CEL's parser has rounded.
func (e *Expr) inspect(tree *ast.AST, text []rune) (err error) {
	e.paths = pathsIn(tree)
	for _, path := range e.paths {
		e.uses = append(e.uses, path[0], strings.Join(path[:min(len(path), 2)], "."))
	}
	ast.PreOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		switch node.Kind() {
		case ast.ComprehensionKind:
			e.ranges = append(e.ranges, node.AsComprehension().IterRange().ID())
		case ast.LiteralKind:
			if literal, is := node.AsLiteral().(types.Double); is {
				at, _ := tree.SourceInfo().GetOffsetRange(node.ID())
				err = errors.Join(err, checkLiteral(floatLiteral.FindString(string(text[at.Start:])), float64(literal)))
			}
		}
	}))
	return err
}

// checkLiteral returns an error if parsing a literal as a float64 lost any of its digits.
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

// Uses reports whether the expression refers to a variable, such as "state", or to one of its fields, such as
// "state.invoice". It is false for a nil expression.
func (e *Expr) Uses(variable string) bool { return e != nil && slices.Contains(e.uses, variable) }

// Selects reports whether the expression selects this field from any variable, including a loop variable.
func (e *Expr) Selects(field string) bool {
	return e != nil && slices.ContainsFunc(e.uses, func(used string) bool { return strings.HasSuffix(used, "."+field) })
}

// Type returns the expression's type if that is a scalar that can be restored from JSON, and otherwise [Any].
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
	if err == nil && e.ranges != nil && traversalCost(value) > maxCost { // a loop can repeat a long text at no cost
		err = errCost
	}
	if err != nil {
		return nil, fmt.Errorf("%.200s: %w", e.text, err)
	}
	return value, nil
}

// Eval evaluates the expression to a [canon] value. present is false if the result is an empty optional.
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

// Test evaluates a condition. A nil condition is false.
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
