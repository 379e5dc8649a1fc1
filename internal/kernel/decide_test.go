package kernel_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// newDecideFunc returns a function that prepares, decides and gates one payment under a policy with this many rules.
func newDecideFunc(tb testing.TB, rules int) func() *kernel.Ruling {
	w := &world{document: parseYAML(string(must(os.ReadFile("testdata/release.yaml")))).(canon.Object)}
	conditions := []string{
		`args.amount > money("%d000 GBP")`,
		`args.invoice.startsWith("X%d") && state.invoice.status != "approved"`,
		`requestor.id in ["person:a", "person:b%d"] || state.invoice.version > 1000`,
		`requestor.roles.exists(role, role == "intern%d")`,
	}
	policy := []any{canon.Object{"name": "allow", "actions": "pay", "then": "allow"}}
	for n := 1; n < rules; n++ {
		policy = append(policy, canon.Object{
			"name": fmt.Sprint("rule", n), "actions": "pay", "when": fmt.Sprintf(conditions[n%len(conditions)], n),
			"then": "block",
		})
	}
	w.patch("policy", policy)
	path := filepath.Join(tb.TempDir(), "doorsill.yaml")
	must(0, os.WriteFile(path, canon.Bytes(w.document), 0o600))
	r := must(release.Load(path, w.options()))
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	grant := &kernel.Grant{
		Grant: api.Grant{
			ID: "grant_1", Terms: api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"*"}},
			ExpiresAt: now.Add(time.Hour),
		},
	}
	facts := kernel.Facts{
		Now: now, Grants: []*kernel.Grant{grant}, Roles: map[string][]string{"person:clerk": {"clerk", "staff"}},
	}
	proposal := api.Proposal{Action: "pay", Args: []byte(`{"invoice": "A", "amount": {"currency": "GBP", "value": "500.00"}}`)}
	reading := outbound.Run(kernel.Prepare(r, grant, proposal).Read(facts, nil), func(string, canon.Object) connector.Outcome {
		return httpOutcome(200, canon.Object{"status": "approved", "version": 31})
	}).Result()
	return func() *kernel.Ruling {
		ruling := kernel.Decide(kernel.Prepare(r, grant, proposal), facts, reading, kernel.DecideParams{
			Candidate: "cand_1", Intent: "int_1", Key: "key", SendNow: true,
		})
		if ruling.Change == nil || ruling.Change.Order == nil {
			tb.Fatalf("it did not pass: %v", ruling.Decision)
		}
		return ruling
	}
}

func BenchmarkDecideWith100Rules(b *testing.B) {
	decide := newDecideFunc(b, 100)
	for b.Loop() {
		decide()
	}
}

func TestDecideIsDeterministic(t *testing.T) {
	bytes := func(r *kernel.Ruling) []byte {
		return canon.Bytes([]any{r.Decision, r.Events, r.Change.Intent, r.Change.Events, r.Change.Order})
	}
	first := bytes(newDecideFunc(t, 10)())
	for range 5 {
		if again := bytes(newDecideFunc(t, 10)()); !reflect.DeepEqual(first, again) {
			t.Fatalf("two loads of one release decided differently:\n%s\n%s", first, again)
		}
	}
}
