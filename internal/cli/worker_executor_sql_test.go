package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

func TestOrderExecutorHoldsIntentLockInPostgres(t *testing.T) {
	url := pgtest.Start(t).Database(t)
	pgtest.Query(t, url, `CREATE TABLE held (locks int)`)
	a := &app{config: filepath.Join(t.TempDir(), configFile)}
	if err := os.WriteFile(a.config,
		fmt.Appendf(nil, "version: 1\nconnectors: {db: {worker: true, sql: {url: %q}}}\n", url), 0o600); err != nil {
		t.Fatal(err)
	}
	r, err := a.loadReleaseAs(true)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	const request = `{"exec":"INSERT INTO held SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"}`
	order := api.WorkOrder{
		Kind: api.EffectOrder, Intent: "one", Connector: "db", Destination: r.Connectors["db"].Destination,
		Request: []byte(request),
	}
	outcome := orderExecutor(r.Connectors).execute(t.Context(), order)
	if locks := pgtest.Query(t, url, `SELECT sum(locks) FROM held`); locks != "1" {
		t.Errorf("it held %q locks: %+v", locks, outcome)
	}
}
