package mcp

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

func TestCallIsNotSentIfServerCannotStart(t *testing.T) {
	l := ledger(t.TempDir())
	l.set("data", "not a program")
	closed := listen(t, nil)
	closed.Close()
	for detail, settings := range map[string]object{
		"its program or folder was not found": {"command": []any{l.path("absent")}},
		"its program cannot be run":           {"command": []any{l.path("data")}},
		"the server ended (exit status 7)":    {"command": command("crash", l)},
	} {
		connectortest.WantOutcome(t, open(t, l, settings).do(tool("echo")), connector.NotSent, "the server did not start: "+detail)
	}
	connectortest.WantOutcome(t, open(t, l, object{"url": closed.URL}).do(tool("echo")), connector.NotSent, "no session could be opened with the server: connection refused")
	connectortest.WantOutcome(t, doWithin(50*time.Millisecond, spawn(t, "mute"), tool("echo")), connector.NotSent, "the server has not finished starting")
}

func TestFailedStartIsRetriedAfterDelay(t *testing.T) {
	t.Parallel()
	s, start := spawn(t, "old"), time.Now()
	s.set("initialize", `"error":{"code":1,"message":"no licence"}`)
	connectortest.WantOutcome(t, s.do(tool("echo")), connector.NotSent, "the server did not start: the server answered with error 1: no licence")
	s.set("initialize", "")
	connectortest.Await(t, patience, "a start", func() bool { return s.do(tool("echo")).Delivery == connector.Answered })
	equal(t, "whether it paused", time.Since(start) >= restartDelay, true)
	s.saw(t, "start", 2)
}

func TestUnknownRevisionIsRefused(t *testing.T) {
	s := serve(t, "old", false, nil)
	s.set("initialize", `"result":{"protocolVersion":"1999-01-01"}`)
	connectortest.WantOutcome(t, s.do(tool("echo")), connector.NotSent, "no session could be opened with the server: it uses a revision of MCP that Doorsill does not support")
}

func TestNothingStartsAfterItsContextHasEnded(t *testing.T) {
	everywhere(t, func(t *testing.T, s target) {
		for range 2 { // cold, then warm
			connectortest.WantOutcome(t, doWithin(-1, s, tool("echo")), connector.NotSent, "timed out")
			wantOK(t, s.do(tool("echo")))
		}
		s.saw(t, "tools/call", 2)
	})
}

func TestCancelledCallIsUnanswered(t *testing.T) {
	everywhere(t, func(t *testing.T, s target) {
		outcome, giveUp := s.begin(t, tool("wait"))
		giveUp()
		connectortest.WantOutcome(t, outcome(), connector.Unanswered, "cancelled")
		s.set("go on", "yes")
		wantJSON(t, "the next answer", wantOK(t, s.do(tool("echo", "a", "b"))), `{"a":"b"}`)
		s.saw(t, "tools/call", 2)
		if s.count("server/discover") == 0 {
			s.await(t, "notifications/cancelled", 1)
		}
	})
}

func TestCloseEndsTheCallsThatWait(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, s target) {
		outcome, _ := s.begin(t, tool("wait"))
		s.Close()
		if got := outcome(); got.Delivery != connector.Unanswered || got.Detail == "timed out" {
			t.Errorf("got %+v", got)
		}
		wantOK(t, s.do(tool("echo")))
		s.saw(t, "tools/call", 2)
	})
}

func TestChildThatDiesInACallIsRestartedForTheNext(t *testing.T) {
	s := spawn(t, "old")
	connectortest.WantOutcome(t, s.do(tool("die")), connector.Unanswered, "the server ended (exit status 3)")
	s.saw(t, "start", 1)
	wantOK(t, s.do(tool("echo")))
	s.saw(t, "tools/call", 2)
}

func TestChildThatDiedBeforeACallIsRestartedForIt(t *testing.T) {
	s := spawn(t, "old")
	equal(t, "an answer with no newline", wantOK(t, s.do(tool("answer and exit"))), any("bye"))
	<-s.session().ctx.Done()
	wantOK(t, s.do(tool("echo")))
	s.saw(t, "start", 2)
	s.saw(t, "tools/call", 2)
}

func TestChildThatClosedItsInputIsRestartedForACall(t *testing.T) {
	t.Parallel()
	s := spawn(t, "old")
	wantOK(t, s.do(tool("close stdin")))
	wantOK(t, s.do(tool("echo")))
	s.saw(t, "start", 2)
	s.saw(t, "tools/call", 2)
}

func TestCallIsNotSentIfTheChildIsDeadAndCannotRestart(t *testing.T) {
	l := ledger(t.TempDir())
	dir := l.path("home")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	s := open(t, l, object{"command": command("old", l), "dir": dir})
	wantOK(t, s.do(tool("answer and exit")))
	<-s.session().ctx.Done()
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	connectortest.WantOutcome(t, s.do(tool("echo")), connector.NotSent, "the server did not start: its program or folder was not found")
	s.saw(t, "tools/call", 1)
}

func TestHungChildIsRestartedWhileCallsKeepComing(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]object{"pinned": {"tool": "echo", "pin": echoPin}, "unpinned": tool("echo")} {
		s := spawn(t, "old")
		_, giveUp := s.begin(t, tool("wait"))
		giveUp()
		var calls sync.WaitGroup
		connectortest.Await(t, patience, "a restart for a call that is "+name, func() bool {
			calls.Go(func() { doWithin(100*time.Millisecond, s, next) })
			return s.count("start") > 1
		})
		calls.Wait()
		wantOK(t, s.do(next))
		s.saw(t, "start", 2)
	}
}

func TestBusyChildIsNotKilled(t *testing.T) {
	t.Parallel()
	s := spawn(t, "old")
	slow, _ := s.begin(t, tool("wait"))
	for start := time.Now(); time.Since(start) < 2*hangTimeout; {
		connectortest.WantOutcome(t, doWithin(100*time.Millisecond, s, Describe()), connector.NotSent, cannotListTools+": timed out")
	}
	s.set("go on", "yes")
	wantOK(t, slow())
	wantOK(t, s.do(tool("echo")))
	s.saw(t, "start", 1)
	s.saw(t, "tools/call", 2)
}
