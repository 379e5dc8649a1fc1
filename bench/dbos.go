package bench

import (
	"context"
	"database/sql"
	"log/slog"
	"net/http"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // as its documentation says
)

// DBOS makes each payment as a DBOS workflow of three steps, with the invoice as its id. It uses the library's default
// settings, except that SQLite syncs fully, because the default may lose a commit.
func DBOS(ctx context.Context, target, database string) (_ http.Handler, err error) {
	config := dbos.Config{AppName: "bench", Logger: slog.New(slog.DiscardHandler)}
	if isPostgres(database) {
		config.DatabaseURL = database
	} else {
		const settings = "?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=foreign_keys(ON)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
		if config.SQLiteSystemDB, err = sql.Open("sqlite", "file:"+database+settings); err != nil {
			return nil, err
		}
		config.SQLiteSystemDB.SetMaxOpenConns(8)
		config.SQLiteSystemDB.SetMaxIdleConns(4)
	}
	engine, err := dbos.NewContext(ctx, config)
	if err != nil {
		return nil, err
	}
	workflow := func(ctx dbos.Context, p payment) (seen []byte, err error) {
		for k, step := range p.steps(target) {
			if seen, err = dbos.RunAsStep(ctx, step, dbos.WithStepName([...]string{"read", "write", "readback"}[k])); err != nil {
				break
			}
		}
		return seen, err
	}
	dbos.RegisterWorkflow(engine, workflow)
	return paymentHandler(func(_ context.Context, p payment) ([]byte, error) {
		running, err := dbos.RunWorkflow(engine, workflow, p, dbos.WithWorkflowID(p.Args.Invoice))
		if err != nil {
			return nil, err
		}
		return running.GetResult()
	}), dbos.Launch(engine)
}
