package record_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/server/servertest"
)

func TestErasureLeavesNoByteOfTheContent(t *testing.T) {
	const private = "zqpersonal"
	onBoth(t, func(t *testing.T, s *Site) {
		ctx, v := t.Context(), auditor(t, s)
		payment := Pay(private+"-invoice", private+"-account", 1)
		payment.Purpose = private
		payment.Traceparent, payment.Tracestate = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "who="+private
		payment.StateHash = Must(s.Agent.ReadState(ctx, api.StateQuery{Action: "pay", Args: payment.Args}))(t).StateHash
		for key, p := range map[string]api.Proposal{
			"paid": payment, "read": {Action: "look", Args: []byte(`{"data":"` + private + `"}`)},
			"unknown": {Action: private}, "invalid": {Action: "note", Args: []byte(`{"` + private + `":1}`)},
		} {
			Must(s.Agent.Propose(ctx, p, client.Options{Wait: Patience, IdempotencyKey: key}))(t)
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
		places := map[string][]byte{"the export": export(t, s), "the tables": s.Dump()}
		Want(t, "ok", verdict(v, places["the export"]))
		for _, file := range Must(os.ReadDir(s.Config.Data))(t) { // nothing may write after this, which drops SQLite's locks
			places[file.Name()] = Must(os.ReadFile(filepath.Join(s.Config.Data, file.Name())))(t)
		}
		for name, text := range places {
			if at := bytes.Index(text, []byte(private)); at >= 0 {
				t.Errorf("%s: %q", name, text[max(at-200, 0):at+20])
			}
		}
	})
}

func TestErasureTakesOnlyWhatIsNamed(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Site) {
		ctx := t.Context()
		closed, open, cased := s.Propose(Pay("a", "a", 1), Patience).Intent.ID, s.Propose(Pay("b", "b", 900), 0).Intent.ID, Do("note", "n")
		Want(t, "{["+closed+"] ["+open+"] }", Must(s.Admin.Erase(ctx, api.Erasure{Person: "person:clerk"}))(t))
		other := s.Propose(Pay("c", "c", 1), Patience).Intent.ID
		cased.Case = "one"
		Want(t, "{["+s.Propose(cased, 0).Candidate+"] [] }", Must(s.Admin.Erase(ctx, api.Erasure{Case: "one"}))(t))
		Want(t, "{[] [] }", Must(s.Admin.Erase(ctx, api.Erasure{Person: "person:other"}))(t))
		for erasure, want := range map[api.Erasure]string{{}: "400", {ID: other, Case: "two"}: "400", {ID: "int_none"}: "404", {ID: open}: "409"} {
			Want(t, want, Status(s.Admin.Erase(ctx, erasure)))
		}
		gone, kept := Must(s.Admin.Envelope(ctx, closed))(t), Must(s.Admin.Envelope(ctx, other))(t)
		Want(t, "verified false 0", gone.State.State, gone.State.ErasedAt.IsZero(), len(gone.Action.Args))
		Want(t, "true true", kept.State.ErasedAt.IsZero(), bytes.Contains(kept.Action.Args, []byte(`"invoice":"c"`)))
		Want(t, "ok", verdict(auditor(t, s), whole(t, Must(s.Admin.Receipts(ctx, closed))(t))))
		again := s.Propose(Pay("a", "a", 1), Patience)
		Want(t, "true "+closed+" [a c]", again.Duplicate, again.Intent.ID, s.Target.Effects())
	})
}

func TestAServerAppliesRetentionByItself(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Site) {
		s.Propose(Do("note", "brief"), Patience)
		s.Propose(Pay("lasting", "a", 1), Patience)
		Check(t, s.Stop(t.Context()))
		s.Rewrite(Release + "retention: [{actions: [note], keep: 1ms}]\n")
		restarted := Must(server.Start(t.Context(), s.Config))(t)
		defer restarted.Stop(t.Context())
		s.Admin.URL = restarted.URLs.Operator
		for page, limit := (client.Page{Limit: 1}), time.Now().Add(Patience); time.Now().Before(limit); {
			got := Must(s.Admin.Feed(t.Context(), page, Patience))(t)
			if page.After = got.Next; len(got.Events) > 0 && bytes.Contains(got.Events[0], []byte(`"why":"retention"`)) {
				break
			}
		}
		lines := string(export(t, s))
		Want(t, "false true", strings.Contains(lines, "brief"), strings.Contains(lines, "lasting"))
	})
}
