package record_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestReplicasKeepOneLogWithoutGaps(t *testing.T) {
	t.Parallel()
	first := Start(t, server.Config{Database: pgtest.Database(t)})
	all, kept := []*Site{first, first.Replica(), first.Replica()}, make([]string, 30)
	var proposers sync.WaitGroup
	for n := range kept {
		proposers.Go(func() {
			all[n%3].Propose(Pay(fmt.Sprint(n), fmt.Sprint(n), 1), Patience)
			head, err := all[(n+1)%3].Admin.Checkpoint(t.Context())
			kept[n] = head.Checkpoint
			if err != nil {
				t.Error(err)
			}
		})
	}
	proposers.Wait()
	v := newVerifier(t, all[1])
	v.Kept = strings.Join(kept, "")
	report := Must(v.Verify(bytes.NewReader(export(t, all[2]))))(t)
	var stored int
	Check(t, first.SQL().QueryRow(`SELECT count(*) FROM events`).Scan(&stored))
	Want(t, fmt.Sprint("true 30 ", stored), report.Complete, report.Attempts, report.Events)
}

func TestLateCommitIsSequenced(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{Database: pgtest.Database(t)})
	late := evidence.Event{ID: "evt_late", Source: exportedEvents(t, s)[0].Source, Type: evidence.SendingResumed, Data: map[string]any{}}
	slow := Must(s.SQL().Begin())(t)
	Must(slow.Exec(`INSERT INTO events (subject, body) VALUES ('', $1)`, late.Bytes()))(t)
	s.Propose(Do("note", "overtakes"), Patience)
	before := exportedEvents(t, s)
	Check(t, slow.Commit())
	after := exportedEvents(t, s)
	Want(t, "1 evt_late", len(after)-len(before), after[len(after)-1].ID)
}

func TestMultiPageExportVerifiesWhileLogGrows(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Site) {
		large := api.Proposal{Action: "look", Args: fmt.Appendf(nil, `{"data":%q}`, strings.Repeat("x", 500<<10))}
		for range 7 {
			Want(t, "200", Outcome(s.Propose(large, 0)))
		}
		v, lines := newVerifier(t, s), Must(s.Admin.Export(t.Context()))(t)
		s.Propose(Do("note", "meanwhile"), Patience)
		Want(t, "ok", verifyResult(v, readAll(t, lines)))
	})
}

func TestRefusalsAndOperatorsActionsAreInTheLog(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Site) {
		ctx, from := t.Context(), len(exportedEvents(t, s))
		grant := s.Grant(api.Terms{})
		clerk := client.Operator{URL: s.URLs.Operator, Token: Must(s.Admin.EnrolPerson(ctx, api.Person{ID: "person:clerk"}))(t).Token}
		s.Propose(api.Proposal{Action: "nothing"}, 0)
		waiting := s.Propose(Pay("a", "a", 900), 0).Intent
		Want(t, "403", Status(clerk.Approve(ctx, waiting.ID, api.Opinion{Digest: waiting.Digest})))
		Want(t, "403", Status(clerk.EnrolPerson(ctx, api.Person{ID: "person:clerk", Roles: []string{"admin"}})))
		Want(t, "403", Status(clerk.Erase(ctx, api.Erasure{ID: waiting.ID})))
		Must(s.Admin.Halt(ctx, api.HaltRequest{}))(t)
		Must(s.Admin.RevokeGrant(ctx, grant.ID))(t)
		var recorded []string
		for _, e := range exportedEvents(t, s)[from:] {
			recorded = append(recorded, strings.TrimSuffix(fmt.Sprint(e.Type, "/", e.Data["by"]), "/<nil>"))
		}
		Want(t, "[grant.issued/person:admin person.enrolled/person:admin candidate.recorded decision.made candidate.recorded decision.made "+
			"request.refused/person:clerk request.refused/person:clerk request.refused/person:clerk sending.halted/person:admin grant.revoked/person:admin]", recorded)
	})
}

