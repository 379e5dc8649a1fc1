package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Embed formats and escapes a value for insertion into a string. before is the text that precedes it.
type Embed func(before string, value any) (string, error)

// Template is a JSON value whose strings may contain expressions in ${{ }}.
type Template struct {
	literal any
	whole   *Expr // the value is one expression, and keeps its type
	parts   []part
	embed   Embed
	items   []*Template
	fields  map[string]*Template
	// deferred is set by [Scope.Deferred]. It renders the condition without evaluating it.
	deferred func(Vars) any
	// AbsentAsNull renders an absent item of a list as null. By default the item is omitted.
	AbsentAsNull bool
}

// Template compiles the value at n, and returns nil if it is absent. If embed is set, it formats the result of every
// expression, even one that makes up a whole string.
func (s *Scope) Template(n *yamlfile.Node, embed Embed) *Template {
	t := &Template{embed: embed}
	switch text, _ := n.Scalar().(string); {
	case !n.Exists():
		return nil
	case n.IsList():
		t.items = []*Template{}
		for _, item := range n.Items() {
			t.items = append(t.items, s.Template(item, embed))
		}
	case n.IsMap():
		t.fields = map[string]*Template{}
		for _, field := range n.Fields() {
			if strings.Contains(field.Key, "${{") {
				field.Errorf("a key cannot contain an expression; make the whole mapping an expression, as in ${{ {args.name: 1} }}")
			}
			t.fields[field.Key] = s.Template(field, embed)
		}
	case n.HasTemplate() && !n.Muted():
		s.compileText(t, n, text)
	default:
		s.checkLiteralText(n, text)
		t.literal = n.Scalar()
	}
	return t
}

func (s *Scope) compileText(t *Template, n *yamlfile.Node, text string) {
	parts, err := split(text)
	if err != nil {
		n.Errorf("%v", err)
	}
	var canonical strings.Builder
	for _, p := range parts {
		if p.code {
			p.expr = s.compile(n, p.text, Any)
		} else {
			canonical.WriteString(p.text)
		}
		if p.expr != nil {
			canonical.WriteString("${{ " + p.expr.text + " }}")
			if len(parts) > 1 && p.expr.output.TypeName() == "optional_type" {
				n.Errorf("%s may be absent, so it cannot be part of a string; add .orValue(\"\")", p.expr.text)
			}
		}
		t.parts = append(t.parts, p)
	}
	if t.IsSingleExpr() {
		t.whole = t.parts[0].expr
	}
	n.SetCanonical(canonical.String())
}

// Uses reports whether [Expr.Uses] is true for any expression in the template.
func (t *Template) Uses(variable string) bool {
	return t.anyExpr(func(e *Expr) bool { return e.Uses(variable) })
}

// anyExpr reports whether match is true for any expression in the template, at any depth. t may be nil.
func (t *Template) anyExpr(match func(*Expr) bool) bool {
	if t == nil {
		return false
	}
	nested := slices.AppendSeq(slices.Clone(t.items), maps.Values(t.fields))
	return slices.ContainsFunc(t.parts, func(p part) bool { return match(p.expr) }) ||
		slices.ContainsFunc(nested, func(inner *Template) bool { return inner.anyExpr(match) })
}

// IsSingleExpr reports whether the template is exactly one expression, so that its value need not be a string.
func (t *Template) IsSingleExpr() bool { return len(t.parts) == 1 && t.embed == nil }

// Type returns the type of the rendered value, or [Any] if that is not known.
func (t *Template) Type() *Type {
	if _, isText := t.literal.(string); isText || t.whole == nil && t.parts != nil {
		return String
	}
	return t.whole.Type()
}

// Render evaluates the template. The result is nil for a nil template, and for an empty optional.
func (t *Template) Render(vars Vars) (any, error) {
	value, _, err := t.render(vars)
	return value, err
}

// Text evaluates the template, and formats the result as text for people.
func (t *Template) Text(vars Vars) (string, error) {
	if t.parts != nil {
		return t.text(vars)
	}
	value, err := t.Render(vars)
	return canon.Text(value), err
}

func (t *Template) render(vars Vars) (value any, present bool, err error) {
	switch {
	case t == nil:
		return nil, false, nil
	case t.deferred != nil:
		return t.deferred(vars), true, nil
	case t.whole != nil:
		return t.whole.Eval(vars)
	case t.parts != nil:
		text, err := t.text(vars)
		return text, true, err
	case t.items != nil:
		list := []any{}
		for _, item := range t.items {
			value, present, err := item.render(vars)
			if err != nil {
				return nil, false, err
			}
			if present || t.AbsentAsNull {
				list = append(list, value)
			}
		}
		return list, true, nil
	case t.fields != nil:
		object := canon.Object{}
		for _, key := range canon.Keys(t.fields) {
			value, present, err := t.fields[key].render(vars)
			if err != nil {
				return nil, false, err
			}
			if present {
				object[key] = value
			}
		}
		return object, true, nil
	}
	return t.literal, true, nil
}

func (t *Template) text(vars Vars) (string, error) {
	var out strings.Builder
	for _, p := range t.parts {
		if p.code {
			var err error
			if p.text, err = t.format(p.expr, out.String(), vars); err != nil {
				return "", err
			}
		}
		out.WriteString(p.text)
	}
	return out.String(), nil
}

// format evaluates one expression of a string, and returns the text to insert.
func (t *Template) format(e *Expr, before string, vars Vars) (text string, err error) {
	if e == nil {
		return "", errors.New("the expression did not compile")
	}
	result, err := e.eval(vars)
	if err != nil {
		return "", err
	}
	value, err := export(result)
	if amount, is := result.(moneyVal); is {
		value = amount.String()
	}
	text = canon.Text(value)
	if err == nil && t.embed != nil {
		text, err = t.embed(before, value)
	}
	if err != nil {
		return "", fmt.Errorf("%.200s: %w", e.text, err)
	}
	return text, nil
}
