package manual

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const (
	root    = "../.."
	rewrite = "go test ./e2e/manual -update"
)

var update = flag.Bool("update", false, "rewrite docs/reference")

func TestTheReferenceIsCurrent(t *testing.T) {
	for name, write := range map[string]func(*testing.T, *page){"commands": commands, "fields": fields, "routes": routes, "reasons": reasons} {
		t.Run(name, func(t *testing.T) {
			var p page
			p.text("<!-- Do not edit. This is written by: %s -->", rewrite)
			write(t, &p)
			file, want := filepath.Join(root, "docs", "reference", name+".md"), []byte(strings.TrimSpace(p.String())+"\n")
			if *update {
				Check(t, os.WriteFile(file, want, 0o666))
			}
			if stale := diff.Diff(file, Must(os.ReadFile(file))(t), "the code", want); stale != nil {
				t.Errorf("run %s\n%s", rewrite, stale)
			}
		})
	}
}

// page builds a Markdown page.
type page struct{ strings.Builder }

func (p *page) text(format string, args ...any) { fmt.Fprintf(p, format+"\n\n", args...) }

func (p *page) table(rows [][]string, heads ...string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(p, "| %s |\n|%s\n", strings.Join(heads, " | "), strings.Repeat("---|", len(heads)))
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(p, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
		}
		p.WriteString("|\n")
	}
	p.WriteString("\n")
}

var markup = strings.NewReplacer("*", `\*`, "<", `\<`, "$", `\$`, "[", `\[`)

// prose escapes Markdown syntax in text, except inside code spans.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for n := 0; n < len(parts); n += 2 {
		parts[n] = markup.Replace(parts[n])
	}
	return strings.Join(parts, "`")
}

func code(words ...string) string {
	if strings.Join(words, "") == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}
