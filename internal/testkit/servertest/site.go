// Package servertest runs real servers on loopback for tests, in front of a fake [Target] that records every effect.
// Start at [Start]. The default release is doorsill.yaml in this folder, and assert.go has the assertion helpers.
package servertest

import (
	"cmp"
	"database/sql"
	_ "embed" // for Release
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // for [Site.SQL]

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	_ "github.com/doorsill/doorsill/internal/testkit/lessgc" // for speed
)

// Release is the text of the release that every site starts with.
//
//go:embed doorsill.yaml
var Release string

// Patience is the timeout for anything that a test expects to happen.
const Patience = time.Minute

// Site is one server, with an admin and an agent that may do anything.
type Site struct {
	*server.Server
	// Config is the server's configuration. It logs to the file "log" in the data folder.
	Config server.Config
	Target *Target
	Admin  client.Operator
	Agent  client.Agent

	t testing.TB
}

// Start starts a server that stops when the test ends. It overwrites the release, addresses, signing key, environment
// and log in config, and keeps the other fields.
func Start(t testing.TB, config server.Config) *Site {
	t.Helper()
	s := &Site{Config: config, Target: startTarget(t), t: t}
	s.Config.SigningKey = filepath.Join(t.TempDir(), "shared.key")
	s.Config.Environ = []string{"TARGET=" + s.Target.url, "SECRET=" + Secret}
	s.start()
	s.Admin.Token = s.AdminToken
	s.Agent.Token = s.Grant(api.Terms{}).Token
	return s
}

// Replica starts another server that shares only the database and the signing key.
// On SQLite, it takes over the data folder of one that has stopped.
func (s *Site) Replica() *Site {
	s.t.Helper()
	if s.Config.Database != "" {
		return s.From("")
	}
	return s.From(s.Config.Data)
}

// From starts a server with this one's configuration on the given data folder, or on a new one if data is empty.
func (s *Site) From(data string) *Site {
	s.t.Helper()
	other := *s
	other.Config.Data = data
	other.start()
	return &other
}

