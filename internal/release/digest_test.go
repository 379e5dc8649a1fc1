package release_test

import (
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

const small = `
version: 1
connectors:
  site:
    http:
      url: https://site.example.com
      headers:
        Authorization: Bearer ${{ env.TOKEN }}
actions:
  door.open:
    effect: reversible
    input: {required: [door], properties: {door: {type: string}}}
    resource: door:${{ args.door }}
    execute:
      connector: site
      put: /doors/${{args.door}}
      json: {open: true}
      busy: result.status==429
    readback: none
    recovery: {settles_within: 90s}
policy:
  - {name: all, actions: "*", then: allow}
`

// These digests were computed independently, in Python, from the canonical form. If either changes, upgrading Doorsill
// stops every waiting intent.
func TestGoldenDigests(t *testing.T) {
	r := load(t, small)
	if got, want := r.Actions["door.open"].Digest, "sha256:8eba67a63ff15d2a9e415e63ace95a2bf81b6527f77eace0acce8313a49d8657"; got != want {
		t.Errorf("the contract is %s, want %s", got, want)
	}
	if want := "sha256:af3cb8c4ada44c8fc6a84dcfaf01c605a3f8ec733a3e52b47d1d329c2a7b8aae"; r.Digest != want {
		t.Errorf("the release is %s, want %s", r.Digest, want)
	}
}

func edit(t *testing.T, text, from, to string) string {
	t.Helper()
	if !strings.Contains(text, from) {
		t.Fatalf("there is no %q to edit", from)
	}
	return strings.Replace(text, from, to, 1)
}

func digests(r *release.Release) string {
	all := canon.Object{"": r.Digest}
	for name, action := range r.Actions {
		all[name] = action.Digest + action.KeyDigest
	}
	return canon.Text(all)
}

func TestFormattingDoesNotChangeDigest(t *testing.T) {
	text := read(t, "testdata/everything.yaml")
	want := digests(load(t, text))
	for _, e := range [][2]string{
		{"version: 1", "---\nversion: 1 # a comment"},
		{"timeout: 1m", "timeout: 60s"},
		{"repeat_after: 30d", "repeat_after: 720h"},
		{"result.status == 429", "${{ (result.status==429) }}"},
		{`state.invoice.status == "approved"`, "|\n          state.invoice.status // why\n            == 'approved'"},
		{"invoice:${{ args.invoice }}", `["invoice:${{args .invoice}}"]`},
		{"identity: ${{ args.invoice }}", "identity:\n      - ${{ args.invoice }}"},
		{"description: Pay an", "description: Settle an"},
		{"      type: object\n", "      additionalProperties: false\n"},
		{"[invoice, amount, iban]", "[iban, invoice, amount]"},
		{"iban: {type: string}", "iban: {type: [string], description: Where to pay, x-order: 3}"},
		{"input: {type: object}", "input: {properties: {}, required: []}"},
		{"[state_hash]", "state_hash"},
		{"[payables]", "[payables, payables]"},
		{"[status, version]", "[version, status]"},
		{"bind: [version]", "bind: version"},
		{"on_unavailable:", "bind: [score]\n        on_unavailable:"},
		{"on_unavailable:", "bind: true\n        on_unavailable:"},
		{"link: next}", "link: next, max: 10}"},
		{"      post: /payments\n", "      post: /payments\n      ok: result.ok\n"},
		{"replay: true}", "replay: true, attempts: 3, queued_for: 900s, conditional: false, fence: until_closed}"},
		{"  batch.rename:\n", "  batch.rename:\n    consequence: batch.rename\n    repeat_after: 10m\n    recovery: {attempts: 3}\n"},
		{"  batch.rename:\n", "  batch.rename:\n    state: {}\n    require: []\n    canonical: {}\n    sensitive: []\n    needs: []\n    claims: []\n"},
		{"    effect: read\n", "    effect: read\n    readback: none\n"},
		{`actions: "*"`, `actions: ["*"]`},
		{"[20000 GBP, 5000 EUR]", `[5000.00 EUR, {currency: GBP, value: 20000}]`},
	} {
		if digests(load(t, edit(t, text, e[0], e[1]))) != want {
			t.Errorf("%q as %q changes a digest", e[0], e[1])
		}
	}
	for name, other := range map[string]string{
		"JSON, with sorted keys": canon.Text(document(t, text)),
		"CRLF and a BOM":         "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"anchors":                edit(t, edit(t, text, "execute: {connector: mainframe,", "execute: &m {connector: mainframe,"), "resume: {connector: mainframe,", "resume: {<<: *m,"),
	} {
		if digests(load(t, other)) != want {
			t.Errorf("%s changes a digest", name)
		}
	}
	approve := edit(t, small, "then: allow", "then: approve")
	if load(t, approve).Digest != load(t,
		edit(t, approve, "then: approve", "then: approve, approvers: {count: 1, expires: 60m, self: false}")).Digest {
		t.Error("the default approvers change a digest")
	}
}

// Removing any one value must either make the release invalid or change its digest.
func TestEveryValueAffectsDigest(t *testing.T) {
	t.Parallel()
	root := document(t, read(t, "testdata/everything.yaml")).(canon.Object)
	want := load(t, canon.Text(root)).Digest
	var visit func(path string, v any)
	visit = func(path string, v any) {
		items, _ := v.([]any)
		for _, item := range items {
			visit(path, item)
		}
		object, _ := v.(canon.Object)
		for _, key := range canon.Keys(object) {
			value := object[key]
			if key == "description" || key == "mcp" && strings.HasPrefix(path, ".actions") || key == "rekey" ||
				key == "include" || key == "type" && value == "object" {
				continue
			}
			delete(object, key)
			if r, err := release.Load(write(t, "doorsill.yaml", multiline(t, root)), lenient); err == nil && r.Digest == want {
				t.Errorf("%s.%s is not in the digest", path, key)
			}
			object[key] = value
			visit(path+"."+key, value)
		}
	}
	visit("", root)
}

func TestSemanticEditChangesContractDigest(t *testing.T) {
	base := edit(t, small, "    readback:", "    identity: [a, b]\n    require: [{that: '1 - (2 - 3) > 0'}]\n    readback:")
	want := load(t, base).Actions["door.open"]
	for _, e := range []struct {
		from, to string
		rekeys   bool
	}{
		{"==429", "==503", false},
		{"1 - (2 - 3)", "1 - 2 - 3", false},
		{"open: true", `open: "true"`, false},
		{"open: true", "open: true, description: x", false},
		{" put:", " post:", false},
		{"90s", "0s", false},
		{"[a, b]", "[b, a]", true},
		{"door:$", "door:/$", true},
		{"{type: string}", "{type: string}, description: {type: string}", true},
		{"{type: string}", "{type: string, default: front}", true},
	} {
		if got := load(t, edit(t, base, e.from, e.to)).Actions["door.open"]; got.Digest == want.Digest ||
			(got.KeyDigest != want.KeyDigest) != e.rekeys {
			t.Errorf("%q as %q: same Digest: %v, same KeyDigest: %v",
				e.from, e.to, got.Digest == want.Digest, got.KeyDigest == want.KeyDigest)
		}
	}
}

func TestIncludesAndRestoreKeepTheDigests(t *testing.T) {
	text := read(t, "testdata/everything.yaml")
	want := digests(load(t, text))
	main, rest, _ := strings.Cut(edit(t, text, "include: []", "include: [parts/*.yaml, parts/a.yaml]"), "  payment.recall:")
	actions, rules, _ := strings.Cut(rest, "policy:")
	split := loadPath(t, write(t, "a [1]/doorsill.yaml", main,
		"a [1]/parts/a.yaml", "include: [../rules.yml, ../doorsill.yaml]\nactions:\n  payment.recall:"+actions,
		"a [1]/rules.yml", "actions:\npolicy:"+rules), lenient)
	if digests(split) != want {
		t.Error("splitting the file changes a digest")
	}
	restored, err := release.Restore(split.Source, release.Options{Kinds: kinds, NotifyKinds: lenient.NotifyKinds})
	if err != nil || digests(restored) != want || string(restored.Source) != string(split.Source) {
		t.Errorf("the restored release differs: %v", err)
	}
}
