package toolset

import (
	"path/filepath"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/server"
)

func TestRootFolderIsUpdatedWhenItEqualledHome(t *testing.T) {
	for range 20 { // Repeat, because the values are in a map, whose order is random.
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(`actions: {a: {canonical: {path: 'home ? "/me" + p : "/me" + "/" + p'}}}`),
			&document); err != nil {
			t.Fatal(err)
		}
		f := &File{root: mapping{document.Content[0]}, lock: lock{Values: map[string]string{"home": `"/me"`, "root": `"/me"`}}}
		(&Review{file: f, values: map[string]string{"home": `"/me"`, "root": `"/notes"`}}).UpdatePackValues()
		if got := f.root.get("actions").get("a").get("canonical").text("path"); got != `home ? "/me" + p : "/notes" + "/" + p` {
			t.Fatal(got)
		}
	}
}

// acceptTool reviews a server with one read-only tool, accepts the tool, and returns its contract.
func acceptTool(t *testing.T, f *File, server, tool, pin string) mapping {
	t.Helper()
	definition := canon.Object{
		"annotations": canon.Object{"readOnlyHint": true},
		"inputSchema": canon.Object{"properties": canon.Object{pin: canon.Object{}}},
	}
	r := &Review{
		file: f, pack: packForServer(server),
		server: mcp.Server{Tools: map[string]mcp.Tool{tool: {Pin: canon.Digest("pin", pin), Definition: definition}}},
	}
	r.compare()
	if len(r.Differences) != 1 || r.Differences[0].Accept == nil {
		t.Fatal(r.Differences)
	}
	r.Differences[0].Accept()
	return f.root.get("actions").get("hub." + tool)
}

func TestFallbackContractKeepsApprovalAlways(t *testing.T) {
	f, err := Open(filepath.Join(t.TempDir(), "hub.yaml"), "hub", server.ReleaseOptions(mcp.Options{}))
	if err != nil {
		t.Fatal(err)
	}
	for _, argument := range []string{"first", "second"} { // First the pack's contract is invalid, and then the user's.
		c := acceptTool(t, f, "github-mcp-server", "merge_pull_request", argument)
		if c.text("approval") != "always" || c.text("readback") != "none" || c.text("summary") != "" {
			t.Errorf("with %s it is %v", argument, c.value())
		}
		c.set("summary", "${{ args.first }}")
	}
}

func TestPackValuesWorkWithoutHOME(t *testing.T) {
	reads := mcp.Tool{Definition: canon.Object{"annotations": canon.Object{"readOnlyHint": true}}}
	server := mcp.Server{Tools: map[string]mcp.Tool{"list_allowed_directories": reads}}
	values := packForServer("secure-filesystem-server").values(server, func(canon.Object) connector.Outcome {
		return connector.Outcome{Delivery: connector.Answered, Result: canon.Object{"ok": true, "text": "Allowed:\n/notes"}}
	}, nil)
	if values["root"] != `"/notes"` || len(values["home"]) <= len(`""`) {
		t.Error(values)
	}
}

func TestAcceptingChangedToolRepinsCompensationReads(t *testing.T) {
	f, err := Open(filepath.Join(t.TempDir(), "hub.yaml"), "hub", server.ReleaseOptions(mcp.Options{}))
	if err != nil {
		t.Fatal(err)
	}
	lookup := acceptTool(t, f, "", "lookup", "first")
	change := newMapping()
	change.ensureMap("compensate").ensureMap("reads").set("item", expanded(lookup.get("execute").Node))
	f.root.get("actions").set("hub.change", change)

	want := acceptTool(t, f, "", "lookup", "second").get("execute").text("pin")
	if got := change.get("compensate").get("reads").get("item").text("pin"); got != want {
		t.Errorf("the read under compensate is pinned to %s, want %s", got, want)
	}
}
