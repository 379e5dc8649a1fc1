package expr

import (
	"testing"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

func TestCompiledExpressionIsSharedOnlyBetweenEqualScopes(t *testing.T) {
	compile := func(s *Scope, want *Type) *Expr {
		return s.Expr(yamlfile.FromValue("", "dyn(v)", new(yamlfile.Diagnostics)), want)
	}
	seen := map[*Expr]bool{nil: true}
	for n, v := range []*Type{
		Any, Bool, Int, Number, String, Time, Money, List(Int), List(String), Map(Int), Optional(Int),
		Object(nil), OpenObject(nil), Object(Fields{"a": Int}), Object(Fields{"a": String}), Object(Fields{"b": Int}),
		Object(Fields{"a": Object(Fields{"b": Int})}), Object(Fields{"a": Object(nil), "b": Int}),
	} {
		scope := NewScope(Fields{"v": v})
		first := compile(scope, Any)
		if compile(NewScope(Fields{"v": v}), Any) != first {
			t.Errorf("type %d: an equal scope compiles the expression again", n)
		}
		for _, e := range []*Expr{first, compile(scope, Bool), compile(scope.WithFunction("f", nil), Any)} {
			if seen[e] {
				t.Errorf("type %d: the expression is invalid, or comes from a different scope", n)
			}
			seen[e] = true
		}
	}
}
