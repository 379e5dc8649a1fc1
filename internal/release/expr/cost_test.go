package expr_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// large returns arguments of about the maximum size of a proposal.
func large() expr.Vars {
	list, other, object := []any{}, []any{}, canon.Object{}
	for i := range 8000 {
		list, other, object[fmt.Sprint("k", i)] = append(list, canon.Int(int64(i))), append(other, fmt.Sprint(i)), true
	}
	return expr.Vars{"args": canon.Object{
		"text": strings.Repeat("a", 500_000), "needle": strings.Repeat("a", 250_000) + "b", "lines": strings.Repeat("a\nb\n", 100_000),
		"pattern": strings.Repeat("a{999}", 100) + "b", "list": list, "other": other, "object": object,
	}}
}

func evaluate(t *testing.T, code string, vars expr.Vars) (any, error) {
	t.Helper()
	var faults yamlfile.Diagnostics
	e := expr.NewScope(expr.Fields{"args": expr.Any}).Expr(yamlfile.FromValue("f", code, &faults), expr.Any)
	if faults != nil {
		t.Fatal(faults)
	}
	start := time.Now()
	value, _, err := e.Eval(vars)
	if took := time.Since(start); took > 10*time.Second { // Without the limit, each takes minutes or exhausts memory.
		t.Errorf("%s took %s", code, took)
	}
	return value, err
}

func TestArgumentsCannotMakeAnExpressionExpensive(t *testing.T) {
	vars := large()
	for _, code := range []string{
		`args.text.replace("a", args.text)`,
		`args.text.replace("", args.text, 100000)`,
		`args.other.join(args.text)`,
		`args.text.indexOf(args.needle)`,
		`args.text.lastIndexOf(args.needle)`,
		`args.text.matches(args.pattern)`,
		`matches("a", args.text)`,
		`sets.intersects(args.list, args.other)`,
		`sets.contains(args.list, args.list)`,
		`args.list.map(x, args.text)`,
		`"%s".format([args.list.map(x, args.text)])`,
		`json.encode(args.list.map(x, args.text)) == ""`,
		`args.list.all(x, json.encode(args.object) != "")`,
		`args.list.map(x, args.text + "!").size()`,
		`args.list.all(x, args.text.lowerAscii() != "")`,
		`args.list.all(x, size(args.text) > 0)`,
		`args.list.all(x, args.text.split("").size() > 0)`,
		`args.list.all(x, diff(args.lines, "") != "")`,
		`args.list.all(x, !args.text.matches("b$"))`,
		`args.list.all(x, !(x in args.other))`,
		`args.list.all(x, args.object == args.object)`,
		`args.list.all(x, args.object.exists(k, true))`,
	} {
		if _, err := evaluate(t, code, vars); err == nil || !strings.Contains(err.Error(), "cost limit exceeded") {
			t.Errorf("%s: %.200v", code, err)
		}
	}
}

func TestOnePassOverLargeArgumentsIsAllowed(t *testing.T) {
	vars := large()
	for _, code := range []string{
		`args.text.replace("a", "bb").size() == 1000000`,
		`args.other.join(", ").startsWith("0, 1")`,
		`args.text.indexOf("b") == -1 && !args.text.contains(args.needle)`,
		`args.text.matches("^a+$") && "abc".matches("^" + args.text.substring(0, 1))`,
		`args.lines.split("\n").size() == 200001`,
		`diff(args.lines, args.text + args.lines).contains("+aaa")`,
		`sets.contains(args.list, [1, 7999])`,
		`args.list.map(x, x + 1).filter(x, x % 2 == 0).size() == 4000`,
		`args.other.all(x, "k" + x in args.object) && args.object.all(k, args.object[k])`,
	} {
		if value, err := evaluate(t, code, vars); value != true {
			t.Errorf("%s: %v, %.200v", code, value, err)
		}
	}
}
