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

// Embed spells a value that follows the text before it.
type Embed func(before string, value any) (string, error)

// Template is a JSON value in whose strings ${{ }} embeds expressions.
type Template struct {
	literal any
	whole   *Expr // the value is one expression, and keeps its type
	parts   []part
	embed   Embed
	items   []*Template
	fields  map[string]*Template
	// deferred renders a condition that is not evaluated here.
	deferred func(Vars) any
	// KeepsPlaces makes an absent item of a list null, where it would be left out.
	KeepsPlaces bool
}

// Template compiles a node. With an embed, every expression in it is spelled by
// that, even one that stands alone. It returns nil if the node is absent.
func (s *Scope) Template(n *yamlfile.Node, embed Embed) *Template {
	t := &Template{embed: embed}
	switch text, isText := n.Scalar().(string); {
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
				field.Errorf("a key cannot hold an expression; make the whole mapping one, as in ${{ {args.name: 1} }}")
			}
			t.fields[field.Key] = s.Template(field, embed)
		}
	case isText && strings.Contains(text, "${{") && !n.Muted():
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
	var meaning strings.Builder
	for _, p := range parts {
		if !p.code {
			meaning.WriteString(p.text)
		} else if p.expr = s.compile(n, p.text, Any); p.expr != nil {
			meaning.WriteString("${{ " + p.expr.text + " }}")
			if len(parts) > 1 && p.expr.output.TypeName() == "optional_type" {
				n.Errorf("%s may be absent, which text cannot show; add .orValue(\"\")", p.expr.text)
			}
		}
		t.parts = append(t.parts, p)
	}
	if t.Whole() {
		t.whole = t.parts[0].expr
	}
	n.SetCanonical(meaning.String())
}

// Uses reports whether an expression in the template names this variable, or this field of one.
func (t *Template) Uses(variable string) bool {
	if t == nil {
		return false
	}
	return slices.ContainsFunc(t.parts, func(p part) bool { return p.expr.Uses(variable) }) ||
		slices.ContainsFunc(slices.AppendSeq(slices.Clone(t.items), maps.Values(t.fields)), func(inner *Template) bool { return inner.Uses(variable) })
}

// Whole reports whether the template is one expression, whose type it keeps.
func (t *Template) Whole() bool { return len(t.parts) == 1 && t.embed == nil }

// Type is what the template gives, as far as that is known.
func (t *Template) Type() *Type {
	if _, isText := t.literal.(string); isText || t.whole == nil && t.parts != nil {
		return String
	}
	return t.whole.Type()
}

// Render gives the value. It is nil for a nil template and for an absent optional.
func (t *Template) Render(vars Vars) (any, error) {
	value, _, err := t.render(vars)
	return value, err
}

// Text gives the value as it reads in a sentence.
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
			if value, present, err = item.render(vars); err != nil {
				return nil, false, err
			} else if present || t.KeepsPlaces {
				list = append(list, value)
			}
		}
		return list, true, nil
	case t.fields != nil:
		object := canon.Object{}
		for _, key := range canon.Keys(t.fields) {
			if value, present, err = t.fields[key].render(vars); err != nil {
				return nil, false, err
			} else if present {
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
			if p.text, err = t.spell(p.expr, out.String(), vars); err != nil {
				return "", err
			}
		}
		out.WriteString(p.text)
	}
	return out.String(), nil
}

func (t *Template) spell(e *Expr, before string, vars Vars) (text string, err error) {
	if e == nil {
		return "", errors.New("the expression is faulty")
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
