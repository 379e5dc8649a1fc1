package compat

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var migrations = os.DirFS("../../internal/store/migrations")

func saveMigrations(t *testing.T, folder string) {
	write(t, filepath.Join(folder, "migrations.sha256"), []byte(sums(t, migrations)))
}

func checkMigrations(t *testing.T, folder string) {
	reportBreaks(t, editedMigrations(string(read(t, folder, "migrations.sha256")), sums(t, migrations)))
}

func sums(t *testing.T, files fs.FS) string {
	var lines strings.Builder
	for _, name := range Must(fs.Glob(files, "*/*"))(t) {
		text := bytes.ReplaceAll(Must(fs.ReadFile(files, name))(t), []byte("\r\n"), []byte("\n")) // as git may check it out
		fmt.Fprintf(&lines, "%x  %s\n", sha256.Sum256(text), name)
	}
	if lines.Len() == 0 {
		t.Fatal("there are no migrations")
	}
	return lines.String()
}

func editedMigrations(saved, now string) (breaks []string) {
	for _, line := range missing(saved, now) {
		breaks = append(breaks, "the released migration "+strings.Fields(line)[1]+" is changed or gone, and no database that has it will run it again; put the change in a new file")
	}
	return breaks
}

func TestAnEditedMigrationIsNoticed(t *testing.T) {
	files := fstest.MapFS{"sqlite/001.sql": {Data: []byte("CREATE TABLE a (b);\n")}}
	saved := sums(t, files)
	files["sqlite/002.sql"] = &fstest.MapFile{Data: []byte("ALTER TABLE a ADD c;\n")}
	wantBreak(t, editedMigrations(saved, sums(t, files)), "")
	files["sqlite/001.sql"].Data = []byte("CREATE TABLE a (b, c);\n")
	wantBreak(t, editedMigrations(saved, sums(t, files)), "sqlite/001.sql is changed or gone")
	delete(files, "sqlite/001.sql")
	wantBreak(t, editedMigrations(saved, sums(t, files)), "sqlite/001.sql is changed or gone")
}
