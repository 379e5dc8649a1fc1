package local_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
)

// BenchmarkWrappedRead reads a 2 KB file from the reference filesystem server, alternately directly and through wrap.
func BenchmarkWrappedRead(b *testing.B) {
	script := must(filepath.Abs("../../e2e/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"))
	node, err := exec.LookPath("node")
	if _, missing := os.Stat(script); err != nil || missing != nil {
		prerequisite.Missing(b, "this needs Node, and npm ci in e2e")
	}
	l := newLaptop(b)
	file, content := filepath.Join(l.folder("notes"), "a.txt"), strings.Repeat("A line of a note, 32 bytes long\n", 64)
	must(0, os.WriteFile(file, []byte(content), 0o600))
	direct := l.connect(exec.Command(node, script, l.folder("notes")))
	wrapped := l.connect(l.command("project", "wrap", "--name", "files", "--", node, script, l.folder("notes")))
	took := map[*mcpClient][]time.Duration{}
	for b.Loop() {
		for _, a := range []*mcpClient{direct, wrapped} {
			began := time.Now()
			result := must(a.CallTool(b.Context(),
				&sdk.CallToolParams{Name: "read_text_file", Arguments: object{"path": file}}))
			took[a] = append(took[a], time.Since(began))
			l.wantEqual(result.Content[0].(*sdk.TextContent).Text, content)
		}
	}
	median := func(a *mcpClient) float64 {
		return slices.Sorted(slices.Values(took[a]))[len(took[a])/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(direct), "direct-ms")
	b.ReportMetric(median(wrapped), "wrapped-ms")
	b.ReportMetric(median(wrapped)-median(direct), "added-ms")
}
