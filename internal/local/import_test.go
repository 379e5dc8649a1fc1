package local_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (l *laptop) imported(code int, more ...string) string {
	l.Helper()
	return l.run(code, append([]string{"import", "mcp", "--name", "mail"}, more...)...)
}

func (l *laptop) file() string { return filepath.Join(l.folder("terminal"), "mail.yaml") }
func (l *laptop) text() string { return string(must(os.ReadFile(l.file()))) }

func TestOddToolsAreRenamedAdaptedOrWithheldAndTheOthersWork(t *testing.T) {
	t.Parallel()
	l, long := newLaptop(t), strings.Repeat("x", 89)
	odd := func(name string, schema any) object { return object{"name": name, "inputSchema": schema} }
	tools := []object{
		look, odd("text", object{"type": "string"}), odd("${{ env.HOME }}", object{}), odd("choice", object{"oneOf": []object{look["inputSchema"].(object)}}),
		definition("yaml", "  lead: #${{ 1 }}\n\n---\npolicy:\n\t\x1b[2J\u2028 !tag\n\n", true), definition("010", "true", true),
		odd("keys", object{"properties": object{"<<": object{}, "1e3": object{"enum": []any{"010", "~", 1.5, "no", nil}}, "a: b": object{}}}),
	}
	for _, name := range []string{"a.b", "a_b", long + "1", long + "2"} {
		tools = append(tools, definition(name, "", true))
	}
	l.offer(tools...)
	l.has(l.imported(0, l.upstream()...), "its arguments are not an object", "dropped oneOf", "Wrote 9 actions")
	l.has(l.run(0, "check", "--config", "mail.yaml"), "no faults: 9 actions, 0 warnings")
	l.has(l.imported(0), "There is nothing to accept")

	a := l.open("mail", "project")
	l.is(a.tools(), "a_b a_b_3084a4 choice keys look tool_010 "+long[:33]+"_54279d "+long[:33]+"_5b019c yaml")
	a.call("a_b_3084a4", "1", "")
	a.call(long[:33]+"_5b019c", "2", "")
	l.is(l.ledger(), "a.b 1 in project, "+long+"2 2 in project")
	listed := must(a.ListTools(t.Context(), nil)).Tools
	l.is(listed[len(listed)-1].Description, tools[4]["description"].(string))
}

func TestAcceptingAChangeKeepsTheUsersEdits(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.offer(look, post, definition("spam", "Spams.", false))
	l.imported(0, l.upstream()...)
	l.edit(l.file(), "    readback: none\n", "    # mine\n    summary: Post ${{ args.text }}\n    readback: none\n")
	l.edit(l.file(), "      - mail.spam\n", "")
	kept, _, _ := strings.Cut(l.text(), "\n  mail.spam:")
	must(0, os.WriteFile(l.file(), []byte("\ufeff"+strings.ReplaceAll(kept, "\n", "\r\n")), 0o600))
	before := l.text()

	l.offer(look, definition("post", "Posts better.", false), definition("spam", "Spams more.", false), definition("send", "Sends.", false))
	l.has(l.imported(3), "post: changed", "send: new", "still withheld: 2")
	l.is(l.text(), before)
	l.has(l.imported(0, "--accept", "--json"), `"accepted"`, `"diff"`)
	l.has(l.text(), "# mine\n    summary: Post ${{ args.text }}", "Posts better.", "      - mail.send\n", "# To let a tool run")
	if strings.Contains(l.text(), "spam") {
		t.Errorf("a tool that the user removed has come back:\n%s", l.text())
	}
	l.has(l.imported(0), "There is nothing to accept")

	l.offer(look, object{"name": "post", "inputSchema": object{"properties": object{"body": object{}}}})
	l.has(l.imported(0, "--accept"), "its contract is written anew", "send: gone")
	l.has(l.run(0, "check", "--config", "mail.yaml"), "no faults")
}

func TestAReadThatNoLongerSaysSoNeedsApprovalAndNoChangeBecomesARead(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.offer(definition("peek", "", true), post)
	l.open("mail", "project")
	l.offer(definition("peek", "", false), definition("post", "Posts.", true))
	l.has(l.imported(0, "--accept"), "does not say that it only reads")
	a := l.open("mail", "project")
	a.call("peek", "a", "Waiting for a person")
	a.call("post", "a", "Waiting for a person")
	l.is(l.ledger(), "")
}

func TestImportSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.has(l.imported(2), "give its command")
	l.has(l.imported(2, append([]string{"--url", "https://mcp.example.com"}, l.upstream()...)...), "not both")
	l.has(l.imported(1, append([]string{"--env", "MAIL_TOKEN"}, l.upstream()...)...), "MAIL_TOKEN is not set")
	must(0, os.WriteFile(l.file(), []byte("version: 1\n"), 0o600))
	l.has(l.imported(1, l.upstream()...), "has no mcp connector named mail")
	l.is(l.text(), "version: 1\n")

	must(0, os.Remove(l.file()))
	l.env = append(l.env, "MAIL_TOKEN=tok-0123456789")
	l.imported(0, append([]string{"--env", "MAIL_TOKEN"}, l.upstream()...)...)
	l.has(l.text(), "MAIL_TOKEN: ${{ env.MAIL_TOKEN }}")
	must(0, os.Remove(strings.TrimSuffix(l.file(), "yaml")+"lock.json"))
	l.has(l.imported(0), "There is nothing to accept")
	l.offer(look, definition("post", "Posts better.", false))
	l.has(l.imported(3), `+  "name": "post"`)
}
