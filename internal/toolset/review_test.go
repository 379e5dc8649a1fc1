package toolset

import (
	"testing"

	"go.yaml.in/yaml/v4"
)

func TestAFolderThatWasTheHomeFolderMoves(t *testing.T) {
	for range 20 { // the values come in any order
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(`actions: {a: {canonical: {path: 'home ? "/me" + p : "/me" + "/" + p'}}}`), &document); err != nil {
			t.Fatal(err)
		}
		f := &File{root: mapping{document.Content[0]}, lock: lock{Values: map[string]string{"home": `"/me"`, "root": `"/me"`}}}
		(&Review{file: f, values: map[string]string{"home": `"/me"`, "root": `"/notes"`}}).Relocate()
		if got := f.root.in("actions").in("a").in("canonical").text("path"); got != `home ? "/me" + p : "/notes" + "/" + p` {
			t.Fatal(got)
		}
	}
}

func TestACommandThatWasEditedInTheFileTooIsStillAChange(t *testing.T) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(`connectors: {files: {mcp: {command: [serve, old]}}}`), &document); err != nil {
		t.Fatal(err)
	}
	f := &File{Name: "files", root: mapping{document.Content[0]}}
	if f.Reach(Reach{Command: []string{"serve", "old"}}) {
		t.Error("the same command is a change")
	}
	if f.settings().set("command", []any{"serve", "new"}); !f.Reach(Reach{Command: []string{"serve", "new"}}) {
		t.Error("the pack's values would stay those of the old command")
	}
}
