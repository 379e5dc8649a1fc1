package release_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

const compared = `version: 1
connectors:
  bank: {http: {url: "https://bank.example.com"}}
actions:
  pay:
    description: Pay.
    effect: irreversible
    input: {required: [id], properties: {id: {type: string}}}
    require: [{that: args.id != "a", else: one}, {that: args.id != "b", else: two}]
    execute: {connector: bank, post: /pay, json: {id: "${{ args.id }}", steps: [{n: 1}, {n: 2}]}}
    readback: none
policy:
  - {name: all, actions: ["*"], then: allow}
`

func differences(was, is *release.Release) string {
	var all []string
	for _, d := range release.Diff(was, is) {
		all = append(all, strings.TrimSpace(fmt.Sprint(d.Change, " ", d.Kind, " ", d.Name)))
		for _, e := range d.Edits {
			all = append(all, fmt.Sprintf("%s %s>%s", e.Field, canon.Bytes(e.Was), canon.Bytes(e.Is)))
		}
		for _, note := range d.Notes {
			all = append(all, "!"+strings.Join(strings.Fields(note)[:3], " "))
		}
	}
	return strings.Join(all, "; ")
}

func TestDiffIgnoresFormattingAndShowsEveryChange(t *testing.T) {
	const stopped = "; !its intents that"
	options := release.Options{Kinds: kinds, Offline: true}
	was := loadPath(t, write(t, "doorsill.yaml", compared), options)
	for _, c := range [][3]string{
		{`args.id != "a"`, `args.id   !=   'a'`, ""},
		{`.com"}`, `.com", timeout: 30s}`, ""},
		{"Pay.", "Pay twice.", `changed action pay; description "Pay.">"Pay twice."`},
		{"then: allow", "then: block", `changed rule all; then "allow">"block"`},
		{`{that: args.id != "a", else: one}, `, "", `changed action pay; require[0].else "one">null; require[0].that "args.id != \"a\"">null` + stopped},
		{"[{n: 1}, {n: 2}]", "[{n: 2}, {n: 1}]", `changed action pay; execute.json.steps [{"n":1},{"n":2}]>[{"n":2},{"n":1}]` + stopped},
		{"steps:", "gone: null, steps:", `changed action pay; execute.json.gone null>"null"` + stopped},
		{"    readback", "    identity: ${{ args.id }}\n    readback", `changed action pay; identity null>["${{ args.id }}"]` + stopped + "; !it may change"},
		{`.com"}`, `.com", headers: {Key: "${{ env.KEY }}"}}`, `changed connector bank; http.headers.Key null>"${{ env.KEY }}"; !it takes values`},
		{"connectors:\n", "connectors:\n  tool: {mcp: {command: [tool]}}\n", `added connector tool; mcp.command null>["tool"]; !it starts a`},
		{"policy:", "rekey: [pay]\nversions: {model: m}\ndeployment: {scenarios: true}\npolicy:",
			`added deployment; approver null>""; push null>true; scenarios null>true; added rekey pay; added versions model;  null>["m"]`},
	} {
		if got := differences(was,
			loadPath(t, write(t, "doorsill.yaml", strings.Replace(compared, c[0], c[1], 1)), options)); got != c[2] {
			t.Errorf("with %s\n got %s\nwant %s", c[1], got, c[2])
		}
	}
}

func TestPushedReleaseHasSameManifest(t *testing.T) {
	const bank = `connectors:
  bank: {http: {url: "https://bank.example.com"}}
`
	main := write(t, "doorsill.yaml",
		strings.Replace(compared, bank, "include: sub/bank.yaml\nuse: {pack: stripe@1, connector: bank}\n", 1))
	included := filepath.Join(filepath.Dir(main), "sub", "bank.yaml")
	if err := os.Mkdir(filepath.Dir(included), 0o700); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(included,
		[]byte(strings.Replace(bank, `.com"`, `.com", timeout: "${{ env.WAIT }}"`, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	here := loadPath(t, main, release.Options{Kinds: kinds, Environ: []string{"WAIT=5s"}})
	there, err := release.Receive(here.Files, release.Options{Kinds: kinds, Environ: []string{"WAIT=faulty"}})
	if err != nil {
		t.Fatal(err)
	}
	if canon.Text(there.Manifest) != canon.Text(here.Manifest) || there.Connectors["bank"].IsLocal() ||
		strings.Contains(string(here.Files), filepath.Dir(main)) {
		t.Errorf("%s\n%s\n%s", canon.Text(here.Manifest), canon.Text(there.Manifest), here.Files)
	}
	if got := differences(load(t, compared), there); !strings.Contains(got, `(paths start from) null>"sub"`) ||
		!strings.Contains(got, "added pack stripe@1") {
		t.Error(got)
	}
}

func TestInlineCredentialIsReportedDespiteMissingVariable(t *testing.T) {
	const text = "version: 1\nconnectors:\n  shop:\n    sql:\n      url: ${{ env.SHOP }}\n      password: spelled-out-secret\n"
	r := loadPath(t, write(t, "doorsill.yaml", text), release.Options{Kinds: kinds, Lenient: true})
	if len(r.InlineCredentials) != 1 || r.InlineCredentials[0].Line != 6 || strings.Contains(string(r.Files), "spelled-out-secret") {
		t.Errorf("%v\n%s", r.InlineCredentials, r.Files)
	}
}
