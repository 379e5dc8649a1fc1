package local_test

import (
	"os"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/local"
	"github.com/doorsill/doorsill/internal/local/toolset"
)

func TestImportPreservesAnchorsAndComments(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.runImport(0, l.upstreamArgs()...)
	l.edit(l.importedFile(), "    actions:\n      - mail.post\n", "    actions: &risky [mail.post] # ask me\n")
	l.edit(l.importedFile(), "    execute:\n", "    execute: &look\n")
	l.edit(l.importedFile(), "\n      arguments:", " # checked in May\n      arguments:")
	l.edit(l.importedFile(), "    input:\n", "    input: &text\n      maxProperties: 1\n")
	l.edit(l.importedFile(), "  mail.post:",
		"  mail.peek: {effect: read, input: *text, execute: {arguments: {text: mine}, <<: [*look]}}\n  mail.post:")
	must(0, os.WriteFile(l.importedFile(), []byte(l.importedText()+"rekey: *risky\n"), 0o600))

	l.setTools(toolDefinition("look", "Looks better.", true), post, toolDefinition("send", "Sends.", false))
	l.runImport(0, "--accept")
	l.wantContains(l.importedText(), "# ask me", "# checked in May", "maxProperties: 1", "text: mine", "rekey: [mail.post]")
	l.wantEqual(strings.Repeat("x", strings.Count(l.importedText(), "Looks better.")), "xx")
	l.wantContains(l.runImport(0), "There is nothing to accept")

	l.setTools(object{"name": "look", "annotations": look["annotations"], "inputSchema": object{"type": "object"}})
	l.wantContains(l.runImport(3), "its input is replaced")
}

func TestImportNeverLoosensPolicy(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	old := object{"properties": object{"text": object{}, "old": object{}}}
	l.setTools(look, object{"name": "post", "inputSchema": old}, toolDefinition("spam", "", false),
		object{"name": "wipe", "inputSchema": old})
	l.open("mail", "project")
	file := l.data().File("mail")
	l.edit(file, "      - mail.wipe\n", "")
	l.edit(file, "    then: approve\n    approvers:\n      self: true\n", "    then: allow\n")
	for _, tool := range []string{"post", "wipe"} { // so that neither contract fits the tool's new schema
		l.edit(file, "  mail."+tool+":\n", "  mail."+tool+":\n    summary: ${{ args.old }}\n")
	}
	l.setTools(look, toolDefinition("post", "", true), toolDefinition("wipe", "", true),
		toolDefinition("spam", "", false), toolDefinition("send", "", false))
	l.wantContains(l.runImport(0, "--accept"), "regenerated")
	a := l.open("mail", "project")
	a.call("post", "a", "Waiting for a person")
	a.call("send", "a", "Waiting for a person")
	a.call("wipe", "a", "Blocked")
	l.wantEqual(l.ledger(), "")
}

func TestImportDoesNotOverwriteConcurrentEdit(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.runImport(0, l.upstreamArgs()...)
	file := must(toolset.Open(l.importedFile(), "mail", local.LoadOptions(nil, nil, nil)))
	l.edit(l.importedFile(), "timeout: 60s", "timeout: 90s")
	if err := file.Save(); err == nil {
		t.Error("Save overwrote a concurrent edit")
	}
	l.wantContains(l.importedText(), "timeout: 90s")
}

func TestWrapIgnoresCommandInFile(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a, file := l.open("mail", "project"), l.data().File("mail")
	process := a.call("look", "", "")
	l.edit(file, "[doorsill, wrap,", "[another, program,")
	l.wantEqual(a.call("look", "", ""), process)
	must(0, os.Rename(file, file+".old"))
	a.call("look", "", "is gone; put it back")
	must(0, os.Rename(file+".old", file))
	a.call("look", "", "")
}

func TestCopiedWrappedFileIsIgnored(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	must(0, l.open("mail", "project").Close())
	must(0, os.WriteFile(l.data().File("mail-old"), must(os.ReadFile(l.data().File("mail"))), 0o600))
	l.open("mail", "project").call("post", "a", "Waiting for a person")
	l.approveAll("1m")
	l.wantEqual(l.ledger(), "post a in project")
}

func TestConflictBetweenFilesClearsWhenOtherFileIsFixed(t *testing.T) {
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

func TestImportWithDataFlagUsesWrappedFile(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.open("mail", "project")
	must(0, os.WriteFile(l.importedFile(), []byte("of: something else\n"), 0o600))
	l.wantContains(l.runImport(0, "--data", string(l.data()), "--tool", "post"), "nothing to accept")
	l.wantContains(l.runImport(2, "--data", string(l.data()), "--tool", "psot"), `no tool "psot"`)
}

func TestEmptyWrappedFileErrorExplainsFix(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a := l.open("mail", "project")
	must(0, os.WriteFile(l.data().File("mail"), []byte("# nothing\n"), 0o600))
	const advice = "the file is empty; restore it"
	a.call("look", "", advice)
	l.wantContains(l.run(1, l.wrapArgs("mail")...), advice)
	l.wantContains(l.runImport(1), advice)
}

func TestRetentionInTheFileTakesEffect(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a := l.open("mail", "project")
	a.call("post", "a", "Waiting for a person")
	id := l.intents("approve")[0].ID
	l.approveAll("1m")
	must(0, a.Close())
	l.run(0, "stop") // the server applies retention when it starts
	l.edit(l.data().File("mail"), "version: 1\n", "version: 1\nretention: [{actions: mail.*, keep: 1ms}]\n")
	l.run(0, "approve")
	l.waitUntil("it was erased", func() bool {
		return strings.Contains(l.run(0, "intents", "show", id), "its retention ended")
	})
}
