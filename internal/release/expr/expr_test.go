package expr_test

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

var args = expr.Object(expr.Fields{
	"amount": expr.Money, "name": expr.String, "note": expr.String, "count": expr.Int, "ratio": expr.Number,
	"whole": expr.Number, "fees": expr.List(expr.Money),
})

func vars(t rapid.TB) expr.Vars {
	t.Helper()
	parsed, err := canon.Parse([]byte(`{
		"args": {"amount": {"currency": "GBP", "value": "1800.50"}, "name": "a/b", "count": 3, "ratio": 0.1, "whole": 5,
			"fees": [{"currency": "GBP", "value": "1.00"}]},
		"body": {"id": 9007199254740993, "huge": 18446744073709551617, "price": 19.99, "ten": 1e1, "none": null,
			"amount": {"currency": "GBP", "value": 1800.5}, "map": {"c": 3, "a": 1, "d": 4, "b": 2, "e": 5}}}`))
	if err != nil {
		t.Fatal(err)
	}
	all := parsed.(canon.Object)
	return expr.Vars{"args": args.Revive(all["args"]), "body": all["body"], "maybe": expr.None}
}

// render returns a template's value as JSON, or its error from compiling ("invalid: ") or evaluating ("error: ").
func render(t rapid.TB, template any) string {
	t.Helper()
	var faults yamlfile.Diagnostics
	scope := expr.NewScope(expr.Fields{"args": args, "body": expr.Any, "maybe": expr.Optional(expr.Any)})
	compiled := scope.Template(yamlfile.FromValue("f", template, &faults), nil)
	if len(faults) > 0 {
		return "invalid: " + faults[0].Message
	}
	value, err := compiled.Render(vars(t))
	if err != nil {
		return "error: " + err.Error()
	}
	return string(canon.Bytes(value))
}

func TestExpressionValues(t *testing.T) {
	for code, want := range map[string]string{
		`body.id`:                         `9007199254740993`,
		`body.huge + 1`:                   `18446744073709551618`,
		`body.huge > body.id`:             `true`,
		`1 < body.price`:                  `true`,
		`body.price * 100.0`:              `1999`,
		`body.price == 19.99`:             `true`,
		`body.ten in [10]`:                `true`,
		`args.ratio + 0.2 == 0.3`:         `true`,
		`args.whole / 2.0`:                `2.5`,
		`args.count / 2`:                  `1`,
		`-args.ratio`:                     `-0.1`,
		`-args.whole`:                     `-5`,
		`-2.5 < args.ratio`:               `true`,
		`string(args.whole)`:              `"5"`,
		`string(body.price)`:              `"19.99"`,
		`int(body.price)`:                 `19`,
		`double("0.1234567890123456789")`: `0.1234567890123456789`,
		`"b" > "a" && timestamp("2026-01-02T00:00:00Z") - duration("1h") < timestamp("2026-01-02T00:00:00Z")`: `true`,

		`args.amount`:         `{"currency":"GBP","value":"1800.50"}`,
		`args.amount.minor()`: `180050`,
		`args.amount.value + args.amount.currency`: `"1800.50GBP"`,
		`string(args.amount + args.fees[0])`:       `"1801.50 GBP"`,
		`args.amount == money(body.amount)`:        `true`,
		`body.amount == args.amount`:               `true`,
		`args.amount != body.none`:                 `true`,
		`args.amount > money("1000 GBP")`:          `true`,
		`money(body.price, "EUR").minor()`:         `1999`,
		`money.fromMinor(500, "JPY").value`:        `"500"`,
		`args.amount in [money("1800.5 GBP")]`:     `true`,

		`body.map.map(k, k).join()`:                         `"abcde"`,
		`{"z": 1, "y": 2, "x": 3, "w": 4}.map(k, k).join()`: `"wxyz"`,
		`has(args.note) ? args.note : "none"`:               `"none"`,
		`{"kept": args.?name, "dropped": args.?note}`:       `{"kept":"a/b"}`,
		`maybe.?id.orValue(7)`:                              `7`,
		`path.within("/srv", "./d/../a.txt")`:               `"/srv/a.txt"`,
		`path.within("/srv/", "/srv/a.txt")`:                `"/srv/a.txt"`,
		`diff("a\n", "b\n").contains("-a\n+b\n")`:           `true`,
		`"%s: %d".format([args.name, args.count])`:          `"a/b: 3"`,
		"{'dry-run': 1}.`dry-run`":                          `1`,
		`json.encode({"b": [], "a": 9007199254740993})`:     `"{\"a\":9007199254740993,\"b\":[]}"`,
		`json.encode(args.name) + json.encode(null)`:        `"\"a/b\"null"`,
		`base64.encode(bytes(args.name))`:                   `"YS9i"`,
	} {
		if got := render(t, "${{ "+code+" }}"); got != want {
			t.Errorf("%s = %s, want %s", code, got, want)
		}
	}
}