func (s *Site) start() {
	s.t.Helper()
	c := &s.Config
	c.Data = cmp.Or(c.Data, s.t.TempDir())
	c.Release, c.Listen = filepath.Join(c.Data, "doorsill.yaml"), server.Doors{Agent: "127.0.0.1:0", Worker: "127.0.0.1:0", Operator: "127.0.0.1:0"}
	s.Rewrite(Release)
	log := Must(os.OpenFile(filepath.Join(c.Data, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))(s.t)
	c.Log = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	s.Server = Must(server.Start(s.t.Context(), *c))(s.t)
	s.Admin.URL, s.Agent.URL = s.URLs.Operator, s.URLs.Agent
	s.t.Cleanup(func() {
		stopErr := s.Stop(s.t.Context()) // the context is already cancelled, so Stop does not wait
		closeErr := log.Close()
		Check(s.t, cmp.Or(stopErr, closeErr))
		if text, _ := os.ReadFile(log.Name()); s.t.Failed() && len(text) > 0 {
			s.t.Logf("the server's log:\n%.3000s", text)
		}
	})
}

// Restore starts the server again, on the same release, as if its database had come from a backup.
func (s *Site) Restore() {
	t := s.t
	t.Helper()
	Check(t, s.Stop(t.Context()))
	Must(s.SQL().ExecContext(t.Context(), `INSERT INTO settings (name, value) VALUES ('backup', '2026-01-01T00:00:00Z')`))(t)
	s.Server = Must(server.Start(t.Context(), s.Config))(t)
	s.Admin.URL, s.Agent.URL = s.URLs.Operator, s.URLs.Agent
}

// Rewrite replaces the release file, without reloading it.
func (s *Site) Rewrite(release string) {
	Check(s.t, os.WriteFile(s.Config.Release, []byte(release), 0o600))
}

// Serve writes a new release and reloads the server. oldnew holds pairs of old and new text to replace in it first.
func (s *Site) Serve(release string, oldnew ...string) {
	s.t.Helper()
	s.Rewrite(strings.NewReplacer(oldnew...).Replace(release))
	Must(s.Reload(s.t.Context()))(s.t)
}

// Approve approves as the admin, and follows the intent until it is closed or escalated.
func (s *Site) Approve(i *api.Intent) api.Intent {
	s.t.Helper()
	Must(s.Admin.Approve(s.t.Context(), i.ID, api.Opinion{Digest: i.Digest}))(s.t)
	return Must(s.Agent.Intent(s.t.Context(), i.ID, Patience))(s.t)
}

// Documented returns the first YAML block in a Markdown file.
func Documented(t testing.TB, page string) string {
	t.Helper()
	_, rest, found := strings.Cut(string(Must(os.ReadFile(page))(t)), "```yaml\n")
	if !found {
		t.Fatalf("%s has no YAML", page)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}

// Grant issues a grant from person:clerk to agent:payer. If terms names no actions, the grant allows all.
func (s *Site) Grant(terms api.Terms) api.Credential {
	s.t.Helper()
	terms.Requestor, terms.Agent = "person:clerk", "agent:payer"
	if terms.Actions == nil {
		terms.Actions = []string{"*"}
	}
	return Must(s.Admin.IssueGrant(s.t.Context(), api.NewGrant{Terms: terms, TTL: api.Duration(time.Hour)}))(s.t)
}

// Worker enrols a worker for the connector courier.
func (s *Site) Worker() client.Worker {
	s.t.Helper()
	made := Must(s.Admin.EnrolWorker(s.t.Context(), api.Worker{ID: "workload:courier", Connectors: []string{"courier"}}))(s.t)
	return client.Worker{URL: s.URLs.Worker, Token: made.Token}
}

// Propose proposes as the site's agent. Any goroutine may call it.
func (s *Site) Propose(p api.Proposal, wait time.Duration) api.Decision {
	s.t.Helper()
	d, err := s.Agent.Propose(s.t.Context(), p, client.Options{Wait: wait})
	if err != nil {
		s.t.Error(err)
		return api.Decision{Decision: api.Blocked}
	}
	return d
}

// SQL opens the site's database directly, bypassing the server.
func (s *Site) SQL() *sql.DB {
	driver, where := "pgx", s.Config.Database
	if where == "" {
		driver, where = "sqlite3", filepath.Join(s.Config.Data, server.DatabaseFile)
	}
	db := Must(sql.Open(driver, where))(s.t)
	s.t.Cleanup(func() { _ = db.Close() })
	return db
}

// Dump returns every row of every table as text. It takes a checkpoint first, because the server would otherwise extend
// the log in the background between two dumps.
func (s *Site) Dump() (text []byte) {
	Must(s.Admin.Checkpoint(s.t.Context()))(s.t)
	db, tables := s.SQL(), `SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1`
	if s.Config.Database != "" {
		tables = `SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' ORDER BY 1`
	}
	for _, table := range s.rows(db, tables) {
		var lines []string
		for _, row := range s.rows(db, fmt.Sprintf(`SELECT * FROM %s`, table[0])) {
			if line := fmt.Sprintf("%s", row); !strings.HasPrefix(line, "[replica:") { // a heartbeat
				lines = append(lines, line)
			}
		}
		slices.Sort(lines)
		text = fmt.Appendf(text, "%s: %s\n", table, lines)
	}
	return text
}

func (s *Site) rows(db *sql.DB, query string) (all [][]any) {
	rows, err := db.QueryContext(s.t.Context(), query)
	Check(s.t, err)
	defer func() { _ = rows.Close() }()
	for width := len(Must(rows.Columns())(s.t)); rows.Next(); {
		values, pointers := make([]any, width), make([]any, width)
		for n := range values {
			pointers[n] = &values[n]
		}
		Check(s.t, rows.Scan(pointers...))
		all = append(all, values)
	}
	Check(s.t, rows.Err())
	return all
}
