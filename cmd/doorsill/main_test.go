package main

import (
	"errors"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/doorsill/doorsill/internal/testkit/parallel"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

func TestMain(m *testing.M) {
	parallel.AtLeast(6)
	testscript.Main(m, map[string]func(){"doorsill": main})
}

// TestScripts runs the transcripts in testdata. Each has its own bank at $BANK.
func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata", nil)
}

// TestScriptsOnPostgreSQL runs the transcripts that need PostgreSQL. In them, "database NAME" sets a variable to the
// URL of an empty database.
func TestScriptsOnPostgreSQL(t *testing.T) {
	cluster := pgtest.Start(t)
	runScripts(t, "testdata/postgres", func(ts *testscript.TestScript, args []string) {
		ts.Setenv(args[0], strings.Replace(cluster.Database(t), "@", ":never-shown@", 1))
	})
}

func runScripts(t *testing.T, dir string, database func(*testscript.TestScript, []string)) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range map[string]func(*testscript.TestScript, []string){
		// Commands and processes.
		"exits": wantExit, "capture": capture, "start": start, "serve": serve, "stop-server": stopServer,
		"as": nameProcess, "signal": signalProcess, "wait-exit": waitForExit,
		// Files and databases.
		"starter": initStarter, "treasury": copyTreasuryExample, "replace": replaceInFile,
		"certificate": writeCertificate, "private": wantPrivate, "sqlite": execSQLite, "database": database,
		// The bank and other external systems.
		"ledger": wantLedger, "requests": wantRequests, "bank-token": requireToken,
		"inject-fault": injectFault, "invoice-status": setInvoiceStatus,
		"hold-payment": holdPayment, "wait-payment": waitForPayment, "release-payment": releasePayment,
		"policy-service": startPolicyService, "receiver": startReceiver,
	} {
		commands[name] = nonNegatable(command)
	}
	testscript.Run(t, testscript.Params{
		Dir:  dir,
		Cmds: commands,
		Setup: func(env *testscript.Env) error {
			env.Values["running"] = map[string]*process{}
			env.Setenv("NL", "\n")
			return startBank(env)
		},
	})
}

func nonNegatable(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		command(ts, args)
	}
}

// wantExit implements "exits CODE COMMAND...", which runs a command and checks its exit code.
func wantExit(ts *testscript.TestScript, args []string) {
	checkExitCode(ts, ts.Exec(args[1], args[2:]...), args[0])
}

func checkExitCode(ts *testscript.TestScript, err error, want string) {
	code := 0
	if exit, is := errors.AsType[*exec.ExitError](err); is {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != want {
		ts.Fatalf("exit code %d, want %s", code, want)
	}
}

// capture implements "capture NAME PATTERN [FILE]". It sets a variable to the first match in stdout or the file, or to
// that match's last group.
func capture(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile(append(args, "stdout")[2]))
	if match == nil {
		ts.Fatalf("nothing matches %s", args[1])
	}
	ts.Setenv(args[0], match[len(match)-1])
}
