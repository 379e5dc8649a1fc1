package replay_test

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/replay"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/record"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) { pgtest.MainParallel(m) }

var (
	options = server.ReleaseOptions(mcp.Options{})
	keys    = signing.Keys(nil).Rotated()
)

// treasury returns the example's release, with each old text replaced by the new text that follows it.
func treasury(t testing.TB, oldnew ...string) *release.Release {
	t.Helper()
	text := string(st.Must(os.ReadFile("../../../examples/treasury/doorsill.yaml"))(t))
	for n := 0; n < len(oldnew); n += 2 {
		if !strings.Contains(text, oldnew[n]) {
			t.Fatalf("the release has no %q", oldnew[n])
		}
		text = strings.Replace(text, oldnew[n], oldnew[n+1], 1)
	}
	return st.Must(release.Parse("doorsill.yaml", []byte(text), options))(t)
}

// world is the start of a scenario file. Every invoice exists and is approved. Its name is its amount in pounds, a
// hyphen and any letters.
const world = `
version: 1
world:
  people: {controller: [controller], auditor: [controller]}
  grants: {agent: {requestor: clerk, ttl: 1000h}}
  facts: {paid: {}, version: 1, due: "2030-01-01", status: settled}
  fixtures:
    erp:
      - request: {get: "/invoices/{pounds}-*"}
        result: {body: {status: approved, version: "${{ facts.version }}", amount: "${{ pounds }} GBP", beneficiary: acme, due: "${{ facts.due }}"}}
      - request: {patch: /invoices/*}
        effect: moved
        set: {due: "${{ request.json.due }}", version: "${{ facts.version + 1 }}"}
    bank:
      - request: {post: /payments}
        effect: paid
        set: {paid: {"${{ request.json.reference }}": "${{ request.json.amount }}"}}
      - request: {get: "/payments/{key}"}
        when: key in facts.paid
        result: {body: {id: P, status: "${{ facts.status }}", amount: "${{ facts.paid[key] }}", beneficiary: acme}}
      - request: {get: /payments/*}
        result: {status: 404}
scenarios:
  - name: history
    ledger: []
    steps:
`

var payment = regexp.MustCompile(`^pay (\d+)(-\w+)`)

// history is the record of a sandbox in which some steps have run. Besides scenario steps, "pay 500-a" pays that
// invoice.
type history struct {
	*record.Service
	Store *store.Store
	t     testing.TB
}

func runSteps(t testing.TB, r *release.Release, steps ...string) history {
	t.Helper()
	text := world
	for _, step := range steps {
		text += "      - {" + payment.ReplaceAllString(step,
			"propose: payment.release, args: {invoice: $1$2, amount: $1 GBP, beneficiary: acme}") + "}\n"
	}
	sandbox := st.Must(assure.NewSandbox(t.Context(), r))(t)
	t.Cleanup(sandbox.Close)
	report := st.Must(sandbox.Test(t.Context(),
		st.Must(assure.Load(r, []assure.File{{Name: "history", Text: []byte(text)}}))(t)))(t)
	if f := report.Scenarios[0].Failure; f != nil && (f.Step != "in the end" || f.Error != "") {
		t.Fatal(f.Step, f.Lines())
	}
	return history{
		record.New(record.Config{
			Store: sandbox.Store, Releases: sandbox.Releases, Keys: func() signing.Keys { return keys },
		}), sandbox.Store, t,
	}
}

func (h history) export() *bytes.Buffer {
	var export bytes.Buffer
	st.Check(h.t, h.Export(h.t.Context(), &export))
	return &export
}

var intentID = regexp.MustCompile(`int_\w+`)

// intents returns the ids of the recorded intents, oldest first.
func (h history) intents() (ids []string) {
	for _, id := range intentID.FindAllString(h.export().String(), -1) {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// eraseFirst erases the content of the first intent.
func (h history) eraseFirst() {
	id := h.intents()[0]
	st.Check(h.t, h.Store.Write(h.t.Context(), func(tx *store.WriteTx) error {
		_, err := tx.Erase(id, nil)
		tx.Record(kernel.Event{Type: evidence.ContentErased, Subject: id})
		return err
	}))
}

func (h history) replay(o replay.Options) *replay.Report {
	h.t.Helper()
	o.Load, o.Keys = options, keys.Verifiers(h.Store.Origin())
	report := st.Must(replay.Replay(h.t.Context(), h.export(), o))(h.t)
	h.t.Cleanup(func() { st.Check(h.t, report.Close()) })
	return report
}

// changes returns one line for each change. Recorded intents appear as #1, #2 and so on, and any other as "new".
func (h history) changes(r *replay.Report) string {
	outcome := func(o replay.Outcome) string {
		said := []string{string(o.Decision), text.Prefixed("joins ", o.Joins)}
		for _, r := range o.Reasons {
			said = append(said, string(r.Code))
		}
		return text.JoinNonEmpty(" ", said...)
	}
	var lines []string
	for c := range r.Changes() {
		now := "lacks " + c.Missing
		if c.Now != nil {
			now = outcome(*c.Now)
		}
		lines = append(lines, fmt.Sprint(strings.TrimPrefix(strings.Join(c.Resources, ""), "invoice:"), ": ",
			outcome(c.Was), " > ", now, text.Prefixed(", after ", strings.Join(c.Follows, " "))))
	}
	recorded := h.intents()
	return intentID.ReplaceAllStringFunc(strings.Join(lines, "\n"), func(id string) string {
		return strings.Replace(fmt.Sprint("#", slices.Index(recorded, id)+1), "#0", "new", 1)
	})
}