func TestExpressionErrors(t *testing.T) {
	for code, want := range map[string]string{
		`args.amuont`:                     `invalid: there is no field "amuont"; did you mean "amount"?`,
		`arg.name`:                        `did you mean "args"?`,
		`args.name.shout()`:               `invalid: there is no function "shout"`,
		`args.amount > 1000`:              `invalid: > does not apply to (Money, int); write an amount as money("1000 GBP")`,
		`money("1,000 GBP")`:              `invalid: "1,000" is not an amount`,
		`0.1234567890123456789`:           `invalid: 0.1234567890123456789 has too many digits`,
		`args.count > 1 and true`:         `(the operators are ==, !=, &&, || and !)`,
		`args.name ==`:                    `invalid: syntax error at the end`,
		`args.amount > money("1 USD")`:    `GBP and USD are different currencies`,
		`args.amount != money("1 USD")`:   `GBP and USD are different currencies`,
		`args.fees[0] - args.amount`:      `cannot be negative`,
		`body.price > "1"`:                `cannot compare double with string`,
		`args.ratio / 0.0`:                `division by zero`,
		`"%.2f".format([body.price])`:     `error: `,
		`body.id.matches("1")`:            `no such overload`,
		`body.id.matches(args.name)`:      `no such overload`,
		`body.id.replace("1", "2")`:       `no such overload`,
		`double("NaN")`:                   `is not a number`,
		`args.note`:                       `error: args.note: no such key: note`,
		`path.within("/srv", "../etc")`:   `is not a path within /srv`,
		`path.within("/srv", "/srv-2/a")`: `is not a path within /srv`,
		`path.within("/srv", "")`:         `is not a path within /srv`,
		strings.Repeat("[1,2,3,4,5,6,7,8,9,10].all(x, ", 7) + "true" + strings.Repeat(")", 7): `cost limit exceeded`,
	} {
		if got := render(t, "${{ "+code+" }}"); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", code, got, want)
		}
	}
}

func TestTemplates(t *testing.T) {
	for _, c := range []struct {
		template any
		want     string
	}{
		{"Pay ${{ args.amount }} × ${{args.count}}", `"Pay 1800.50 GBP × 3"`},
		{`${{ "}}" }}${{ {"a": {"b": 1}}.a.b }} ${{ "${{" }}`, `"}}1 ${{"`},
		{canon.Object{"note": "${{ args.?note }}", "list": []any{"${{ args.?note }}", true, nil}}, `{"list":[true,null]}`},
		{"x ${{ args.?note }}", `invalid: args.?note may be absent, so it cannot be part of a string; add .orValue("")`},
		{"${{ args.name", `invalid: a ${{ is never closed`},
		{canon.Object{"${{ args.name }}": true}, `invalid: a key cannot contain an expression`},
	} {
		if got := render(t, c.template); !strings.HasPrefix(got, c.want) {
			t.Errorf("%v gives %s, want %s", c.template, got, c.want)
		}
	}
}

func TestConditionMustBeBool(t *testing.T) {
	var faults yamlfile.Diagnostics
	scope := expr.NewScope(expr.Fields{"args": args, "body": expr.Any})
	if scope.Expr(yamlfile.FromValue("f", "args.name", &faults), expr.Bool) != nil ||
		!strings.Contains(faults.Error(), "must have type bool") {
		t.Errorf("a string passed as a condition: %v", faults)
	}
	if holds, err := scope.Expr(yamlfile.FromValue("f", "body.id", &faults), expr.Bool).Test(vars(t)); holds || err == nil {
		t.Errorf("a number passed as a condition: %v, %v", holds, err)
	}
}

func TestTextThatLooksLikeAnExpressionGetsAWarning(t *testing.T) {
	for text, warned := range map[string]bool{
		"args.name": true, "/a/${args.name}": true, "hi {{ args.name }}": true, "example.com": false, "see args.name": false, "${HOME}": false,
	} {
		if got := render(t, text); strings.Contains(got, "is plain text") != warned {
			t.Errorf("%s gives %s", text, got)
		}
	}
}

func TestStringLiteralRoundTripsInTemplate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		around, inner := rapid.StringMatching(`[a}"'\\ ]{0,5}`).
			Draw(t, "around"), rapid.StringMatching(`(\$\{\{|\}\}|[{}"'\\é\n]){0,6}`).Draw(t, "inner")
		template := "<" + around + "${{ " + strconv.Quote(inner) + " }}" + around
		if got, want := render(t, template), string(canon.Bytes("<"+around+inner+around)); got != want {
			t.Fatalf("%s gives %s, want %s", template, got, want)
		}
	})
}

// Any template that compiles must render deterministically, and without a panic.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"${{ args.amount }} x", "${{ body.map.map(k, 1.5 * body.price) }}", `${{ {"a": [args.?note]} }}`, "${{ '}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, template string) {
		if first, second := render(t, template), render(t, template); first != second {
			t.Errorf("%q gave %s, then %s", template, first, second)
		}
	})
}
