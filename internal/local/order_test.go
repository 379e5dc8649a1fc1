//go:build unix

package local_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
)

// propose makes a call that needs approval, and returns its intent.
func (a *mcpClient) propose(text string) api.Intent {
	a.Helper()
	a.call("post", text, awaitingApproval)
	return a.intents("intents", "list")[0]
}

func (l *laptop) approveOne(code int, i api.Intent) string {
	l.Helper()
	return l.run(code, "approve", i.ID, "--digest", i.Digest, "--wait", "1m")
}

// received returns the text argument of each call, in the order in which the upstream received them.
func (l *laptop) received() string {
	text, _ := os.ReadFile(filepath.Join(l.server, "ledger"))
	var texts []string
	for line := range strings.Lines(string(text)) {
		texts = append(texts, strings.Fields(line)[1])
	}
	return strings.Join(texts, " ")
}

func TestPendingCallIsStoppedAfterLaterCallIsSent(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a := l.open("mail", "project")
	reset, again, inDoubt := a.propose("reset"), a.propose("again"), a.propose("fail")
	l.wantContains(l.approveOne(0, inDoubt), "escalated")
	l.wantContains(l.approveOne(4, reset), "stopped", inDoubt.ID+" was proposed after this")

	fresh := a.propose("again")
	if fresh.ID == again.ID {
		t.Fatal("the new call joined one that is out of order")
	}
	l.approveOne(0, fresh)
	l.wantEqual(l.received(), "fail again")
}

func TestOrderingAppliesOnlyToChangesOnSameUpstream(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a, otherWindow, otherServer := l.open("mail", "project"), l.open("mail", "project"), l.open("chat", "project")
	first, cancelled := a.propose("first"), a.propose("cancelled")
	a.propose("waiting")
	a.call("look", "", "")
	l.run(0, "intents", "cancel", cancelled.ID)
	l.approveOne(0, otherWindow.propose("window"))
	l.approveOne(0, otherServer.propose("server"))
	l.approveOne(0, first)
	l.wantEqual(l.received(), "window server first")
}

func TestCallsApprovedInOrderAreSentInOrder(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a := l.open("mail", "project")
	texts := []string{"1", "slow", "3", "4", "5", "6"}
	for _, text := range texts {
		a.propose(text)
	}
	must(0, a.Close()) // so that all are queued at once
	l.approveAll("1ms")
	l.open("mail", "project").call("look", "", "")
	l.waitUntil("all have closed", func() bool {
		return !slices.ContainsFunc(l.intents("intents", "list"), func(i api.Intent) bool { return i.State.Open() })
	})
	l.wantEqual(l.received(), strings.Join(texts, " "))
}

func TestContractCanAllowAnyOrder(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a := l.open("mail", "project")
	l.edit(l.data().File("mail"), "      attempts: 1\n", "      attempts: 1\n      order: any\n")
	first, second := a.propose("first"), a.propose("second")
	l.approveOne(0, second)
	l.approveOne(0, first)
	l.wantEqual(l.received(), "second first")
}
