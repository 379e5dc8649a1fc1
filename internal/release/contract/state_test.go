package contract_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release/contract"
)

func TestStateReadsRunInDependencyOrder(t *testing.T) {
	c := compile(t, blind+`
state:
  account:
    connector: api
    get: /accounts/${{ state . ?order.value().account }}
    keep:
      covered: money(result.body.limit) >= state.order.total
      note: result.body.?note
  order:
    connector: api
    get: /state.account/${{ args.id }}
    keep: {account: result.body.buyer.id, total: money(result.body.total)}
  stock: {connector: api, get: /stock, keep: [count, unsent]}
`)
	state, err := outbound.Run(c.ReadState(vars(c, "a/b")), target{
		"/state.account/a%2Fb":       `200 {"buyer": {"id": 9007199254740993}, "total": "5 GBP"}`,
		"/accounts/9007199254740993": `200 {"limit": "10 GBP"}`,
		"/stock":                     `200 {"count": 2, "cost": 1}`,
	}.call).Result()
	same(t, "the state", state, err, `{"facts":{"account":{"covered":true},`+
		`"order":{"account":9007199254740993,"total":{"currency":"GBP","value":"5.00"}},"stock":{"count":2}}}`)
}

func TestFactsAreAssumedOnlyInAnOutage(t *testing.T) {
	c := compile(t, blind+`
state:
  first: {connector: api, get: /first, keep: [next]}
  risk:
    connector: api
    get: /risk/${{ state.first.next }}
    pages: {items: result.body, link: next, max: 1}
    find: item.id == args.id
    keep: {score: found.score}
    on_unavailable: {score: "${{ 50 + 50 }}"}
`)
	const assumed, failed = `{"assumed":["risk"],"facts":{"first":{"next":"n"},"risk":{"score":100}}}`, "error: risk could not be read: "
	const notFound = "error: the read of risk was not found (HTTP 404); either the object does not exist, " +
		"or the connector or contract has the wrong address"
	for reply, want := range map[string]string{
		`200 [{"id": "x", "score": 7}]`:  `{"facts":{"first":{"next":"n"},"risk":{"score":7}}}`,
		``:                               assumed,
		`401 {}`:                         assumed,
		`429 {}`:                         assumed,
		`404 {}`:                         notFound,
		`403 {}`:                         "error: the arguments do not fit the read of risk: HTTP 403",
		`422 {}`:                         "error: the arguments do not fit the read of risk: HTTP 422",
		`503 down`:                       assumed,
		`200 [] -> /more`:                assumed,
		`200 [{"id": "x"}]`:              failed + "found.score: no such key: score",
		`200 [{"id": "x"}, {"id": "x"}]`: failed + "2 items match, where at most one may",
		`200 {}`:                         failed + "result.body is not a list",
	} {
		state, err := outbound.Run(c.ReadState(vars(c, "x")), target{"/first": `200 {"next": "n"}`, "/risk/n": reply}.call).Result()
		same(t, reply, state, err, want)
	}
	if state, err := outbound.Run(c.ReadState(vars(c, "x")), target{"/first": `200 {"next": ".."}`}.call).
		Result(); err == nil || errors.Is(err, contract.ErrArguments) {
		t.Errorf("a read that was never made gives %v, %v", state, err)
	}
	_, err := outbound.Run(c.ReadState(vars(c, "x")), target{"/first": `500 {}`}.call).Result()
	same(t, "a read that is not ok", nil, err, "error: first could not be read: HTTP 500")
}

func TestInvalidPathFromArgumentsIsErrArguments(t *testing.T) {
	c := compile(t, blind+`state: {thing: {connector: api, get: "/things/${{ args.id }}", query: {state: open}, keep: v, on_unavailable: {v: 1}}}`)
	for _, id := range []string{"", ".", ".."} {
		if state, err := outbound.Run(c.ReadState(vars(c, id)), target{}.call).Result(); !errors.Is(err, contract.ErrArguments) {
			t.Errorf("%q gives %v, %v", id, state, err)
		}
	}
}

func TestOKDecidesWhetherAnAnswerIsUsable(t *testing.T) {
	c := compile(t, blind+`state: {file: {connector: api, get: /f, ok: result.ok || result.status == 404, keep: {exists: result.ok}}}`)
	state, err := outbound.Run(c.ReadState(vars(c, "x")), target{"/f": "404 gone"}.call).Result()
	same(t, "a 404", state.Facts, err, `{"file":{"exists":false}}`)
}

