package local_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (l *laptop) runImport(code int, more ...string) string {
	l.Helper()
	return l.run(code, append([]string{"import", "mcp", "--name", "mail"}, more...)...)
}

func (l *laptop) importedFile() string { return filepath.Join(l.folder("terminal"), "mail.yaml") }
func (l *laptop) importedText() string { return string(must(os.ReadFile(l.importedFile()))) }

func TestImportRenamesAdaptsOrWithholdsUnusualTools(t *testing.T) {
	t.Parallel()
	l, long := newLaptop(t), strings.Repeat("x", 89)
	odd := func(name string, schema any) object { return object{"name": name, "inputSchema": schema} }
	tools := []object{
		look, odd("text", object{"type": "string"}), odd("${{ env.HOME }}", object{}),
		odd("choice", object{"oneOf": []object{look["inputSchema"].(object)}}),
		toolDefinition("yaml", "  lead: #${{ 1 }}\n\n---\npolicy:\n\t\x1b[2J\u2028 !tag\n\n", true),
		toolDefinition("010", "true", true),
		odd("keys", object{
			"properties": object{
				"<<": object{}, "1e3": object{"enum": []any{"010", "~", 1.5, "no", nil}}, "a: b": object{},
			},
		}),
	}
	for _, name := range []string{"a.b", "a_b", long + "1", long + "2"} {
		tools = append(tools, toolDefinition(name, "", true))
	}
	l.setTools(tools...)
	l.wantContains(l.runImport(0, l.upstreamArgs()...), "its arguments are not an object", "dropped oneOf", "Wrote 9 actions")
	l.wantContains(l.run(0, "check", "--config", "mail.yaml"), "no faults: 9 actions, 0 warnings")
	l.wantContains(l.runImport(0), "There is nothing to accept")

	a := l.open("mail", "project")
	l.wantEqual(a.tools(), "a_b a_b_3084a4 choice keys look tool_010 "+long[:33]+"_54279d "+long[:33]+"_5b019c yaml")
	a.call("a_b_3084a4", "1", "")
	a.call(long[:33]+"_5b019c", "2", "")
	l.wantEqual(l.ledger(), "a.b 1 in project, "+long+"2 2 in project")
	listed := must(a.ListTools(t.Context(), nil)).Tools
	l.wantEqual(listed[len(listed)-1].Description, tools[4]["description"].(string))
}

func TestImportKeepsUserEdits(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.setTools(look, post, toolDefinition("spam", "Spams.", false))
	l.runImport(0, l.upstreamArgs()...)
	l.edit(l.importedFile(), "    readback: none\n", "    # mine\n    summary: Post ${{ args.text }}\n    readback: none\n")
	l.edit(l.importedFile(), "      - mail.spam\n", "")
	kept, _, _ := strings.Cut(l.importedText(), "\n  mail.spam:")
	must(0, os.WriteFile(l.importedFile(), []byte("\ufeff"+strings.ReplaceAll(kept, "\n", "\r\n")), 0o600))
	before := l.importedText()

	l.setTools(look, toolDefinition("post", "Posts better.", false), toolDefinition("spam", "Spams more.", false),
		toolDefinition("send", "Sends.", false))
	l.wantContains(l.runImport(3), "post: changed", "send: new", "still withheld: 2")
	l.wantEqual(l.importedText(), before)
	l.wantContains(l.runImport(0, "--accept", "--json"), `"accepted"`, `"diff"`)
	l.wantContains(l.importedText(), "# mine\n    summary: Post ${{ args.text }}", "Posts better.",
		"      - mail.send\n", "# To let a tool run")
	if strings.Contains(l.importedText(), "spam") {
		t.Errorf("a tool that the user removed has come back:\n%s", l.importedText())
	}
	l.wantContains(l.runImport(0), "There is nothing to accept")

	l.setTools(look, object{"name": "post", "inputSchema": object{"properties": object{"body": object{}}}})
	l.wantContains(l.runImport(0, "--accept"), "its contract is regenerated", "send: gone")
	l.wantContains(l.run(0, "check", "--config", "mail.yaml"), "no faults")
}

func TestReadOnlyHintChangeNeverRemovesApproval(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.setTools(toolDefinition("peek", "", true), post)
	l.open("mail", "project")
	l.setTools(toolDefinition("peek", "", false), toolDefinition("post", "Posts.", true))
	l.wantContains(l.runImport(0, "--accept"), "does not say that it only reads")
	a := l.open("mail", "project")
	a.call("peek", "a", "Waiting for a person")
	a.call("post", "a", "Waiting for a person")
	l.wantEqual(l.ledger(), "")
}

func TestImportErrors(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.wantContains(l.runImport(2), "give its command")
	l.wantContains(l.runImport(2, append([]string{"--url", "https://mcp.example.com"}, l.upstreamArgs()...)...), "not both")
	l.wantContains(l.runImport(1, append([]string{"--env", "MAIL_TOKEN"}, l.upstreamArgs()...)...), "MAIL_TOKEN is not set")
	must(0, os.WriteFile(l.importedFile(), []byte("version: 1\n"), 0o600))
	l.wantContains(l.runImport(1, l.upstreamArgs()...), "has no mcp connector named mail")
	l.wantEqual(l.importedText(), "version: 1\n")

	must(0, os.Remove(l.importedFile()))
	l.env = append(l.env, "MAIL_TOKEN=tok-0123456789")
	l.runImport(0, append([]string{"--env", "MAIL_TOKEN"}, l.upstreamArgs()...)...)
	l.wantContains(l.importedText(), "MAIL_TOKEN: ${{ env.MAIL_TOKEN }}")
	must(0, os.Remove(strings.TrimSuffix(l.importedFile(), "yaml")+"lock.json"))
	l.wantContains(l.runImport(0), "There is nothing to accept")
	l.setTools(look, toolDefinition("post", "Posts better.", false))
	l.wantContains(l.runImport(3), `+  "name": "post"`)
}
