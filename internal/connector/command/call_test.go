//go:build linux

package command_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/command"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/expr"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// load reads a release whose one action is a read, with any argument x.
func load(t *testing.T, settings, call string) (*release.Release, error) {
	text := fmt.Appendf(nil, `version: 1
connectors: {c: {command: {%s}}}
actions: {a: {effect: read, input: {properties: {x: {}}}, execute: {connector: c, %s}}}`, settings, call)
	return release.Parse(filepath.Join(t.TempDir(), "doorsill.yaml"), text, release.Options{Kinds: []*connector.Kind{command.Kind}})
}

func TestValueIsRefusedOrStaysLiteral(t *testing.T) {
	need(t)
	const refused = "refused"
	places := []string{`"${{ args.x }}"]`, `"src/${{ args.x }}"]`, `"--name=${{ args.x }}"]`, `".${{ args.x }}"]`, `], paths: "${{ args.x }}"`}
	values := []struct {
		x    any
		want [5]string
	}{
		{"~", [5]string{"<~>", "<src/~>", "<--name=~>", "<.~>", "<~>"}},
		{"$HOME *; `b`", [5]string{"<$HOME *; `b`>", "<src/$HOME *; `b`>", "<--name=$HOME *; `b`>", "<.$HOME *; `b`>", "<$HOME *; `b`>"}},
		{"", [5]string{refused, refused, "<--name=>", "<.>", refused}},
		{"--force", [5]string{refused, "<src/--force>", "<--name=--force>", "<.--force>", refused}},
		{"../x", [5]string{refused, refused, refused, refused, refused}},
		{"a/../../x", [5]string{refused, refused, refused, refused, refused}},
		{"./x", [5]string{"<./x>", "<src/./x>", "<--name=./x>", refused, "<./x>"}},
		{"/etc/x", [5]string{"</etc/x>", "<src//etc/x>", "<--name=/etc/x>", "<./etc/x>", refused}},
		{"a\x00b", [5]string{refused, refused, refused, refused, refused}},
		{canon.Int(7), [5]string{"<7>", "<src/7>", "<--name=7>", "<.7>", "<7>"}},
		{[]any{"a b", "c"}, [5]string{refused, refused, refused, refused, "<a b><c>"}},
		{[]any{"a", "-c"}, [5]string{refused, refused, refused, refused, refused}},
		{strings.Repeat("x", 100<<10), [5]string{refused, refused, refused, refused, refused}},
	}
	for i, place := range places {
		r := st.Must(load(t, "mounts: /usr", `run: [printf, "<%s>", `+place))(t)
		for _, value := range values {
			var got any = refused
			if request, err := r.Actions["a"].Execute.Request(expr.Vars{"args": canon.Object{"x": value.x}}); err == nil {
				got = outbound.Do(t.Context(), r.Connectors["c"], request).Result["body"].(canon.Object)["stdout"]
			}
			if got != value.want[i] {
				t.Errorf("%.40q in %s: got %.40q, want %q", value.x, place, got, value.want[i])
			}
		}
	}
}

func TestInvalidCallsAreReported(t *testing.T) {
	for call, want := range map[string]string{
		`run: make test`: "as a list", `run: []`: "as a list", `run: "${{ args.x }}"`: "as a list", `paths: [a]`: "as a list",
		`run: ["${{ args.x }}"]`: "must name the program", `run: ["bin/${{ args.x }}"]`: "must name the program", `run: [""]`: "must name the program",
		`run: [sh, -c, "wc ${{ args.x }}"]`: "would run this value as code", `run: [env, /bin/bash, -o, pipefail, -ec, --, "${{ args.x }}"]`: "as code",
		`run: [sh, -c], paths: "${{ args.x }}"`: "needs its script", `run: [ls, ~]`: "in quotes", `run: [use, 3.10]`: "in quotes",
		`run: [ls], paths: [../x]`: `".." segment`, `run: [touch, a], write: true`: "this call is a read", `run: [ls], write: "${{ args.x }}"`: "true or false",
		`run: [sh, -c, 'wc "$1"', sh, "${{ args.x }}"]`: "<nil>", `run: [wc, -c, "${{ args.x }}", 3]`: "<nil>", `patch: "${{ args.?x }}"`: "<nil>",
	} {
		_, err := load(t, "mounts: /usr", call)
		contains(t, fmt.Sprint(call, ": ", err), want)
	}
}

func TestInvalidSettingsAreReported(t *testing.T) {
	for settings, want := range map[string]string{
		"network: true": "as in [/usr]", "mounts: []": "as in [/usr]", "mounts: [/]": "has its own", "mounts: [/usr/../proc/1]": "has its own",
		"mounts: ~/bin": "nothing is expanded", "mounts: /usr, workspace: $HOME": "nothing is expanded", "mounts: /usr, writable: true": "name the folder",
		"mounts: /usr, memory: 512": "from 16 MiB to 1024 GiB", "mounts: /usr, memory: 1GB": "MiB or GiB", "mounts: /usr, scratch: 17179869185GiB": "must be a size",
		"mounts: /usr, exclude: '!a'": "excluded by default",
		"mounts: /usr, processes: 0":  "whole number", "mounts: /usr, exclude: '**/a'": "within one name", "mounts: /usr, exclude: '['": "within one name",
		`mounts: /usr, env: {PATH: "/opt/bin:$PATH"}`: "absolute folders", "mounts: /usr, env: {A=B: c}": "not the name", "mounts: /usr, env: {A: [b]}": "must be text",
	} {
		_, err := load(t, settings, "run: [ls]")
		contains(t, fmt.Sprint(settings, ": ", err), want)
	}
}

func TestApprovalsAreBoundToWhatAProgramCanReach(t *testing.T) {
	destination := func(settings string) string {
		return st.Must(load(t, settings, "run: [ls]"))(t).Connectors["c"].Destination
	}
	for settings, same := range map[string]bool{
		"workspace: a/, mounts: [/opt/, /usr], memory: 64 MiB, timeout: 1s": true,
		"workspace: b, mounts: [/usr, /opt]":                                false, "workspace: a, mounts: /usr": false,
		"workspace: a, mounts: [/usr, /opt], network: true": false,
	} {
		if (destination(settings) == destination("workspace: a, mounts: [/usr, /opt]")) != same {
			t.Errorf("%s: the same should be %v", settings, same)
		}
	}
}
