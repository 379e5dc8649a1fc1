package release_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/expr"
)

func TestDocsExamplesLoadWithoutWarnings(t *testing.T) {
	for _, page := range []string{"contracts.md", "policy.md", "mcp.md", "sql.md", "identity.md", "git.md", "command.md"} {
		examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/"+page), -1)
		if examples == nil {
			t.Errorf("%s has no example", page)
		}
		for _, example := range examples {
			if strings.HasPrefix(example[1], "policy:\n") { // more rules for the page's first example
				example[1] = strings.Replace(examples[0][1], "policy:\n", example[1], 1)
			}
			r := loadPath(t, write(t, page, example[1]), release.Options{Kinds: kinds, Environ: []string{"BANK_TOKEN=example", "SHOP_PASSWORD=example", "GIT_TOKEN=example"}})
			if err := editorSchema(t).Validate(document(t, example[1])); err != nil || r.Warnings != nil {
				t.Error(page, err, r.Warnings)
			}
		}
	}
}

func TestDocsPasskeyExampleLoads(t *testing.T) {
	example := func(page string) string {
		return regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, "../../docs/"+page))[1]
	}
	base, _, _ := strings.Cut(example("policy.md"), "policy:\n")
	if r := load(t, base+example("passkeys.md")); r.Warnings != nil || len(r.Passkeys["person:controller"]) != 1 {
		t.Error(r.Warnings, r.Passkeys)
	}
}

func TestDocsArithmeticExamplesAreCorrect(t *testing.T) {
	_, section, _ := strings.Cut(read(t, "../../docs/expressions.md"), "## Numbers and money")
	section, _, _ = strings.Cut(section, "\n## ")
	rows := regexp.MustCompile("\\| `(.*)` \\| `(.*)` \\|").FindAllStringSubmatch(section, -1)
	if rows == nil {
		t.Error("there is no table")
	}
	for _, row := range rows {
		var faults yamlfile.Diagnostics
		e := expr.NewScope(expr.Fields{}).Expr(yamlfile.FromValue("docs", row[1], &faults), expr.Any)
		if faults != nil {
			t.Fatal(faults)
		}
		if value, _, err := e.Eval(expr.Vars{}); canon.Text(value) != row[2] {
			t.Errorf("%s is %v, %v; the page says %s", row[1], value, err, row[2])
		}
	}
}
