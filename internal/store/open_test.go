package store

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

func TestOpenRejectsNewerSchema(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		r.write(func(tx *WriteTx) { tx.exec(`INSERT INTO migrations (version_id, is_applied) VALUES (999, true)`) })
		_, err := Open(t.Context(), r.where)
		if text := fmt.Sprint(err); !strings.Contains(text, "format 999, from a newer doorsill") || !strings.Contains(text, "upgrade doorsill") {
			t.Error(text)
		}
	})
}

func TestOpenErrorOmitsPassword(t *testing.T) {
	url := pgtest.Database(t)
	for _, where := range []string{strings.Replace(url, "doorsill@", "nobody:swordfish@", 1), strings.Replace(url, "@", ":swordfish%zz@", 1)} {
		if _, err := Open(t.Context(), where); err == nil || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("%s: %v", where, err)
		}
	}
}

func TestConcurrentMigrations(t *testing.T) {
	t.Parallel()
	const variable = "STORE_TEST_OPEN"
	if where := os.Getenv(variable); where != "" {
		_, _ = os.Stdout.WriteString("?")
		_, _ = os.Stdin.Read(make([]byte, 1))
		r := openTestStore(t, where)
		must(t, r.Write(t.Context(), addIntent(fmt.Sprint(r.origin, " ", os.Getpid()), succeed)))
		return
	}
	pgtest.Each(t, func(t *testing.T, url string) {
		where := cmp.Or(url, tempDBPath(t))
		gate, start, err := os.Pipe()
		must(t, err)
		defer gate.Close()
		var waits []func()
		for range 4 {
			c := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestConcurrentMigrations$")
			c.Env, c.Stdin = append(os.Environ(), variable+"="+where), gate
			out, err := c.StdoutPipe()
			must(t, cmp.Or(err, c.Start()))
			_, _ = out.Read(make([]byte, 1)) // the process is waiting for the start signal
			waits = append(waits, func() {
				if text, _ := io.ReadAll(out); c.Wait() != nil {
					t.Errorf("%s", text)
				}
			})
		}
		must(t, start.Close())
		for _, wait := range waits {
			wait()
		}
		r := openTestStore(t, where)
		equal(t, "processes that share one source", len(r.queryStrings(`SELECT id FROM intents WHERE id LIKE '`+r.origin+` %'`)), 4)
	})
}
