package store_test

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/connector"
	httpconnector "github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const paymentRelease = `
version: 1
connectors:
  bank: {http: {url: "%s"}}
actions:
  pay:
    effect: irreversible
    input: {properties: {invoice: {type: string}}}
    identity: ${{ args.invoice }}
    resource: invoice:${{ args.invoice }}
    state:
      invoice: {connector: bank, get: "/invoices/${{ args.invoice }}", keep: [status]}
    execute: {connector: bank, post: "/payments/${{ args.invoice }}"}
    readback: none
policy:
  - {name: all, actions: [pay], then: allow}
`

// A proposal with an idempotency key and a limited grant is made again and again, and each time the next of its
// statements fails, from the first read to the write of the outcome.
func TestFailureOfAnyStatementIsReturnedAndSendsNothingUnrecorded(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, url string) {
		ctx := t.Context()
		db := Must(store.Open(ctx, cmp.Or(url, filepath.Join(t.TempDir(), "db"))))(t)
		defer func() { Check(t, db.Close()) }()
		intentsFor := func(invoice string, states ...api.State) int {
			all, err := store.Get(ctx, db, func(tx *store.ReadTx) ([]*kernel.Intent, error) {
				page, _, err := tx.Intents(states, 0, 1000)
				return page, err
			})
			if err != nil {
				t.Error(err)
			}
			return len(slices.DeleteFunc(all, func(i *kernel.Intent) bool { return i.Normal.Args["invoice"] != invoice }))
		}

		var sends atomic.Int64
		bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if invoice, isSend := strings.CutPrefix(r.URL.Path, "/payments/"); isSend {
				sends.Add(1)
				if intentsFor(invoice, api.Sending) != 1 {
					t.Errorf("invoice %s was paid before its attempt was committed", invoice)
				}
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"status": "open"}`)
		}))
		defer bank.Close()

		var untilFailure atomic.Int64
		var failed atomic.Value // the statement that was made to fail
		failing := db.WithFailingStatements(func(query string, args []any) bool {
			left := untilFailure.Add(-1)
			if left == 0 {
				failed.Store(fmt.Sprintf("%s %.100v", query, args))
			}
			return left == 0
		})
		log := slog.New(slog.DiscardHandler)
		options := release.Options{Kinds: []*connector.Kind{httpconnector.Kind}}
		releases := active.New(failing, options, log)
		source := fmt.Appendf(nil, paymentRelease, bank.URL)
		Check(t, releases.Activate(ctx, Must(release.Parse("doorsill.yaml", source, options))(t)))
		authority := auth.New(db, releases, log)
		terms := api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"pay"}, Uses: new(int64(1000))}
		admin := api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}
		issued := Must(authority.IssueGrant(ctx, admin, api.NewGrant{Terms: terms, TTL: api.Duration(time.Hour)}))(t)
		grant, _, err := authority.GrantByToken(ctx, issued.Token)
		Check(t, err)

		var refused int
		for n := int64(1); ; n++ {
			invoice := fmt.Sprint("INV-", n)
			var log strings.Builder
			e := engine.New(engine.Config{Store: failing, Releases: releases, Log: slog.New(slog.NewTextHandler(&log, nil))})
			sends.Store(0)
			untilFailure.Store(n)
			proposal := api.Proposal{Action: "pay", Args: fmt.Appendf(nil, `{"invoice": %q}`, invoice)}
			decision, err := e.Propose(ctx, engine.Request{Grant: grant, Key: invoice, Wait: Patience}, proposal)
			e.Stop(ctx) // waits for the send
			if untilFailure.Load() > 0 {
				Check(t, err)
				break
			}

			what := fmt.Sprintf("when statement %d fails (%s)", n, failed.Load())
			if strings.Contains(log.String(), "panic") {
				t.Errorf("%s: %s", what, &log)
			}
			stored, reported := intentsFor(invoice, api.States()...), intentsFor(invoice, api.Reported)
			if stored != reported || int64(reported) != sends.Load() {
				t.Errorf("%s: %d sends, %d intents, %d with their outcome", what, sends.Load(), stored, reported)
			}
			switch {
			case err != nil && !strings.Contains(err.Error(), "injected_failure"):
				t.Errorf("%s: got an error other than the database's: %v", what, err)
			case err == nil && stored == 0:
				t.Errorf("%s: got %+v and no error, but no intent is stored", what, decision)
			case stored == 0:
				refused++
			}
		}
		if refused < 20 {
			t.Errorf("only %d failures prevented the decision; the test no longer reaches its statements", refused)
		}
	})
}
