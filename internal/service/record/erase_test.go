package record_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestErasureRemovesContentFromDisk(t *testing.T) {
	const private = "zqpersonal"
	onBothDatabases(t, func(t *testing.T, s *Site) {
		ctx, v := t.Context(), newVerifier(t, s)
		payment := Pay(private+"-invoice", private+"-account", 1)
		payment.Purpose = private
		payment.Traceparent, payment.Tracestate = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "who="+private
		payment.StateHash = Must(s.Agent.ReadState(ctx, api.StateQuery{Action: "pay", Args: payment.Args}))(t).StateHash
		for key, p := range map[string]api.Proposal{
			"paid": payment, "read": {Action: "look", Args: []byte(`{"data":"` + private + `"}`)},
			"unknown": {Action: private}, "invalid": {Action: "note", Args: []byte(`{"` + private + `":1}`)},
		} {
			Must(s.Agent.Propose(ctx, p, client.Options{Wait: Patience, IdempotencyKey: private + key}))(t)
		}
		rejected := s.Propose(Pay(private, private, 900), 0).Intent
		controller := client.Operator{URL: s.URLs.Operator, Token: Must(s.Admin.EnrolPerson(ctx, api.Person{ID: "person:controller", Roles: []string{"controller"}}))(t).Token}
		Must(controller.Reject(ctx, rejected.ID, api.Opinion{Digest: rejected.Digest, Note: private}))(t)
		worker, shipped := s.Worker(), s.Propose(Do("ship", private), 0).Intent
		lease := Must(worker.Claim(ctx, api.Claim{}, Patience))(t)
		Must(worker.Report(ctx, api.Outcome{Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryAnswered, Result: []byte(`{"ok":true,"body":"` + private + `"}`)}))(t)
		Want(t, "reported true", Must(s.Agent.Intent(ctx, shipped.ID, Patience))(t).State, bytes.Contains(s.Dump(), []byte(private)))
		v.Kept = checkpoint(t, s)

		done := Must(s.Admin.Erase(ctx, api.Erasure{Person: "person:clerk"}))(t)
		Want(t, "7 []", len(done.Erased), done.Kept)
		for limit := time.Now().Add(Patience); done.Lingers && time.Now().Before(limit); { // one of the server's own reads blocked the scrub
			done = Must(s.Admin.Erase(ctx, api.Erasure{Person: "person:clerk"}))(t)
		}
		copies := map[string][]byte{"the export": export(t, s), "the tables": s.Dump()}
		Want(t, "ok", verifyResult(v, copies["the export"]))
		for _, file := range Must(os.ReadDir(s.Config.Data))(t) { // closing these files drops SQLite's locks, so nothing may write afterwards
			copies[file.Name()] = Must(os.ReadFile(filepath.Join(s.Config.Data, file.Name())))(t)
		}
		for name, text := range copies {
			if at := bytes.Index(text, []byte(private)); at >= 0 {
				t.Errorf("%s: %q", name, text[max(at-200, 0):at+20])
			}
		}
	})
}

func TestErasureAffectsOnlyNamedEntries(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Site) {
		ctx := t.Context()
		closed, open, inCase := s.Propose(Pay("a", "a", 1), Patience).Intent.ID, s.Propose(Pay("b", "b", 900), 0).Intent.ID, Do("note", "n")
		Want(t, "["+closed+"] ["+open+"]", erase(t, s, api.Erasure{Person: "person:clerk"}))
		other := s.Propose(Pay("c", "c", 1), Patience).Intent.ID
		inCase.Case = "one"
		Want(t, "["+s.Propose(inCase, 0).Candidate+"] []", erase(t, s, api.Erasure{Case: "one"}))
		for erasure, want := range map[api.Erasure]string{{}: "400", {Person: "person:clekr"}: "404", {ID: other, Case: "two"}: "400", {ID: "int_none"}: "404", {ID: open}: "409"} {
			Want(t, want, Status(s.Admin.Erase(ctx, erasure)))
		}
		gone, kept := Must(s.Admin.Envelope(ctx, closed))(t), Must(s.Admin.Envelope(ctx, other))(t)
		Want(t, "verified false 0", gone.State.State, gone.State.ErasedAt.IsZero(), len(gone.Action.Args))
		Want(t, "true true", kept.State.ErasedAt.IsZero(), bytes.Contains(kept.Action.Args, []byte(`"invoice":"c"`)))
		Want(t, "ok", verifyResult(newVerifier(t, s), readAll(t, Must(s.Admin.Receipts(ctx, closed))(t))))
		again := s.Propose(Pay("a", "a", 1), Patience)
		Want(t, "true "+closed+" [a c]", again.Duplicate, again.Intent.ID, s.Target.Effects())
	})
}

