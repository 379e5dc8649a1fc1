package expr_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

func TestDeferredConditionCarriesOnlyValuesItUses(t *testing.T) {
	scope := expr.NewScope(expr.Fields{"args": args, "body": expr.Any, "now": expr.Time, "maybe": expr.Optional(expr.Any), "late": expr.Any})
	for code, want := range map[string]string{
		`late == 3`:                             `null true <nil>`,
		`late > args.count`:                     `{"args":{"count":3}} false <nil>`,
		`args.?count.orValue(0) == late`:        `{"args":{"count":3}} true <nil>`,
		`!has(args.note)`:                       `{"args":{}} true <nil>`,
		`args.whole / 2.0 + args.ratio == 2.6`:  `{"args":{"ratio":0.1,"whole":5}} true <nil>`,
		`body.map.c == late && body.id % 2 > 0`: `{"body":{"id":9007199254740993,"map":{"c":3}}} true <nil>`,
		`body.map["c"] == late`:                 `{"body":{"map":{"a":1,"b":2,"c":3,"d":4,"e":5}}} true <nil>`,
		`args.amount > money(late, "GBP")`:      `{"args":{"amount":{"currency":"GBP","value":"1800.50"}}} true <nil>`,
		`args.amount.value == "1800.50"`:        `{"args":{"amount":{"currency":"GBP","value":"1800.50"}}} true <nil>`,
		`args.fees.all(f, f.minor() == 100)`:    `{"args":{"fees":[{"currency":"GBP","value":"1.00"}]}} true <nil>`,
		`body.amount["value"] == 1800.5`:        `{"body":{"amount":{"currency":"GBP","value":1800.5}}} true <nil>`,
		`now.getFullYear() == 1970`:             `{"now":"1970-01-01T00:00:00Z"} true <nil>`,
		`args.note == ""`:                       `{"args":{}} false args.note == "": no such key: note`,
		`maybe.hasValue()`:                      `cannot use maybe, which may be absent`,
	} {
		var faults yamlfile.Diagnostics
		template := scope.Deferred(yamlfile.FromValue("f", code, &faults), "late")
		if faults != nil {
			if faults[0].Message != want {
				t.Errorf("%s: %v", code, faults)
			}
			continue
		}
		rendered, _ := template.Render(vars(t).With("now", time.Unix(0, 0)))
		carried := canon.Value(json.RawMessage(canon.Bytes(rendered))).(canon.Object)
		test, err := expr.Resume(carried, "late")
		if err != nil {
			t.Fatal(code, err)
		}
		holds, err := test(canon.Int(3))
		if got := fmt.Sprint(canon.Text(carried["given"]), " ", holds, " ", err); got != want {
			t.Errorf("%s gives\n%s, want\n%s", code, got, want)
		}
	}
	if _, err := expr.Resume("true", "late"); err == nil {
		t.Error("Resume accepts a value that is not a rendered condition")
	}
}
