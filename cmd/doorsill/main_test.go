package main

import (
	"errors"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"doorsill": main}) }

// TestScripts runs the transcripts in testdata. Each has a bank of its own at $BANK.
func TestScripts(t *testing.T) { runScripts(t, "testdata", nil) }

// TestScriptsOnPostgreSQL runs those in which `database NAME` sets a variable to the URL of an empty one.
func TestScriptsOnPostgreSQL(t *testing.T) {
	cluster := pgtest.Start(t)
	runScripts(t, "testdata/postgres", func(ts *testscript.TestScript, args []string) {
		ts.Setenv(args[0], strings.Replace(cluster.Database(t), "@", ":never-shown@", 1))
	})
}

func runScripts(t *testing.T, dir string, database func(*testscript.TestScript, []string)) {
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Values["running"] = map[string]*process{}
			env.Setenv("NL", "\n")
			return startBank(env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": nonNegatable(wantExit), "capture": nonNegatable(capture), "replace": nonNegatable(replaceInFile),
			"start": nonNegatable(start), "serve": nonNegatable(serve), "stop-server": nonNegatable(stopServer), "certificate": nonNegatable(writeCertificate),
			"as": nonNegatable(nameProcess), "signal": nonNegatable(signalProcess), "ends": nonNegatable(waitForExit), "private": nonNegatable(wantPrivate), "sqlite": nonNegatable(execSQLite), "database": nonNegatable(database),
			"guard": nonNegatable(requireToken), "hold": nonNegatable(holdPayment), "arrives": nonNegatable(waitForPayment), "let-go": nonNegatable(releasePayment),
			"advisor": nonNegatable(startPolicyService), "receiver": nonNegatable(startReceiver), "starter": nonNegatable(initStarter), "treasury": nonNegatable(copyTreasuryExample), "ledger": nonNegatable(wantLedger), "requests": nonNegatable(wantRequests), "mistreat": nonNegatable(injectFault), "mark": nonNegatable(setInvoiceStatus),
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

// wantExit CODE COMMAND... runs a command, which must end with that code.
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
		ts.Fatalf("it exited %d, not %s", code, want)
	}
}

// capture NAME PATTERN [FILE] sets a variable to the first match in stdout or a file, or to its last group.
func capture(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile(append(args, "stdout")[2]))
	if match == nil {
		ts.Fatalf("nothing matches %s", args[1])
	}
	ts.Setenv(args[0], match[len(match)-1])
}
