package compat

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// database is the archive of one telling of the story. It has the release, the
// data folder, any dump, the export with its key and a checkpoint, and the notes.
type database string

const (
	sqlite   database = "sqlite.zip"
	postgres database = "postgres.zip"
)

// empty gives the URL of a new database, or none for SQLite.
func (d database) empty(t *testing.T) string {
	if d == sqlite {
		return ""
	}
	return pgtest.Database(t)
}

func (d database) keep(t *testing.T, folder string) {
	work, url := t.TempDir(), d.empty(t)
	write(t, filepath.Join(work, "doorsill.yaml"), read(t, "testdata/doorsill.yaml"))
	s := start(t, work, url, notes{Tokens: map[string]string{}, Intents: map[string]string{}, Replies: map[string]json.RawMessage{}})
	s.tell()
	s.remember()
	s.stop()
	if d == postgres {
		run(t, "pg_dump", "--no-owner", "--no-privileges", "--file", s.path("dump.sql"), url)
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	Check(t, cmp.Or(w.AddFS(os.DirFS(work)), w.Close()))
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
	s.goOn()
	s.stop()
}

// run runs a program that the test needs, which must succeed, and gives what it prints.
func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		prerequisite.Missing(t, "this test needs %s; see docs/compatibility.md", program)
	}
	var aside bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stderr = &aside
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &aside)
	}
	return out
}
