package schema_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/schema"
)

func compile(t testing.TB, source string) *schema.Schema {
	t.Helper()
	var faults yamlfile.Diagnostics
	s := schema.Compile(yamlfile.Parse("f", []byte(source), &faults))
	if faults != nil {
		t.Fatal(faults)
	}
	return s
}

// accept returns the arguments in canonical form, or their validation errors.
func accept(s *schema.Schema, text string) string {
	parsed, err := canon.Parse([]byte(text))
	if err != nil {
		return err.Error()
	}
	args := s.Convert(parsed)
	if faults := s.Validate(args, false); faults != nil {
		return strings.Join(faults, " | ")
	}
	return string(canon.Bytes(args))
}

func expect(t *testing.T, source string, cases map[string]string) {
	t.Helper()
	s := compile(t, source)
	for args, want := range cases {
		if got := accept(s, args); got != want {
			t.Errorf("%s\ngives %s\nwant  %s", args, got, want)
		}
	}
}

const plain = `
properties:
  count: {type: integer}
  ratio: {type: number}
  flag: {type: boolean}
  name: {type: string}
  note: {type: [string, "null"]}
  day: {type: string, format: date}
  tags: {type: array, items: {type: integer}, uniqueItems: true}
  inner: {properties: {id: {type: integer}}, required: [id]}
  free: {type: object}
  amount: {format: money}
`

func TestLooselyTypedArgumentsAreConverted(t *testing.T) {
	const five = `{"amount":{"currency":"GBP","value":"5000.00"}}`
	expect(t, plain, map[string]string{
		`{"count": "42", "ratio": "0.10", "flag": "true"}`: `{"count":42,"flag":true,"ratio":0.1}`,
		`{"count": 42.0, "name": "42"}`:                    `{"count":42,"name":"42"}`,
		`{"count": "9007199254740993"}`:                    `{"count":9007199254740993}`,
		`{"inner": "{\"id\": \"1\"}", "tags": "[\"2\"]"}`:  `{"inner":{"id":1},"tags":[2]}`,
		`"{\"count\": 1}"`:                                 `{"count":1}`,
		`{"name": null, "note": null, "amount": null}`:     `{"note":null}`,
		`{"free": {"any": "1", "none": null}}`:             `{"free":{"any":"1","none":null}}`,
		`null`:                                             `{}`,
		`{"amount": {"currency": "GBP", "value": 5000}}`:   five,
		`{"amount": "5000.0 GBP"}`:                         five,

		`[]`:                                  `args must be a JSON object`,
		`{"count": "4.5", "flag": "yes"}`:     `args.count must be of type integer, not number | args.flag must be of type boolean, not string`,
		`{"count": "007", "name": 7}`:         `args.count must be of type integer, not string | args.name must be of type string, not number`,
		`{"inner": {"id": null}}`:             `args.inner.id must be of type integer, not null`,
		`{"inner": "{\"id\": 1, \"id\": 2}"}`: `args.inner must be of type object, not string`,
		`{"Count": 1, "inner": {"idd": 1}}`:   `args.Count is not a declared field; did you mean "count"? | args.inner.id is missing | args.inner.idd is not a declared field; did you mean "id"?`,
		`{"tags": [1, "1.0"]}`:                `args.tags has a duplicate item`,
		`{"day": "2026-02-30"}`:               `args.day is not valid as date: parsing time "2026-02-30": day out of range`,
		`{"amount": "1.800 GBP"}`:             `args.amount is not valid as money: "1.800" has too many decimals; GBP has 2`,
		`{"amount": "5 gbp"}`:                 `args.amount is not valid as money: "gbp" is not a currency; write an ISO 4217 code in capitals, such as GBP`,
		`{"amount": 5000}`:                    `args.amount must be money that is not negative, such as {"currency": "GBP", "value": "1800.50"}`,

		`{"amount": {"currency": "GBP", "value": 1.005}}`: `args.amount is not valid as money: "1.005" has too many decimals; GBP has 2`,
	})
}

func TestInputWithoutPropertiesRejectsArguments(t *testing.T) {
	expect(t, `{type: object}`, map[string]string{`{"a": 1}`: `args.a is not a declared field; there are no choices`})
	expect(t, `{additionalProperties: {type: integer}}`, map[string]string{`{"a": "1"}`: `{"a":1}`})
}

