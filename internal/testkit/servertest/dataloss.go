package servertest

import (
	"os"
	"path/filepath"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
)

// LoseHistory simulates data loss: it backs up the site's SQLite database, runs forgotten, restores the backup and
// resumes sending. It dates the loss ten minutes ago, so that no intent has to wait for a lost send to settle.
func (s *Site) LoseHistory(forgotten func()) {
	t := s.t
	t.Helper()
	file := filepath.Join(s.Config.Data, server.DatabaseFile)
	Check(t, s.Stop(t.Context()))
	backup := Must(os.ReadFile(file))(t)
	s.Server = Must(server.Start(t.Context(), s.Config))(t)
	s.Admin.URL, s.Agent.URL = s.URLs.Operator, s.URLs.Agent

	forgotten()

	Check(t, s.Stop(t.Context()))
	Check(t, os.WriteFile(file, backup, 0o600))
	s.Restore()
	Must(s.Admin.Resume(t.Context(), api.HaltRequest{}))(t)
	found := time.Now().Add(-10 * time.Minute).Format(time.RFC3339)
	Must(s.SQL().ExecContext(t.Context(), `UPDATE settings SET value = json_set(value, '$.found[0].at', $1) WHERE name = 'losses'`, found))(t)
}
