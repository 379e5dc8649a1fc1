package compat

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// database names the archive of one populated deployment. It holds the release, the data folder, any PostgreSQL dump,
// the export with its key and a checkpoint, and the notes.
type database string

const (
	sqlite   database = "sqlite.zip"
	postgres database = "postgres.zip"
)

// empty returns the URL of a new database, or "" for SQLite.
func (d database) empty(t *testing.T) string {
	if d == sqlite {
		return ""
	}
	return pgtest.Database(t)
}

func (d database) save(t *testing.T, folder string) {
	work, url := t.TempDir(), d.empty(t)
	write(t, filepath.Join(work, "doorsill.yaml"), read(t, "testdata/doorsill.yaml"))
	s := start(t, work, url, notes{Tokens: map[string]string{}, Intents: map[string]string{}, Replies: map[string]json.RawMessage{}})
	s.populate()
	s.saveNotes()
	s.stop()
	if d == postgres {
		run(t, "pg_dump", "--no-owner", "--no-privileges", "--file", s.path("dump.sql"), url)
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	Check(t, w.AddFS(os.DirFS(work)))
	Check(t, w.Close())
	write(t, filepath.Join(folder, string(d)), archive.Bytes())
}

func (d database) check(t *testing.T, folder string) {
	work, url, archive := t.TempDir(), d.empty(t), read(t, folder, string(d))
	Check(t, os.CopyFS(work, Must(zip.NewReader(bytes.NewReader(archive), int64(len(archive))))(t)))
	var n notes
	Check(t, json.Unmarshal(read(t, work, "notes.json"), &n))
	if replayed := audit(t, work, "record.jsonl"); replayed < max(n.Replayed, 1) {
		t.Errorf("%d decisions of the kept export replay, and %d did", replayed, n.Replayed)
	}
	if d == postgres {
		run(t, "psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", "--file", filepath.Join(work, "dump.sql"), url)
	}
	s := start(t, work, url, n)
	s.checkUpgrade()
	s.stop()
}

// run runs a prerequisite program that must succeed, and returns its output.
func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		prerequisite.Missing(t, "this test needs %s; see docs/compatibility.md", program)
	}
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return out
}
