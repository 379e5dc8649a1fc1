package history_test

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/history"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// cluster is a primary and its standby behind one address.
type cluster struct {
	t                *testing.T
	primary, standby *pgtest.Cluster
	address, feed    *pgtest.Proxy
	url              string
}

func startCluster(t *testing.T, synchronous bool) *cluster {
	t.Parallel()
	p := &cluster{t: t, primary: pgtest.Start(t)}
	p.address, p.feed = pgtest.NewProxy(t, p.primary.Addr()), pgtest.NewProxy(t, p.primary.Addr())
	p.url = pgtest.At(p.primary.Database(t), p.address.Addr())
	if synchronous {
		p.standby = p.primary.SynchronousStandby(t, p.feed.Addr())
	} else {
		p.standby = p.primary.Standby(t, p.feed.Addr())
	}
	return p
}

// fallBehind stops replication, so that the standby lacks all later commits.
func (p *cluster) fallBehind() {
	p.standby.CatchUp(p.t, p.primary)
	p.feed.Close()
}

func (p *cluster) failOver() {
	Check(p.t, p.primary.Crash())
	p.standby.Promote(p.t)
	p.standby.SQL(p.t, `ALTER SYSTEM RESET synchronous_standby_names`)
	p.standby.SQL(p.t, `SELECT pg_reload_conf()`)
	p.address.Redirect(p.standby.Addr())
	p.address.Cut()
}

// switchOver fails over without losing a commit.
func (p *cluster) switchOver() {
	p.address.Redirect(p.standby.Addr())
	p.address.Cut()
	p.fallBehind()
	p.failOver()
}

