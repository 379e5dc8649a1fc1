package contract_test

import (
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// readBack runs a readback, and formats its finding, its detail and, if it is applied, its result.
func readBack(c *contract.Contract, answered canon.Object, answers target) string {
	s, result := outbound.Run(c.ReadBack(vars(c, "x"), answered), answers.call).Result(), ""
	if s.Result != nil {
		result = canon.Text(s.Result)
	}
	return words(string(s.Finding), "("+s.Detail+")", result)
}

func TestClassifyChecksBusyThenRefusedThenOK(t *testing.T) {
	c := compile(t, reversible+`
readback: none
execute:
  connector: api
  post: /things
  busy: result.status == 429
  refused: result.status in [400, 429] || result.status == 409 && result.body.final
  ok: result.status in [200, 400]
`)
	for reply, want := range map[string]contract.Class{
		"429 x": contract.Busy, "400 x": contract.Refused, "200 x": contract.OK, "201 x": contract.InDoubt, "500 x": contract.InDoubt,
		"": contract.InDoubt, `409 {"final": true}`: contract.Refused, "409 {}": contract.InDoubt,
	} {
		if got, err := c.Execute.Classify(vars(c, "x"), answer(reply)); got != want {
			t.Errorf("%q is %s, %v; want %s", reply, got, err, want)
		}
	}
	class, err := c.Execute.Classify(vars(c, "x"), connector.Outcome{Delivery: connector.NotSent})
	same(t, "a call that never left", string(class), err, "not_sent")
}

func TestReadbackUsesFirstTrueCondition(t *testing.T) {
	c := compile(t, reversible+execute+`
readback:
  connector: api
  get: /things/${{ intent.key }}
  applied: result.body.done
  rejected: result.body.no
  pending: result.body.wait
  absent: result.status == 404
returns: {id: "${{ result.body.id }}", first: "${{ answer.?body }}"}
`)
	for reply, want := range map[string]string{
		`404 {"wait": true}`:                                     "absent (HTTP 404)",
		`200 {"wait": true, "no": true, "done": true}`:           "pending (HTTP 200)",
		`200 {"wait": false, "no": true, "done": true}`:          "rejected (HTTP 200)",
		`200 {"wait": false, "no": false, "done": true, "id":1}`: `applied (HTTP 200) {"id":1}`,
		`200 {"wait": false, "no": false, "done": false}`:        "diverged (HTTP 200)",
		`500 {"wait": false, "no": false, "done": false}`:        "unavailable (HTTP 500)",
		`200 {"done": true}`:                                     "unavailable (pending: result.body.wait: no such key: wait)",
		`502 <html>`:                                             "unavailable (HTTP 502)",
		``:                                                       "unavailable (timed out)",
	} {
		same(t, reply, readBack(c, nil, target{"/things/K": reply}), nil, want)
	}
	same(t, "with an answer", readBack(c, answer("201 made").Result, target{"/things/K": `200 {"wait": false, "no": false, "done": true, "id": 1}`}), nil,
		`applied (HTTP 200) {"first":"made","id":1}`)
}

func TestResultDefaultsToExecuteBody(t *testing.T) {
	made := answer(`201 {"id": 7}`).Result
	for more, want := range map[string]string{"": `{"id":7}`, "returns: ${{ result.body.id }}": "7"} {
		c := compile(t, blind+more)
		result, err := c.Returns(vars(c, "x"), made)
		same(t, more, result, err, want)
	}
	c := compile(t, reversible+execute+`readback: {connector: api, get: "/things/${{ answer.value().body.id }}", applied: result.ok}`)
	same(t, "by the answer's id", readBack(c, made, target{"/things/7": "200 other"}), nil, `applied (HTTP 200) {"id":7}`)
	if s := outbound.Run(c.ReadBack(vars(c, "x"), nil), target{}.call).Result(); s.Finding != contract.Unavailable {
		t.Errorf("without an answer: %v", s)
	}
}

func TestAbsentAndAppliedNeedEveryPage(t *testing.T) {
	c := compile(t, reversible+execute+`
readback:
  connector: api
  get: /list
  pages: {items: result.body, link: next, max: 2}
  find: item.key == intent.key
  pending: has(found.wait)
returns: ${{ found.key }}
`)
	for pages, want := range map[[2]string]string{
		{`200 [{"key": "a"}]`}:                             "absent (HTTP 200)",
		{`200 [] -> /2`, `200 [{"key": "K"}]`}:             "applied (HTTP 200) K",
		{`200 [{"key": "K", "wait": 1}] -> /2`, `200 []`}:  "pending (HTTP 200)",
		{`200 [{"key": "K"}] -> /2`, `200 [{"key": "K"}]`}: "diverged (2 items match, where at most one may)",
		{`200 [{"key": "K"}] -> /2`, `500 []`}:             "unavailable (HTTP 500)",
		{`200 [] -> /2`, `200 [] -> /2`}:                   "unavailable (the listing has more than 2 pages, which is pages.max)",
		{`404 []`}:                                         "unavailable (HTTP 404)",
		{`200 [{}]`}:                                       "unavailable (item.key == intent.key: no such key: key)",
	} {
		same(t, pages[0]+" "+pages[1], readBack(c, nil, target{"/list": pages[0], "/2": pages[1]}), nil, want)
	}
}

func TestReadFollowsCursorToLastPage(t *testing.T) {
	c := compile(t, `
effect: read
input: {properties: {id: {type: string}}}
execute:
  connector: api
  get: /list
  query: {after: "${{ cursor }}"}
  pages: {items: result.body.data, cursor: result.body.?next}
`)
	for _, end := range []string{``, `, "next": null`, `, "next": ""`, `, "next": false`} {
		data, err := outbound.Run(c.Fetch(vars(c, "x")),
			target{"/list": `200 {"data": [1], "next": 0}`, `/list{"after":0}`: `200 {"data": [2]` + end + `}`}.call).Result()
		same(t, end, data.Data, err, "[1,2]")
	}
}

func TestCursorCanUsePreviousCursor(t *testing.T) {
	c := compile(t, `
effect: read
input: {properties: {id: {type: string}}}
execute:
  connector: api
  get: /list
  query: {page: "${{ cursor }}"}
  pages: {items: result.body, cursor: "size(result.body) > 0 ? optional.of(cursor.orValue(1) + 1) : optional.none()"}
`)
	data, err := outbound.Run(c.Fetch(vars(c, "x")),
		target{"/list": `200 [1]`, `/list{"page":2}`: `200 [2]`, `/list{"page":3}`: `200 []`}.call).Result()
	same(t, "three pages", data.Data, err, "[1,2]")
}

func TestReadbackCombinesNamedReads(t *testing.T) {
	c := compile(t, reversible+execute+`
readback:
  reads:
    entry: {connector: api, get: /ledger, pages: {items: result.body}, find: item == intent.key}
    thing: {connector: api, get: /thing}
  absent: reads.entry.found == null && reads.thing.status == 404
  applied: reads.entry.found != null && reads.thing.ok
returns: ${{ reads.thing.body }}
`)
	for replies, want := range map[[2]string]string{
		{`200 ["K"]`, `200 it`}:      "applied (entry: HTTP 200; thing: HTTP 200) it",
		{`200 []`, `404 x`}:          "absent (entry: HTTP 200; thing: HTTP 404)",
		{`200 []`, `200 it`}:         "diverged (entry: HTTP 200; thing: HTTP 200)",
		{`200 ["K", "K"]`, `200 it`}: "diverged (2 items match, where at most one may)",
		{`200 ["K"]`, `500 x`}:       "unavailable (thing: HTTP 500)",
		{`500 x`, `404 x`}:           "unavailable (entry: HTTP 500)",
	} {
		same(t, replies[0]+" "+replies[1], readBack(c, nil, target{"/ledger": replies[0], "/thing": replies[1]}), nil, want)
	}
}

func TestReadbackDetailNamesEveryCall(t *testing.T) {
	c := compile(t, reversible+execute+`
readback:
  reads: {old: {connector: api, get: /old}}
  connector: api
  get: /new
  applied: result.status == 200
`)
	got := outbound.Run(c.ReadBack(vars(c, "x"), nil), target{"/old": `301 x`, "/new": `200 x`}.call).Result()
	same(t, "the detail", got.Detail, nil, "old: HTTP 301; main call: HTTP 200")
}

func TestRequestFailsIfReadbackCannotBeRendered(t *testing.T) {
	c := compile(t, reversible+execute+`
readback:
  reads: {all: {connector: api, get: /all}}
  connector: api
  get: /answer/${{ args.id }}
  applied: answer.hasValue()
`)
	request, err := c.Request(vars(c, "x"))
	same(t, "x", request, err, `{"post":"/things"}`)
	if request, err := c.Request(vars(c, "..")); err == nil {
		t.Errorf(".. gives %v", request)
	}
}

func TestResumeIsRenderedFromThePendingReadback(t *testing.T) {
	c := compile(t, reversible+execute+`
readback: {connector: api, get: /thing, pending: "true", applied: "false"}
recovery: {resume: {connector: api, post: "/holds/${{ result.body.hold }}"}}
`)
	same(t, "resume", outbound.Run(c.ReadBack(vars(c, "x"), nil), target{"/thing": `200 {"hold": 5}`}.call).Result().Resume, nil, `{"post":"/holds/5"}`)
}
