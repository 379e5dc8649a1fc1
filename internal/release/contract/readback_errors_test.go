package contract_test

import (
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/command"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release/contract"
)

func TestErrorAnswerGivesNoFalseFinding(t *testing.T) {
	const denied, page = `403 {"error": "permission denied", "code": 7}`, "404 <html>nginx</html>"
	for _, c := range []struct{ conditions, reply, want string }{
		{`applied: "!has(result.body.kvs)"`, `200 {}`, "applied"},
		{`applied: "!has(result.body.kvs)"`, denied, "unavailable"},
		{`applied: "!has(result.body.kvs)"`, `404 {"message": "no route"}`, "unavailable"},
		{`applied: "!has(result.body.kvs)"`, `200 {"ok": false}`, "unavailable"},
		{`applied: "!has(result.body.kvs)", ok: result.status == 403`, denied, "applied"},
		{`applied: result.status != 404`, denied, "unavailable"},
		{`applied: result.status >= 400`, denied, "unavailable"},
		{`applied: "true", absent: result.status == 404`, `302 null`, "unavailable"},
		{`applied: "!result.ok"`, denied, "unavailable"},
		{`applied: "!result.ok"`, `410 null`, "applied"},
		{`applied: result.status == 403`, denied, "applied"},
		{`applied: result.status == 404`, page, "unavailable"},
		{`applied: result.status == 404, ok: result.status == 404`, page, "applied"},
		{`applied: result.ok, absent: result.status == 404`, page, "unavailable"},
		{`applied: result.ok, absent: "!result.ok"`, `409 {}`, "unavailable"},
		{`applied: result.ok, absent: "!has(result.body.id)"`, `404 {}`, "absent"},
		{`applied: result.ok, absent: "!has(result.body.id)"`, `200 {"error": "slow down"}`, "unavailable"},
		{`applied: result.ok, absent: result.body.error == "no_such_key"`, `400 {"error": "no_such_key"}`, "absent"},
		{`applied: result.ok, rejected: "!has(result.body.id)"`, denied, "unavailable"},
		{`applied: result.ok, rejected: has(result.body.error)`, `200 {"error": "declined"}`, "rejected"},
	} {
		compiled := compile(t, reversible+execute+"readback: {connector: api, get: /thing, "+c.conditions+"}")
		same(t, c.conditions+" on "+c.reply, string(outbound.Run(compiled.ReadBack(vars(compiled, "x"), nil), target{"/thing": c.reply}.call).Result().Finding), nil, c.want)
	}
}

func TestNamedReadErrorGivesNoFalseFinding(t *testing.T) {
	for applied, want := range map[string]string{
		`reads.gone.status == 404 && !has(reads.denied.body.key)`: "unavailable",
		`reads.gone.status == 404 || reads.denied.ok`:             "applied",
	} {
		c := compile(t, reversible+execute+`
readback:
  reads: {gone: {connector: api, get: /gone}, denied: {connector: api, get: /denied}}
  applied: `+applied)
		same(t, applied, string(outbound.Run(c.ReadBack(vars(c, "x"), nil), target{"/gone": "404 {}", "/denied": "403 {}"}.call).Result().Finding), nil, want)
	}
}

func TestFailedCommandGivesNoFalseFinding(t *testing.T) {
	failed := func(string, canon.Object) connector.Outcome {
		return connector.Outcome{
			Delivery: connector.Answered,
			Result:   object(t, `{"ok": false, "text": "no such pod", "body": {"exit_code": 1, "stdout": ""}}`),
		}
	}
	for applied, want := range map[string]string{
		`!result.body.stdout.contains("web")`: "unavailable",
		`!result.ok`:                          "unavailable",
		`result.body.exit_code == 1`:          "applied",
		`result.text.contains("no such pod")`: "applied",
	} {
		var faults yamlfile.Diagnostics
		n := yamlfile.Parse("f", []byte(reversible+"execute: {connector: sh, run: [rm]}\nreadback: {connector: sh, run: [ls], applied: '"+applied+"'}"), &faults)
		c := contract.Compile(n, contract.Kinds{"sh": command.Kind})
		if faults != nil {
			t.Fatal(faults)
		}
		same(t, applied, string(outbound.Run(c.ReadBack(vars(c, "x"), nil), failed).Result().Finding), nil, want)
	}
}