const generated = `
$schema: http://json-schema.org/draft-07/schema#
$defs:
  cash: {format: money}
  size: {type: integer}
  node:
    type: object
    properties:
      fee: {$ref: "#/$defs/cash"}
      next: {anyOf: [{$ref: "#/$defs/node"}, {type: "null"}]}
  options: {properties: {retries: {$ref: "#/$defs/size", default: 3}}}
properties:
  head: {$ref: "#/$defs/node"}
  options: {$ref: "#/$defs/options", default: {}}
  limit: {anyOf: [{type: integer}, {type: "null"}], default: null}
  either: {anyOf: [{type: integer}, {type: string}]}
  both: {allOf: [{properties: {a: {type: integer}}}, {properties: {b: {type: integer, default: 2}}}]}
  by:
    oneOf:
      - {properties: {kind: {const: card}, fee: {format: money}, cvc: {type: string, default: "0"}}, required: [kind]}
      - {properties: {kind: {const: wire}, fee: {format: money}}, required: [kind]}
`

func TestSchemaWithReferencesAndBranches(t *testing.T) {
	const options = `"options":{"retries":3}}`
	expect(t, generated, map[string]string{
		`{}`: `{` + options, `{"options": null, "head": null, "either": null}`: `{` + options,
		`{"options": {"retries": "5"}}`:            `{"options":{"retries":5}}`,
		`{"limit": null, "either": "1"}`:           `{"either":"1","limit":null,` + options,
		`{"limit": "7", "both": {"a": "1"}}`:       `{"both":{"a":1,"b":2},"limit":7,` + options,
		`{"by": {"kind": "wire", "fee": "1 GBP"}}`: `{"by":{"fee":{"currency":"GBP","value":"1.00"},"kind":"wire"},` + options,

		`{"head": {"next": {"next": {"fee": "1 GBP", "next": null}}}}`: `{"head":{"next":{"next":{"fee":{"currency":"GBP","value":"1.00"},"next":null}}},` + options,

		`{"head": {"next": {"extra": 1}}}`:       `args.head.next.extra is not allowed here`,
		`{"head": {"next": 5, "fee": "1 GBP"}}`:  `args.head.next must be of type object, not number`,
		`{"both": {"a": 1, "c": 1}}`:             `args.both.c is not allowed here`,
		`{"by": {"kind": "wire", "cvc": "123"}}`: `args.by.cvc is not allowed here`,
	})
	first := canon.Bytes(compile(t, generated).Document)
	for range 10 {
		if again := canon.Bytes(compile(t, generated).Document); string(again) != string(first) {
			t.Fatalf("the document was %s, then %s", first, again)
		}
	}
}

func TestExpressionsAreTypeCheckedAgainstSchema(t *testing.T) {
	scope := expr.NewScope(expr.Fields{"args": compile(t, generated).Type})
	for code, valid := range map[string]bool{
		"args.head.fee.minor() > args.options.retries": true, "args.limit == null": true, "args.both.a > args.both.b": true, "args.head.next.next == null": true,
		"args.head.fe == 1": false, `args.options.retries == "3"`: false, "args.by.fee > 1": false, "args.both.c == 1": false,
	} {
		var faults yamlfile.Diagnostics
		scope.Expr(yamlfile.FromValue("f", code, &faults), expr.Bool)
		if (faults == nil) != valid {
			t.Errorf("%s: %v", code, faults)
		}
	}
}