func TestTamperedLogIsNeverSigned(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Site) {
		s.Propose(Pay("a", "a", 1), Patience)
		v, db := newVerifier(t, s), s.SQL()
		var body []byte
		Check(t, db.QueryRow(`SELECT body FROM events WHERE subject = 'person:admin'`).Scan(&body))
		checkpoint(t, s)
		Must(db.Exec(`UPDATE events SET body = $1 WHERE subject = 'person:admin'`, bytes.Replace(body, []byte(`["admin"]`), []byte(`["guest"]`), 1)))(t)
		Want(t, "edited", verifyResult(v, export(t, s)))

		Must(db.Exec(`DELETE FROM log WHERE position = (SELECT max(position) FROM log)`))(t)
		Want(t, "409 409", Status(s.Admin.Checkpoint(t.Context())), Status(s.Admin.Export(t.Context())))
		Want(t, "200 verified", Outcome(s.Propose(Pay("b", "b", 1), Patience)))

		Must(db.Exec(`DELETE FROM log; DELETE FROM settings WHERE name = 'checkpoint'; DELETE FROM gaps`))(t)
		Want(t, "409", Status(s.Admin.Checkpoint(t.Context())))
	})
}

func TestKeyRotationKeepsOldCheckpointsValid(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Site) {
		old := newVerifier(t, s)
		old.Kept = checkpoint(t, s)
		keys := Must(server.ReadKeys(s.Config.SigningKey))(t).Rotated()
		Check(t, server.WriteKeys(s.Config.SigningKey, keys))
		Must(s.Reload(t.Context()))(t)
		s.Propose(Pay("a", "a", 1), Patience)
		current, both := newVerifier(t, s), export(t, s)
		Want(t, "ok ok", verifyResult(old, both), verifyResult(current, both))

		Check(t, server.WriteKeys(s.Config.SigningKey, keys[:1]))
		Must(s.Reload(t.Context()))(t)
		retired := export(t, s)
		Want(t, "foreign ok", verifyResult(old, retired), verifyResult(current, retired))
		old.Keys = append(old.Keys, current.Keys...)
		Want(t, "ok", verifyResult(old, retired))
	})
}

func TestReceiptsShowNoOtherIntent(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Site) {
		other, mine := s.Propose(Pay("theirs", "a", 1), Patience), s.Propose(Pay("mine", "a", 1), Patience)
		s.Propose(Pay("theirs", "a", 2), Patience)
		lines := readAll(t, Must(s.Admin.Receipts(t.Context(), mine.Intent.ID))(t))
		report := Must(newVerifier(t, s).Verify(bytes.NewReader(lines)))(t)
		Want(t, mine.Intent.ID+" 6 1", report.Subject, report.Events, report.Attempts)
		Want(t, "false false", bytes.Contains(lines, []byte(other.Intent.ID)), bytes.Contains(lines, []byte("theirs")))
		Want(t, "404 404", Status(s.Admin.Receipts(t.Context(), "int_none")), Status(s.Admin.Envelope(t.Context(), "person:admin")))
	})
}

func TestFeedResumesFromCursor(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Site) {
		s.Propose(Do("note", "private"), Patience)
		page, logged := client.Page{Limit: 3}, exportedEvents(t, s)
		for n := 0; n < len(logged); {
			got := Must(s.Admin.Feed(t.Context(), page, 0))(t)
			for _, raw := range got.Events[:min(len(got.Events), len(logged)-n)] {
				var e struct{ ID, Sequence string }
				Check(t, json.Unmarshal(raw, &e))
				Want(t, logged[n].ID+" false", e.ID, bytes.Contains(raw, []byte("private")))
				page.After, n = e.Sequence, n+1
			}
		}
		Want(t, "true", bytes.Contains(Must(s.Admin.Feed(t.Context(), page, 0))(t).Events[0], []byte(`{"as":"export","by":"person:admin"}`)))
		page.After = fmt.Sprint(len(logged) + 1)
		Want(t, "{[] "+page.After+"}", Must(s.Admin.Feed(t.Context(), page, 0))(t))
		waiting := Later(func() api.Feed { got, _ := s.Admin.Feed(t.Context(), page, Patience); return got })
		s.Grant(api.Terms{})
		Want(t, "1", len(Receive(t, waiting).Events))
		Want(t, "409", Status(s.Admin.Feed(t.Context(), client.Page{After: "9999"}, 0)))
	})
}