func TestServerAppliesRetention(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Site) {
		s.Propose(Do("note", "brief"), Patience)
		s.Propose(Pay("lasting", "a", 1), Patience)
		Check(t, s.Stop(t.Context()))
		s.Rewrite(Release + "retention: [{actions: [note], keep: 1ms}]\n")
		restarted := Must(server.Start(t.Context(), s.Config))(t)
		defer func() { Check(t, restarted.Stop(t.Context())) }()
		s.Admin.URL = restarted.URLs.Operator
		for page, limit := (client.Page{Limit: 1}), time.Now().Add(Patience); time.Now().Before(limit); {
			got := Must(s.Admin.Feed(t.Context(), page, Patience))(t)
			page.After = got.Next
			if len(got.Events) > 0 && bytes.Contains(got.Events[0], []byte(`"why":"retention"`)) {
				break
			}
		}
		lines := string(export(t, s))
		Want(t, "false true", strings.Contains(lines, "brief"), strings.Contains(lines, "lasting"))
	})
}

// erase returns what was erased and what was kept.
func erase(t *testing.T, s *Site, asked api.Erasure) string {
	t.Helper()
	done := Must(s.Admin.Erase(t.Context(), asked))(t)
	return fmt.Sprint(done.Erased, done.Kept)
}

func TestErasureIncludesUndoButNotOtherRequestors(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Site) {
		ctx, payment := t.Context(), Pay("a", "a", 1)
		noted := s.Propose(Do("note", "a"), Patience).Intent.ID
		undo := Must(s.Agent.Compensate(ctx, noted, Patience))(t).ID
		Want(t, "["+noted+" "+undo+"] []", erase(t, s, api.Erasure{ID: noted}))

		terms := api.NewGrant{Terms: api.Terms{Requestor: "person:other", Agent: "agent:other", Actions: []string{"*"}}, TTL: api.Duration(time.Hour)}
		other := client.Agent{URL: s.URLs.Agent, Token: Must(s.Admin.IssueGrant(ctx, terms))(t).Token}
		Must(other.ReadState(ctx, api.StateQuery{Action: "pay", Args: payment.Args}))(t)
		paid := s.Propose(payment, Patience).Intent.ID
		payment.Purpose = "theirs"
		joined := Must(other.Propose(ctx, payment, client.Options{}))(t).Candidate
		Want(t, "false", bytes.Contains(readAll(t, Must(s.Admin.Receipts(ctx, paid))(t)), []byte("person:other")))
		Want(t, paid, Must(s.Admin.Envelope(ctx, joined))(t).Identity.Joins)
		Want(t, "["+paid+"] []", erase(t, s, api.Erasure{Person: "person:clerk"}))
		Want(t, "true", bytes.Contains(export(t, s), []byte("theirs")))
		erase(t, s, api.Erasure{Person: "person:other"})
		Want(t, "false", bytes.Contains(export(t, s), []byte("theirs")))
	})
}

func TestErasureReportsCopiesHeldByReader(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	asked := api.Erasure{ID: s.Propose(Do("note", "a"), Patience).Intent.ID}
	reader := Must(s.SQL().BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true}))(t)
	Check(t, reader.QueryRow(`SELECT count(*) FROM events`).Scan(new(int)))
	Want(t, "true", Must(s.Admin.Erase(t.Context(), asked))(t).Lingers)
	Check(t, reader.Rollback())
}
