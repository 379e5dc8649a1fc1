package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// parse returns a file as JSON, or else its errors.
func parse(text string) string {
	var diags yamlfile.Diagnostics
	if root := yamlfile.Parse("f", []byte(text), &diags); diags == nil {
		return string(canon.Bytes(root.Value()))
	}
	return diags.Error()
}

// saved returns the variants in which editors may save a text.
func saved(text string) []string {
	return []string{text, text + "\n", strings.ReplaceAll(text+"\n", "\n", "\r\n"), "\ufeff" + text}
}

func TestTextThatYAMLWouldDropIsRejected(t *testing.T) {
	const tag, comment = "as a tag and drops it; put the whole value in quotes", "drops the rest; put the whole value in quotes"
	for text, want := range map[string]string{
		"w: !a && b": tag, "w: ! a": tag, "w: !a": tag, "w: !!a": tag, "w: !(a || b)": tag, "w: !a.b[0] && c": tag, `w: !a.has("x")`: tag,
		"w: [!a, b]": tag, "w: {t: ! a, e: x}": tag, "- !a && b": tag, "- ! a": tag,

		"s: PR #${{ n }}": comment, "s: PR # ${{ n }}": comment, "s: #${{ n }}\nb: 1": comment, "s: 5 #${{ n }}": comment,
		"s: fix #42 in ${{ n }}": comment, "s: ${{ n }} #urgent": comment, `w: a == "x #y"`: comment, "s: &x PR #${{ n }}": comment,
		"- PR #${{ n }}\n- b": comment, "- #${{ n }}\n- b": comment, "- a: PR #${{ n }}": comment,
		"s: [PR #${{ n }}]\nb: 1": comment, "s: {a: PR #${{ n }}}\nb: 1": comment, "s: {a: PR #${{ n }}\n }": comment,

		"!a b: c":            "a key must be plain text",
		"s: {{ a }}":         "a key must be plain text",
		"s: {a: ${{ b }}}":   "inside { } or [ ], a value with ${{ }} needs quotes",
		"s: [${{ b }}]":      "inside { } or [ ], a value with ${{ }} needs quotes",
		"s: a ? b : c":       "if this is one value, put the whole value in quotes",
		`s: "a" in b`:        "if this is one value, put the whole value in quotes",
		"s: [*]":             "as an alias; put the whole value in quotes",
		`s: "\d"`:            "use single quotes",
		"s: \"x\nb: 2\nc: 3": "not valid YAML",
		"n: 010":             "ambiguous", "n: 0x1f": "ambiguous", "n: 1_000": "ambiguous", "n: .nan": "ambiguous",
	} {
		for _, text := range saved(text) {
			if got := parse(text); !strings.HasPrefix(got, "f:1: ") || !strings.Contains(got, want) || strings.Contains(got, "\n") {
				t.Errorf("%q gives %s\nwant one error on line 1 with: %s", text, got, want)
			}
		}
	}
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"s: x # see ${{ n }}\n# ${{ n }}":       `{"s":"x"}`,
		"s: x #note":                            `{"s":"x"}`,
		"s: ${{ n }} # the number":              `{"s":"${{ n }}"}`,
		"s: # the ${{ n }}\n  a: 1":             `{"s":{"a":1}}`,
		"s: 'PR #${{ n }}' #${{ note }}":        `{"s":"PR #${{ n }}"}`,
		"s: PR#${{ n }}":                        `{"s":"PR#${{ n }}"}`,
		"s: |\n  !a #${{ n }}\n  b\nt: a != b":  `{"s":"!a #${{ n }}\nb\n","t":"a != b"}`,
		"s:\tx\t# tabs may separate":            `{"s":"x"}`,
		"---\na: 1\n---":                        `{"a":1}`,
		"[no, 2026-01-02, 1:30, !!str 5, ~]":    `["no","2026-01-02","1:30","5",null]`,
		"[12345678901234567890123, 0.10, True]": `[12345678901234567890123,0.1,true]`,

		"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: *b": `{"a":{"x":1,"y":1},"b":{"y":2,"z":2},"c":{"x":3,"y":1,"z":2},"d":{"y":2,"z":2}}`,
	} {
		for _, text := range saved(text) {
			if got := parse(text); got != want {
				t.Errorf("%q gives %s, want %s", text, got, want)
			}
		}
	}
}

func bomb(seed, form string, levels int) string {
	text := "a0: &a0 " + seed + "\n"
	for i := range levels {
		text += fmt.Sprintf("a%d: &a%[1]d "+form+"\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return text
}

func TestUnreadableFileGivesOneError(t *testing.T) {
	const limit = "f:1: the file nests more than 64 deep, or has more than 500000 values"
	for _, c := range [][2]string{
		{"# nothing\n", "f:1: the file is empty"},
		{"a: 1\nb: 2\na: 3", "f:3: a: is already given on line 1"},
		{"a: 1\n---\n---\nb: 2", "f:3: a second YAML document"},
		{"a:\n\tb: 1", "f:2: not valid YAML (found character that cannot start any token): indent with spaces, not tabs"},
		{"a: 1\nb: caf\xe9 au lait\n", "f:2: not valid YAML: invalid trailing UTF-8 octet (value: 32); save the file as UTF-8"},
		{"a: {<<: 5}", "f:1: a: must be a mapping"},
		{"a: &a [*a, *a]", limit},
		{"a: &a {<<: *a}", limit},
		{bomb("x", "[%[2]s]", 12), limit},
		{bomb("{x: 1}", "{<<: [%[2]s]}", 12), limit},
		{bomb(strings.Repeat("x", 1<<20), "[%[2]s]", 4), limit},
		{strings.Repeat("[", 100) + strings.Repeat("]", 100), limit},
		{strings.Repeat("[", 100_000), "f:1: not valid YAML"},
		{strings.Repeat(" ", yamlfile.MaxBytes+1), "f:1: the file is larger than 8 MiB"},
	} {
		if got := parse(c[0]); !strings.HasPrefix(got, c[1]) || strings.Contains(got, "\n") {
			t.Errorf("%.60q gives %.300s, want %s", c[0], got, c[1])
		}
	}
}
