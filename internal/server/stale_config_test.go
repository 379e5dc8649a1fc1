package server_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// strictRelease requires approval for a payment of 200, which Release allows.
var strictRelease = strings.Replace(Release, `args.amount > money("500 GBP")`, `args.amount > money("100 GBP")`, 1)

const notApplied = "--config is not applied"

// launch describes how to start another server on the same database.
type launch struct {
	release, data, name string
	age                 time.Duration // of its config file
	environ             []string
}

func (l launch) start(t *testing.T, s *Site) (*Site, error) {
	next := *s
	c := &next.Config
	c.Data = cmp.Or(l.data, t.TempDir())
	c.Release, c.Environ = filepath.Join(c.Data, cmp.Or(l.name, "doorsill.yaml")), append(l.environ, c.Environ...)
	if l.release != "" {
		next.Rewrite(l.release)
		Check(t, os.Chtimes(c.Release, time.Time{}, time.Now().Add(-l.age)))
	}
	log := Must(os.Create(filepath.Join(c.Data, "log")))(t)
	t.Cleanup(func() { _ = log.Close() })
	c.Log = slog.New(slog.NewTextHandler(log, nil))
	started, err := server.Start(t.Context(), *c)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { Check(t, started.Stop(t.Context())) })
	next.Server, next.Admin.URL, next.Agent.URL = started, started.URLs.Operator, started.URLs.Agent
	return &next, nil
}

func (l launch) startAlongside(t *testing.T, s *Site) *Site { return Must(l.start(t, s))(t) }

func (l launch) startInstead(t *testing.T, s *Site) *Site {
	Check(t, s.Stop(t.Context()))
	return l.startAlongside(t, s)
}

func startStrict(t *testing.T) *Site {
	t.Parallel()
	s := Start(t, server.Config{Database: pgtest.Database(t)})
	s.Serve(strictRelease)
	return s
}

// wantPolicy checks which release is active, by making a payment, and whether the server logged that it ignored its
// config file.
func wantPolicy(t *testing.T, s *Site, strict, warned bool) {
	t.Helper()
	before := len(s.Target.Effects())
	name := fmt.Sprint(time.Now().UnixNano())
	outcome := Outcome(s.Propose(Pay(name, name, 200), Patience))
	log := string(Must(os.ReadFile(filepath.Join(s.Config.Data, "log")))(t))
	want := map[bool]string{true: "202 awaiting_approval 0 ", false: "200 verified 1 "}[strict]
	Want(t, want+fmt.Sprint(warned), outcome, len(s.Target.Effects())-before, strings.Contains(log, notApplied))
}

func TestStaleConfigOnOneReplicaIsNotApplied(t *testing.T) {
	s := startStrict(t)
	for _, old := range []launch{
		{release: Release},
		{release: Release, name: "other.yaml"},
		{release: strings.Replace(Release, "2000 GBP", "3000 GBP", 1), age: time.Hour}, // which the database has never seen
	} {
		wantPolicy(t, old.startAlongside(t, s), true, true)
		wantPolicy(t, s, true, false)
	}
	s.Serve(Release)
	wantPolicy(t, s, true, true)
}

func TestStaleConfigIsNotAppliedWhileOtherReplicasAreDown(t *testing.T) {
	t.Parallel()
	stale := Start(t, server.Config{Database: pgtest.Database(t)})
	s := launch{release: strictRelease}.startInstead(t, stale)
	s = launch{data: stale.Config.Data, release: Release}.startInstead(t, s) // deployed again, unchanged
	wantPolicy(t, s, true, true)
	s = launch{release: Release, age: time.Hour}.startInstead(t, s) // from an old image
	wantPolicy(t, s, true, true)
	other := launch{release: Release}.startAlongside(t, s)
	Check(t, other.Stop(t.Context()))
	wantPolicy(t, launch{release: Release}.startInstead(t, s), true, true) // two servers have run concurrently
}

func TestStaleConfigWithDifferentEnvIsNotApplied(t *testing.T) {
	s := startStrict(t)
	s.Config.Environ = []string{strings.Replace(s.Config.Environ[0], "127.0.0.1", "localhost", 1), "SECRET=" + Secret}
	old := launch{release: Release}.startAlongside(t, s)
	wantPolicy(t, old, true, true)
	wantPolicy(t, s, true, false)
}

func TestReplicaReportsWhyNeitherReleaseLoads(t *testing.T) {
	s := startStrict(t)
	launch{
		release: strings.ReplaceAll(strictRelease, "env.SECRET", "env.NEWER"), environ: []string{"NEWER=" + Secret},
	}.startAlongside(t, s)
	_, err := launch{release: Release}.start(t, s)
	Want(t, "true true", strings.Contains(fmt.Sprint(err), notApplied), strings.Contains(fmt.Sprint(err), "NEWER"))
}

func TestStaleConfigIsNotAppliedAfterUpgrade(t *testing.T) {
	s := startStrict(t)
	Check(t, s.Stop(t.Context()))
	Must(s.SQL().Exec(`DELETE FROM settings WHERE name = 'config'`))(t)
	for range 2 {
		s = launch{release: Release}.startInstead(t, s)
		wantPolicy(t, s, true, true)
	}
	wantPolicy(t, launch{release: strings.Replace(Release, "2000 GBP", "3000 GBP", 1)}.startInstead(t, s), false, false)
}

func TestSingleServerAppliesRevertedConfig(t *testing.T) {
	t.Parallel()
	for name, revert := range map[string]func(*testing.T, *Site) *Site{
		"reload": func(_ *testing.T, s *Site) *Site { s.Serve(Release); return s },
		"restart with a kept copy": func(t *testing.T, s *Site) *Site {
			return launch{release: Release, data: s.Config.Data, age: time.Hour}.startInstead(t, s)
		},
		"new data folder": func(t *testing.T, s *Site) *Site { return launch{release: Release}.startInstead(t, s) },
	} {
		t.Run(name, func(t *testing.T) { wantPolicy(t, revert(t, startStrict(t)), false, false) })
	}
}

func TestReplicasApplyRevertedConfigAfterUnpin(t *testing.T) {
	one := startStrict(t)
	two := launch{release: strictRelease}.startAlongside(t, one)
	db := Must(store.Open(t.Context(), one.Config.Database))(t)
	defer func() { Check(t, db.Close()) }()
	Must(active.Unpin(t.Context(), db))(t)
	one.Serve(Release)
	wantPolicy(t, two, false, false)
	two.Serve(strictRelease) // this is now the stale config
	wantPolicy(t, two, false, true)
}
