package mcp

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

const someCall = "{connector: up, tool: echo}"

// load reads a release with one connector, whose settings are on line 3, and one action, whose call is on line 8.
func load(t *testing.T, l ledger, options release.Options, settings, effect, call string) (*release.Release, error) {
	l.set("doorsill.yaml", fmt.Sprintf("version: 1\nconnectors:\n  up: {mcp: %s}\nactions:\n  act:\n    effect: %s\n    input: {type: object}\n    execute: %s\n", settings, effect, call)+
		map[string]string{"reversible": "    readback: none\n"}[effect])
	r, err := release.Load(l.path("doorsill.yaml"), options)
	if err == nil {
		t.Cleanup(r.Close)
	}
	return r, err
}

func mustLoad(t *testing.T, l ledger, options release.Options, settings object) *release.Release {
	t.Helper()
	r, err := load(t, l, options, string(canon.Bytes(settings)), "read", someCall)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func with(options Options) release.Options {
	return release.Options{Kinds: []*connector.Kind{newKind(options)}, Environ: options.Environ}
}

func wantError(t *testing.T, given string, err error, line int, part string) {
	t.Helper()
	diags, _ := errors.AsType[yamlfile.Diagnostics](err)
	if part == "" && err == nil {
		return
	} else if part == "" || len(diags) != 1 || diags[0].Line != line || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%s gave %v; want %q", given, err, part)
	}
}

func TestInvalidSettingsAreReported(t *testing.T) {
	for settings, want := range map[string]string{
		`{command: [a, 4.0, true, ""], env: {A: 1}, dir: b, timeout: 1s, max_reply: 67108864}`: "",
		`{url: "http://127.0.0.1/mcp?a=b", headers: {A: b}}`:                                   "",
		`{}`:                                           "or give url",
		`{command: []}`:                                "as a list",
		`{command: a hunter2}`:                         "command: must be a list",
		`{command: [""]}`:                              "name the program",
		`{command: [a, [hunter2]]}`:                    "command[1]: must be text",
		`{command: [a], env: {A: [hunter2]}}`:          "env.A: must be text",
		`{command: [a], env: {"A=B": hunter2}}`:        "is not the name of a variable",
		`{command: [a], env: {A: "${{ env.UNSET }}"}}`: "UNSET is not set",
		`{command: [a], url: "http://127.0.0.1"}`:      "url: give either command",
		`{command: [a], headers: {A: hunter2}}`:        "headers: give either command",
		`{command: [a], max_reply: 67108865}`:          "max_reply",
		`{command: [a], args: [hunter2]}`:              "args",
		`{url: "http://127.0.0.1", env: {A: hunter2}}`: "env: give either command",
		`{url: "http://a:hunter2@127.0.0.1"}`:          "may not contain a user or password",
		`{url: hunter2}`:                               "must be an http or https URL",
	} {
		_, err := load(t, ledger(t.TempDir()), with(Options{}), settings, "read", someCall)
		wantError(t, settings, err, 3, want)
	}
}

func TestInvalidCallsAreReported(t *testing.T) {
	for _, c := range [][3]string{
		{"reversible", `tool: a, pin: "` + echoPin + `", arguments: "${{ args }}"`, ""},
		{"read", `method: resources/read, arguments: {uri: a}`, ""},
		{"read", `arguments: {}`, "name the tool to call"},
		{"read", `tool: ""`, "name the tool to call"},
		{"read", `tool: "${{ 'a' }}"`, "tool"},
		{"read", `tool: a, pin: abc`, "must be the digest"},
		{"read", `tool: a, arguments: [1]`, "must be a mapping"},
		{"read", `tool: a, describe: true`, "describe"},
		{"read", `tool: a, method: prompts/list`, "keep one"},
		{"read", `method: tools/call`, "method"},
		{"reversible", `method: prompts/list`, "changes nothing"},
	} {
		_, err := load(t, ledger(t.TempDir()), with(Options{}), "{command: [a]}", c[0], "{connector: up, "+c[1]+"}")
		wantError(t, c[1], err, 8, c[2])
	}
	check := newKind(Options{}).CheckRequest
	equal(t, "the error for no arguments", check(object{"tool": "a"}), nil)
	equal(t, "whether a list is refused", check(object{"tool": "a", "arguments": []any{}}) != nil, true)
}

func TestTheEnvironmentAndFolderOfAChild(t *testing.T) {
	environ := []string{"PATH=/bin", "HOME=/home/ada", "OTHER=1", "DOORSILL_TOKEN=t", "doorsill_data=d"}
	here, _ := os.Getwd()
	for inherit, want := range map[bool]string{false: `["PATH=/bin","HOME=/srv","V=4.0"]`, true: `["PATH=/bin","OTHER=1","HOME=/srv","V=4.0"]`} {
		dir, _ := filepath.EvalSymlinks(t.TempDir())
		r, err := load(t, ledger(dir), with(Options{Environ: environ, Inherit: inherit}),
			fmt.Sprintf("{command: %s, env: {HOME: /srv, V: 4.0}}", canon.Bytes(command("old", ledger(dir)))), "read", someCall)
		if err != nil {
			t.Fatal(err)
		}
		got := asObject(wantOK(t, doWithin(patience, &connectortest.Connector{Connector: r.Connectors["up"]}, tool("environment"))))
		wantJSON(t, "the environment", got["env"], want)
		equal(t, "the folder", got["dir"], any(map[bool]string{false: dir, true: here}[inherit]))
	}
	wantJSON(t, "an empty environment", asObject(wantOK(t, spawn(t, "old").do(tool("environment"))))["env"], "[]")
}

func TestChildIsShownAsItsCommandLine(t *testing.T) {
	r := mustLoad(t, ledger(t.TempDir()), with(Options{Environ: []string{`KEY=hunter2 "x"`}}),
		object{"command": []any{"server", "my notes", "", "${{ env.KEY }}"}, "dir": "srv"})
	equal(t, "the address", r.Connectors["up"].Address, `server "my notes" "" "[redacted]" (in srv)`)
}

func TestEqualSettingsShareOneChild(t *testing.T) {
	l, options := ledger(t.TempDir()), with(Options{})
	use := func(r *release.Release, starts int) *release.Release {
		t.Helper()
		wantOK(t, doWithin(patience, &connectortest.Connector{Connector: r.Connectors["up"]}, tool("echo")))
		l.saw(t, "start", starts)
		return r
	}
	argv := command("old", l)
	first := use(mustLoad(t, l, options, object{"command": argv}), 1)
	second := use(mustLoad(t, l, options, object{"command": argv, "timeout": "1m"}), 1)
	restored, err := release.Restore(first.Source, options)
	if err != nil {
		t.Fatal(err)
	}
	use(restored, 1).Close()
	if _, err := load(t, l, options, string(canon.Bytes(object{"command": argv})), "read", "{}"); err == nil {
		t.Fatal("an invalid release was loaded")
	}
	first.Close()
	first.Close()
	use(second, 1)
	l.saw(t, "end", 0)

	use(mustLoad(t, l, options, object{"command": argv, "env": object{"A": "b"}}), 2)
	use(mustLoad(t, ledger(t.TempDir()), options, object{"command": argv}), 3) // in another folder
	second.Close()
	l.saw(t, "end", 1)
}
