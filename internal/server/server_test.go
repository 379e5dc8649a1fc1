package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestFailedCommitSendsNothing(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		// Make the gate's write fail: on SQLite at its last statement, and on PostgreSQL at the commit.
		inject := `CREATE TRIGGER inject BEFORE INSERT ON events WHEN instr(CAST(new.body AS TEXT), 'gate.passed') BEGIN SELECT raise(ROLLBACK, 'injected'); END`
		repair := `DROP TRIGGER inject`
		if database != "" {
			inject = `CREATE FUNCTION inject() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''injected''; END';
				CREATE CONSTRAINT TRIGGER inject AFTER INSERT ON events INITIALLY DEFERRED FOR EACH ROW
				WHEN (position('gate.passed' IN new.body) > 0) EXECUTE FUNCTION inject()`
			repair += ` ON events`
		}
		s := Start(t, server.Config{Database: database})
		db, worker := s.SQL(), s.Worker()
		Want(t, "202 queued", Outcome(s.Propose(Do("ship", "parcel"), 0)))
		Must(db.Exec(inject))(t)
		before := string(s.Dump())
		Want(t, "503", Status(s.Agent.Propose(t.Context(), Pay("lost", "a", 1), client.Options{Wait: Patience})))
		Want(t, "true", before == string(s.Dump()))
		Want(t, "true", Must(worker.Claim(t.Context(), api.Claim{}, 0))(t) == nil) // its intent goes to the back of the queue
		Must(db.Exec(repair))(t)
		Want(t, "200 verified", Outcome(s.Propose(Pay("kept", "a", 1), Patience)))
		Want(t, "1", Must(worker.Claim(t.Context(), api.Claim{}, Patience))(t).WorkOrder.Attempt)
		Check(t, s.Stop(t.Context())) // any send would have ended by now
		Want(t, "[kept]", s.Target.Effects())
	})
}

func TestSecretsAreNotStoredLoggedOrReturned(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s := Start(t, server.Config{Database: database})
		worker, person := s.Worker(), Must(s.Admin.EnrolPerson(t.Context(), api.Person{ID: "person:clerk"}))(t)
		Want(t, "401", Status(client.Agent{URL: s.URLs.Agent, Token: person.Token}.Actions(t.Context())))
		replies := []any{Must(s.Agent.ReadState(t.Context(), api.StateQuery{Action: "pay", Args: Pay("a", "a", 1).Args}))(t)}
		for _, p := range []api.Proposal{Pay("a", "a", 1), Do("note", "a"), Do("note", Doubtful), {Action: "look"}} {
			d := s.Propose(p, Patience)
			replies = append(replies, d)
			if d.Intent != nil {
				replies = append(replies, Must(s.Admin.Intent(t.Context(), d.Intent.ID))(t),
					Must(s.Admin.Timeline(t.Context(), d.Intent.ID, client.Page{}))(t))
			}
		}
		replies = append(replies, Must(s.Admin.People(t.Context()))(t), Must(s.Admin.Grants(t.Context(), client.Page{}))(t))
		places := map[string][]byte{"the replies": Must(json.Marshal(replies))(t), "the tables": s.Dump()}
		for name, text := range places {
			Want(t, name+" true", name,
				strings.Contains(string(text), "[redacted]")) // proves that the target echoed the secret
		}
		for _, file := range Must(os.ReadDir(s.Config.Data))(t) {
			// Closing any handle on the database file drops this process's SQLite locks, so nothing may write after
			// this.
			if file.Name() != server.AdminTokenFile {
				places[file.Name()] = Must(os.ReadFile(filepath.Join(s.Config.Data, file.Name())))(t)
			}
		}
		for name, text := range places {
			for _, secret := range []string{Secret, s.Admin.Token, s.Agent.Token, worker.Token, person.Token} {
				if strings.Contains(string(text), secret[4:]) {
					t.Errorf("%s: %s", name, secret)
				}
			}
		}
		for _, path := range []string{filepath.Join(s.Config.Data, server.AdminTokenFile), s.Config.SigningKey} {
			Want(t, "-rw-------", Must(os.Stat(path))(t).Mode())
		}
	})
}

func TestStopDrainsInFlightSends(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	release := s.Target.Hold("bank")
	sending := Later(func() api.Decision { return s.Propose(Pay("a", "a", 1), Patience) })
	waiting := Later(func() api.Decision { return s.Propose(Do("ship", "parcel"), Patience) })
	Receive(t, s.Target.Arrived)
	Parked(t, "awaitIntent", 2)
	stopped := Later(func() error { return s.Stop(t.Context()) })
	Parked(t, "(*Server).Shutdown", 1)
	release()
	Want(t, "200 verified 202 queued <nil>", Outcome(Receive(t, sending)), Outcome(Receive(t, waiting)), Receive(t, stopped))
}

func TestSendInterruptedByStopIsReadBackNotResent(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	s.Target.Hold("bank")
	id := s.Propose(Pay("a", "a", 1), 0).Intent.ID
	Receive(t, s.Target.Arrived)
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	Check(t, s.Stop(expired))
	i := Must(s.Replica().Agent.Intent(t.Context(), id, Patience))(t)
	Want(t, "verified 1 in_doubt [a]", i.State, len(i.Attempts), i.Attempts[0].Outcome, s.Target.Effects())
}

func TestInvalidReloadKeepsOldRelease(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	before := Must(s.Reload(t.Context()))(t)
	s.Rewrite(strings.Replace(Release, "then: allow", "then: alow", 1))
	after, err := s.Reload(t.Context())
	Want(t, "true true", after == before, strings.Contains(fmt.Sprint(err), "doorsill.yaml:"))
	Want(t, "200 verified", Outcome(s.Propose(Pay("a", "a", 1), Patience)))
}
