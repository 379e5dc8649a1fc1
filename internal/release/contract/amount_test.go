package contract

import (
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
)

func TestReversibleChangeMayMoveMoneyIfGivenANumber(t *testing.T) {
	c := &Contract{Effect: Reversible}
	for text, want := range map[string]bool{
		`{"cents": 500000}`: true,
		`{"lines": [{"sum": {"currency": "GBP", "value": "5000.00"}}]}`:           true,
		`{"title": "Fix 3 typos", "labels": ["v2"], "draft": true, "body": null}`: false,
	} {
		args, err := canon.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := c.MayMoveUndeclaredMoney(args.(canon.Object)); got != want {
			t.Errorf("for %s: got %v, want %v", text, got, want)
		}
	}
}
