package expr_test

import (
	"testing"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

func TestReadsDistinguishesSiblingPaths(t *testing.T) {
	for text, want := range map[string]bool{
		`state.login.token == "a"`:              true,
		`state.login.?token.hasValue()`:         true,
		`state.login.token.value == "a"`:        true,
		`state.login["token"] == "a"`:           true,
		`[state].exists(s, s.login.token == 1)`: true,
		`state.login.tokens == "a"`:             false,
		`state.login.?name.hasValue()`:          false,
		`state.other.token == "a"`:              false,
	} {
		var faults yamlfile.Diagnostics
		compiled := expr.NewScope(expr.Fields{"state": expr.Any}).Expr(yamlfile.FromValue("", text, &faults), expr.Bool)
		if got := compiled.Reads("state.login.token"); got != want || faults.HasErrors() {
			t.Errorf("%s: got %v, %v", text, got, faults)
		}
	}
}