func list(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestLimits(t *testing.T) {
	s := compile(t, `
$schema: https://json-schema.org/draft/2020-12/schema
$defs:
  term:
    anyOf:
      - {properties: {op: {const: not}, of: {$ref: "#/$defs/term"}}}
      - {properties: {op: {const: abs}, of: {$ref: "#/$defs/term"}}}
      - {properties: {op: {const: neg}, of: {$ref: "#/$defs/term"}}}
properties:
  any: {}
  unique: {type: array, uniqueItems: true}
  whole: {type: array, items: {type: integer, multipleOf: 7}}
  filled: {type: array, items: {properties: {a: {default: 1}, b: {default: 2}}}}
  regex: {type: array, items: {type: string, format: regex}}
  word: {type: string, pattern: "^(a+)+$"}
  term: {$ref: "#/$defs/term"}
`)
	same := func(n int, item string) string { return list(n, func(int) string { return item }) }
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	signs := func(i int) string { return list(11, func(bit int) string { return fmt.Sprint(i>>bit&1*2 - 1) }) }
	for _, c := range [][3]string{
		{"any", nested(schema.MaxDepth), `{"any":[[`},
		{"any", nested(schema.MaxDepth + 1), "nests more than 32 deep"},
		{"any", `"` + strings.Repeat("a", schema.MaxText) + `"`, `{"any":"aa`},
		{"any", `"` + strings.Repeat("a", schema.MaxText+1) + `"`, "args.any is longer than 512 KiB"},
		{"any", same(schema.MaxValues-2, "0"), `{"any":[0,`},
		{"any", same(schema.MaxValues-1, "0"), "exceeds the limit of 20000 values"},
		{"any", "1e400", `{"any":1e400}`},
		{"whole", same(19_000, "1e9999"), "args.whole.0 has an exponent beyond 400"},
		{"whole", same(19_000, "1e400"), "multipleOf"},
		{"filled", same(19_000, "{}"), "exceeds the limit of 20000 values"},
		{"unique", list(1600, signs), `{"unique":[[-1,`},
		{"regex", same(1000, `"`+strings.Repeat("a{999}", 150)+`"`), `{"regex":["a{999}`},
		{"regex", `["("]`, "args.regex.0 is not valid as regex"},
		{"word", `"` + strings.Repeat("a", 500_000) + `!"`, "args.word must match the pattern ^(a+)+$"},
		{"term", strings.Repeat(`{"op":"neg","of":`, 30) + "{}" + strings.Repeat("}", 30), "args would take too long to check"},
		{"term", `{"op":"neg","of":{"op":"abs"}}`, `{"term":`},
	} {
		start := time.Now()
		if got := accept(s, `{"`+c[0]+`":`+c[1]+`}`); !strings.Contains(got, c[2]) || time.Since(start) > 10*time.Second {
			t.Errorf("%s = %.40s gives %.200s after %s, want %s", c[0], c[1], got, time.Since(start), c[2])
		}
	}
}

func TestReferenceExpansionIsLimited(t *testing.T) {
	const twoFields, tenFields = "properties: {a: NEXT, b: NEXT}", "properties: {a: NEXT, b: NEXT, c: NEXT, d: NEXT, e: NEXT, f: NEXT, g: NEXT, h: NEXT, i: NEXT, j: NEXT}"
	for _, c := range []struct {
		link   string
		length int
		loads  bool
	}{
		{"allOf: [NEXT, NEXT]", 12, true}, {"allOf: [NEXT, NEXT]", 13, false}, {"allOf: [NEXT, NEXT]", 200, false},
		{"anyOf: [NEXT, NEXT]", 30, false}, {"if: {}, then: NEXT, else: NEXT", 30, false},
		{twoFields, 30, true}, {tenFields, 4, true}, {tenFields, 5, false}, {tenFields, 30, false},
	} {
		source := "properties: {first: {$ref: '#/$defs/d0'}}\n$defs:\n"
		for n := range c.length {
			source += fmt.Sprintf("  d%d: {%s}\n", n, strings.ReplaceAll(c.link, "NEXT", fmt.Sprintf("{$ref: '#/$defs/d%d'}", n+1)))
		}
		var faults yamlfile.Diagnostics
		schema.Compile(yamlfile.Parse("f", fmt.Appendf(nil, "%s  d%d: {type: integer}", source, c.length), &faults))
		refused := len(faults) == 1 && strings.Contains(faults[0].Message, "more than 100000 parts")
		if c.loads && faults != nil || !c.loads && !refused {
			t.Errorf("%d of {%s}: %v", c.length, c.link, faults)
		}
	}
}

// Stored arguments are converted again when an intent is rekeyed.
func FuzzAcceptedArgumentsAreAFixedPoint(f *testing.F) {
	schemas := []*schema.Schema{compile(f, plain), compile(f, generated)}
	for _, seed := range []string{`{"inner": "{\"id\": \"1\"}", "tags": ["2"], "amount": "1 GBP"}`, `{"head": {"next": {"fee": "1 GBP"}}, "both": {"a": null}, "by": {"kind": "card"}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range schemas {
			if once := accept(s, text); strings.HasPrefix(once, "{") && accept(s, once) != once {
				t.Errorf("%s gave %s, then %s", text, once, accept(s, once))
			}
		}
	})
}
