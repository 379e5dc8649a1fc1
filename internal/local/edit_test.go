package local_test

import (
	"os"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/local"
	"github.com/doorsill/doorsill/internal/local/toolset"
)

func TestPinsAreFoundBehindAnchorsAndCommentsLast(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.imported(0, l.upstream()...)
	l.edit(l.file(), "    actions:\n      - mail.post\n", "    actions: &risky [mail.post] # ask me\n")
	l.edit(l.file(), "    execute:\n", "    execute: &look\n")
	l.edit(l.file(), "\n      arguments:", " # checked in May\n      arguments:")
	l.edit(l.file(), "    input:\n", "    input: &text\n      maxProperties: 1\n")
	l.edit(l.file(), "  mail.post:", "  mail.peek: {effect: read, input: *text, execute: {arguments: {text: mine}, <<: [*look]}}\n  mail.post:")
	must(0, os.WriteFile(l.file(), []byte(l.text()+"rekey: *risky\n"), 0o600))

	l.offer(definition("look", "Looks better.", true), post, definition("send", "Sends.", false))
	l.imported(0, "--accept")
	l.has(l.text(), "# ask me", "# checked in May", "maxProperties: 1", "text: mine", "rekey: [mail.post]")
	l.is(strings.Repeat("x", strings.Count(l.text(), "Looks better.")), "xx")
	l.has(l.imported(0), "There is nothing to accept")

	l.offer(object{"name": "look", "annotations": look["annotations"], "inputSchema": object{"type": "object"}})
	l.has(l.imported(3), "its input is replaced")
}

func TestAcceptingNeverLoosensThePolicy(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	old := object{"properties": object{"text": object{}, "old": object{}}}
	l.offer(look, object{"name": "post", "inputSchema": old}, definition("spam", "", false), object{"name": "wipe", "inputSchema": old})
	l.open("mail", "project")
	file := l.data().File("mail")
	l.edit(file, "      - mail.wipe\n", "")
	l.edit(file, "    then: approve\n    approvers:\n      self: true\n", "    then: allow\n")
	for _, tool := range []string{"post", "wipe"} { // so that neither will fit
		l.edit(file, "  mail."+tool+":\n", "  mail."+tool+":\n    summary: ${{ args.old }}\n")
	}
	l.offer(look, definition("post", "", true), definition("wipe", "", true), definition("spam", "", false), definition("send", "", false))
	l.has(l.imported(0, "--accept"), "written anew")
	a := l.open("mail", "project")
	a.call("post", "a", "Waiting for a person")
	a.call("send", "a", "Waiting for a person")
	a.call("wipe", "a", "Blocked")
	l.is(l.ledger(), "")
}

func TestAnEditDuringAReviewIsNotUndone(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.imported(0, l.upstream()...)
	file := must(toolset.Open(l.file(), "mail", local.Options(nil, nil, nil)))
	l.edit(l.file(), "timeout: 60s", "timeout: 90s")
	if err := file.Save(); err == nil {
		t.Error("it was saved")
	}
	l.has(l.text(), "timeout: 90s")
}

func TestAWrapRunsNoCommandButItsClients(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a, file := l.open("mail", "project"), l.data().File("mail")
	process := a.call("look", "", "")
	l.edit(file, "[doorsill, wrap,", "[another, program,")
	l.is(a.call("look", "", ""), process)
	must(0, os.Rename(file, file+".old"))
	a.call("look", "", "is gone; put it back")
	must(0, os.Rename(file+".old", file))
	a.call("look", "", "")
}

func TestACopyOfTheFileGovernsNothing(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	must(0, l.open("mail", "project").Close())
	must(0, os.WriteFile(l.data().File("mail-old"), must(os.ReadFile(l.data().File("mail"))), 0o600))
	l.open("mail", "project").call("post", "a", "Waiting for a person")
	l.approve("1m")
	l.is(l.ledger(), "post a in project")
}

func TestAClashEndsWhenTheOtherFileIsPutRight(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	mail, chat := l.open("mail", "project"), l.open("chat", "project")
	const budget = "budgets: [{name: same, actions: '*', count: 9, window: 1h}]\npolicy:"
	l.edit(l.data().File("chat"), "\npolicy:", "\n"+budget)
	chat.call("look", "", "")
	l.edit(l.data().File("mail"), "\npolicy:", "\n"+budget)
	mail.call("look", "", "Refused")
	l.edit(l.data().File("chat"), "name: same", "name: other")
	mail.call("look", "", "")
}

func TestImportWithDataMeansTheWrappedFileAndKnowsItsTools(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.open("mail", "project")
	must(0, os.WriteFile(l.file(), []byte("of: something else\n"), 0o600))
	l.has(l.imported(0, "--data", string(l.data()), "--tool", "post"), "nothing to accept")
	l.has(l.imported(2, "--data", string(l.data()), "--tool", "psot"), `no tool "psot"`)
}

func TestAnEmptyFileSaysHowToPinAgain(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a := l.open("mail", "project")
	must(0, os.WriteFile(l.data().File("mail"), []byte("# nothing\n"), 0o600))
	const advice = "the file is empty; put its text back"
	a.call("look", "", advice)
	l.has(l.run(1, l.wrapping("mail")...), advice)
	l.has(l.imported(1), advice)
}

func TestRetentionInTheFileTakesEffect(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a := l.open("mail", "project")
	a.call("post", "a", "Waiting for a person")
	id := l.intents("approve")[0].ID
	l.approve("1m")
	must(0, a.Close())
	l.run(0, "stop") // a start sweeps at once
	l.edit(l.data().File("mail"), "version: 1\n", "version: 1\nretention: [{actions: mail.*, keep: 1ms}]\n")
	l.run(0, "approve")
	l.until("it was erased", func() bool { return strings.Contains(l.run(0, "intents", "show", id), "its retention ended") })
}