func TestStateHashCoversBoundFactsAndResources(t *testing.T) {
	c := compile(t, blind+`
state:
  a: {connector: api, get: /a, keep: [version, text, seen], bind: [version, text]}
  b: {connector: api, get: /b, keep: [rate], bind: false}
sensitive: [state.a.text]
`)
	before := object(t, `{"a": {"version": 31, "text": "old", "seen": 1}, "b": {"rate": 1}}`)
	for facts, changes := range map[string]string{
		`{"a": {"version": 31.0, "text": "old", "seen": 2}, "b": {"rate": 2}}`: `[]`,
		`{"a": {"version": 32, "text": "new"}}`:                                `["a.text changed","a.version moved from 31 to 32"]`,
		`{"a": {"version": "31", "text": "old"}}`:                              `["a.version moved from 31 to \"31\""]`,
		`{"a": {"text": "old"}}`:                                               `["a.version moved from 31 to nothing"]`,
	} {
		same(t, facts, c.Changes(before, object(t, facts)), nil, changes)
		if equal := c.StateHash(nil, before) == c.StateHash(nil, object(t, facts)); equal != (changes == "[]") {
			t.Errorf("%s: equal hashes is %v", facts, equal)
		}
	}
	if c.StateHash([]string{"x"}, before) == c.StateHash([]string{"y"}, before) {
		t.Error("two different resources have the same state hash")
	}
}

func TestSensitiveValuesAreFoundInListsAndInCopies(t *testing.T) {
	c := compile(t, `
effect: read
input: {properties: {payees: {type: array, items: {properties: {iban: {type: string}, name: {type: string}}}}}}
state: {bank: {connector: api, get: /a, keep: [cards, memo]}}
execute: {connector: api, get: /b}
sensitive: [args.payees.iban, state.bank.cards.secret]
`)
	args := object(t, `{"payees": [{"iban": "GB11", "name": "Ann"}, {"name": "Bo"}]}`)
	const given = `{"bank":{"cards":[{"id":1,"secret":{"on":true,"pin":4711}}],"memo":"Ann has GB11"}}`
	facts := object(t, given)
	same(t, "the values", c.Sensitive(args, facts), nil, `["GB11","4711"]`)
	same(t, "the mask", c.Mask(args, facts), nil,
		`{"bank":{"cards":[{"id":1,"secret":"[redacted by doorsill]"}],"memo":"Ann has [redacted by doorsill]"}}`)
	same(t, "the facts afterwards", facts, nil, given)
}

func TestSensitiveFactInAHeaderOfAnUndoReadIsACredential(t *testing.T) {
	for headers, want := range map[string]string{
		`{X-Pin: "${{ state.login.pin }}"}`: `["open-sesame"]`,
		`{X-Pin: none}`:                     `[]`,
	} {
		c := compile(t, blind+`
state: {login: {connector: api, get: /login, keep: [pin]}}
sensitive: [state.login.pin]
compensate:
  action: act
  args: {id: x}
  reads: {thing: {connector: api, get: /thing, headers: `+headers+`}}
  if: reads.thing.status == 200
`)
		login := target{"/login": `200 {"pin": "open-sesame"}`}
		state, err := outbound.Run(c.ReadState(vars(c, "x")), login.call).Result()
		same(t, headers, state.Secrets, err, want)
	}
}

func TestCompensationSeesTheSnapshotAndTheFreshState(t *testing.T) {
	c := compile(t, blind+`
state: {thing: {connector: api, get: /thing, keep: [name, version]}}
compensate:
  action: act
  args: {id: "${{ state.thing.name }}"}
  if: current.thing.version == result.version
`)
	original, result := c.Vars(contract.Subject{Facts: object(t, `{"thing": {"name": "old", "version": 1}}`)}), object(t,
		`{"version": 2}`)
	args, err := c.Compensation.Args(original, result)
	same(t, "the arguments", args, err, `{"id":"old"}`)
	for reply, want := range map[string]string{
		`200 {"version": 2}`: "",
		`200 {"version": 3}`: "current.thing.version == result.version does not hold",
		`200 {}`:             "current.thing.version == result.version: no such key: version",
		`500 {}`:             "error: thing could not be read: HTTP 500",
	} {
		obstacle, err := outbound.Run(c.CheckUndo(original, result), target{"/thing": reply}.call).Result()
		same(t, reply, obstacle, err, want)
	}
}

func TestEveryUnmetPreconditionIsReported(t *testing.T) {
	c := compile(t, blind+`
require:
  - {that: args.id != "", else: never shown}
  - {that: args.id == "a", else: "${{ args.id }} is not a"}
  - that: size(history) > 0
  - {that: int(args.id) > 0, else: not positive}
`)
	same(t, "b", c.FailedPreconditions(vars(c, "b")), nil, canon.Text([]string{
		"b is not a", "size(history) > 0 does not hold",
		"not positive (it could not be evaluated: int(args.id) > 0: type conversion error from 'string' to 'int')",
	}))
	prose := compile(t, blind+`require: [{that: "true", else: no history}]`)
	same(t, "UsesHistory", fmt.Sprint(c.UsesHistory, prose.UsesHistory), nil, "true false")
}
