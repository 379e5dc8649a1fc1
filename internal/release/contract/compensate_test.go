package contract_test

import (
	"testing"

	"github.com/doorsill/doorsill/internal/engine/outbound"
)

func TestCompensationReadsCanUseResult(t *testing.T) {
	c := compile(t, blind+`
compensate:
  action: act
  args: {id: "${{ result.id }}"}
  reads: {made: {connector: api, get: "/things/${{ result.id }}"}}
  if: reads.made.body.text == args.id
`)
	for reply, want := range map[string]string{
		`200 {"text": "x"}`: "",
		`200 {"text": "y"}`: "reads.made.body.text == args.id does not hold",
		`404 {"text": "x"}`: "made could not be read: HTTP 404",
		`500 {"text": "x"}`: "error: made could not be read: HTTP 500",
	} {
		obstacle, err := outbound.Run(c.CheckUndo(vars(c, "x"), object(t, `{"id": "7"}`)), target{"/things/7": reply}.call).Result()
		same(t, reply, obstacle, err, want)
	}
}