// proposeWithRetry proposes until the server has an answer.
func proposeWithRetry(t *testing.T, agent client.Agent, p api.Proposal) api.Decision {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(50 * time.Millisecond) {
		d, err := agent.Propose(t.Context(), p, client.Options{Wait: Patience})
		if err == nil {
			return d
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestLossyFailoverHaltsBeforeNextGate(t *testing.T) {
	p := startCluster(t, false)
	s := Start(t, server.Config{Database: p.url})
	idle := s.Replica()
	s.Serve(Release, "      applied: result.ok\n", "      applied: result.ok && args.invoice != \"\"\n    recovery: {dedupes_for: 1h}\n") // so that nothing waits to settle
	revoked := s.Grant(api.Terms{})
	p.fallBehind()
	Want(t, "200 verified", Outcome(s.Propose(Pay("a", "a", 1), Patience)))
	Must(s.Admin.RevokeGrant(t.Context(), revoked.ID))(t)
	Must(s.Admin.Checkpoint(t.Context()))(t)
	p.failOver()

	Want(t, "409 halted", Outcome(proposeWithRetry(t, idle.Agent, Pay("a", "a", 1))))
	Want(t, "409 halted", Outcome(proposeWithRetry(t, s.Agent, Pay("a", "a", 1))))
	status, lost := readyz(t, s.URLs.Agent)
	Want(t, "the database has lost commits 503 true", haltNote(t, s), status, lost)

	Must(s.Admin.Resume(t.Context(), api.HaltRequest{}))(t)
	Want(t, "escalated", s.Propose(Pay("a", "a", 1), Patience).Intent.State)
	Want(t, "blocked", proposeWithRetry(t, client.Agent{URL: idle.URLs.Agent, Token: revoked.Token}, Do("note", "revoked")).Decision)
	Want(t, "200 verified [a b]", Outcome(idle.Propose(Pay("b", "b", 1), Patience)), s.Target.Effects())
	Must(s.Admin.Checkpoint(t.Context()))(t) // the log is signed again without a restart
}

func TestCleanFailoverDoesNotHalt(t *testing.T) {
	p := startCluster(t, false)
	s := Start(t, server.Config{Database: p.url})
	other := s.Replica()
	Want(t, "200 verified", Outcome(s.Propose(Pay("a", "a", 1), Patience)))
	p.switchOver()
	Want(t, "200 verified", Outcome(proposeWithRetry(t, other.Agent, Pay("b", "b", 1))))
	Want(t, "true sending [a b]", proposeWithRetry(t, s.Agent, Pay("a", "a", 1)).Duplicate, haltNote(t, s), s.Target.Effects())
}

// start starts a replica that then stays idle. Unless the test stops it, it behaves like one that was killed.
func (p *cluster) start(folder string) *history.Monitor {
	t := p.t
	t.Helper()
	db := Must(store.Open(t.Context(), p.url))(t)
	t.Cleanup(func() { _ = db.Close() })
	log := slog.New(slog.DiscardHandler)
	d := active.New(db, server.ReleaseOptions(mcp.Options{}), log)
	file := filepath.Join(t.TempDir(), "doorsill.yaml")
	Check(t, os.WriteFile(file, []byte("version: 1\n"), 0o600))
	m := Must(history.Open(t.Context(), db, d, log, folder, p.url))(t)
	m.ConfirmWithin = 0
	Check(t, d.Activate(t.Context(), Must(release.Load(file, d.Options()))(t)))
	Check(t, m.Start(t.Context()))
	return m
}

func TestReplicaConfirmationAfterFailover(t *testing.T) {
	t.Parallel()
	// Each case ends with a failover, which may lose commits, and returns a replica that has checked since.
	for name, c := range map[string]struct {
		synchronous, halts bool
		steps              func(p *cluster, a, b string) *history.Monitor
	}{
		"the only replica had stopped": {steps: func(p *cluster, a, _ string) *history.Monitor {
			p.stop(p.start(a))
			p.switchOver()
			return p.start(a)
		}},
		"it has a new folder": {halts: true, steps: func(p *cluster, a, b string) *history.Monitor {
			p.stop(p.start(a))
			p.switchOver()
			return p.start(b)
		}},
		"it had been killed": {halts: true, steps: func(p *cluster, a, _ string) *history.Monitor {
			p.start(a)
			p.switchOver()
			return p.start(a)
		}},
		"it had been killed and started again": {steps: func(p *cluster, a, _ string) *history.Monitor {
			p.start(a)
			running := p.start(a)
			p.switchOver()
			return p.check(running)
		}},
		"another went down with the primary":   {halts: true, steps: (*cluster).killOneReplica},
		"the same, with a synchronous standby": {synchronous: true, steps: (*cluster).killOneReplica},
		"another had stopped while this one ran": {steps: func(p *cluster, a, b string) *history.Monitor {
			running := p.start(a)
			p.stop(p.start(b))
			p.check(running)
			p.switchOver()
			return p.check(running)
		}},
		"another only seems to have stopped": {halts: true, steps: func(p *cluster, a, b string) *history.Monitor {
			p.stop(p.start(b))
			p.stop(p.start(a))
			p.fallBehind()
			p.start(b)
			p.failOver()
			return p.start(a)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := c.steps(startCluster(t, c.synchronous), t.TempDir(), t.TempDir())
			if err := m.Ready(t.Context()); (err != nil) != c.halts {
				t.Errorf("ready: %v", err)
			}
		})
	}
}

func (p *cluster) killOneReplica(a, b string) *history.Monitor {
	running := p.start(a)
	p.start(b)
	p.check(running)
	p.switchOver()
	return p.check(running)
}

func (p *cluster) stop(m *history.Monitor) { Check(p.t, m.Stop(p.t.Context())) }

// check checks twice, so that any wait for other replicas has timed out.
func (p *cluster) check(m *history.Monitor) *history.Monitor {
	Check(p.t, m.Check(p.t.Context()))
	Check(p.t, m.Check(p.t.Context()))
	return m
}

func TestLostCheckpointIsDetectedAfterLogRegrows(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	stop(t, s)
	file := filepath.Join(s.Config.Data, server.DatabaseFile)
	older := t.TempDir()
	Check(t, os.CopyFS(older, os.DirFS(s.Config.Data)))
	for _, folder := range []string{s.Config.Data, older} {
		grown := s.From(folder)
		for range 1 + 5*len(Must(grown.Admin.Halts(t.Context()))(t).Halts) { // the copy, which is halted, gets a longer log
			grown.Propose(Do("look", "a"), Patience)
		}
		Must(grown.Admin.Checkpoint(t.Context()))(t)
		stop(t, grown)
	}
	Check(t, os.WriteFile(file, Must(os.ReadFile(filepath.Join(older, server.DatabaseFile)))(t), 0o600))
	db := Must(store.Open(t.Context(), file))(t)
	defer db.Close()
	var journal struct{ Commits []store.Commit }
	Check(t, json.Unmarshal(Must(os.ReadFile(filepath.Join(s.Config.Data, history.JournalFile)))(t), &journal))
	Check(t, db.Read(t.Context(), func(tx *store.ReadTx) error {
		last := journal.Commits[len(journal.Commits)-1]
		Want(t, "true false", last.LogSize > 0 && Must(tx.LogSize())(t) > last.LogSize, Must(tx.HasCommit(last))(t))
		return nil
	}))
}
