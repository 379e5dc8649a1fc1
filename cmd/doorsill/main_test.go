package main

import (
	"errors"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"doorsill": main}) }

// TestScripts runs the transcripts in testdata. Each has a bank of its own at $BANK.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Values["latest"] = new(running)
			return openBank(env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": plain(exits), "capture": plain(capture), "replace": plain(replace),
			"start": plain(start), "serve": plain(serve), "stop-server": plain(stopServer), "certificate": plain(certificate),
			"starter": plain(starter), "ledger": plain(ledger), "requests": plain(requests), "mistreat": plain(mistreat), "mark": plain(mark),
		},
	})
}

func plain(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		command(ts, args)
	}
}

// exits CODE COMMAND... runs a command, which must end with that code.
func exits(ts *testscript.TestScript, args []string) {
	ended(ts, ts.Exec(args[1], args[2:]...), args[0])
}

func ended(ts *testscript.TestScript, err error, want string) {
	code := 0
	if exit, is := errors.AsType[*exec.ExitError](err); is {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != want {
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
