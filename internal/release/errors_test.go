package release_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

var update = flag.Bool("update", false, "rewrite the expected output under testdata/faults")

// Each transcript has the files of a release. Its last file is the expected errors or warnings from loading it.
func TestLoadErrorTranscripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/faults/*.txtar")
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive := txtar.Parse([]byte(read(t, path)))
			want := &archive.Files[len(archive.Files)-1]
			var files []string
			for _, f := range archive.Files {
				files = append(files, f.Name, string(f.Data))
			}
			main := write(t, files...)
			r, err := release.Load(main, lenient)
			if err == nil {
				err = r.Warnings
			}
			got := strings.ReplaceAll(err.Error(), filepath.Dir(main)+string(filepath.Separator), "") + "\n"
			if *update {
				want.Data = []byte(got)
				if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if got != string(want.Data) {
				t.Errorf("got:\n%swant:\n%s", got, want.Data)
			}
		})
	}
}

// eachField calls visit for each key of each mapping in everything.yaml whose keys Doorsill defines. It restores the
// key's value afterwards.
func eachField(t *testing.T, visit func(root any, object canon.Object, key string)) {
	t.Helper()
	root := document(t, read(t, "testdata/everything.yaml"))
	var objects []canon.Object
	closed(editorSchema(t), root, func(_ *jsonschema.Schema, object canon.Object) { objects = append(objects, object) })
	for _, object := range objects {
		for _, key := range canon.Keys(object) {
			value := object[key]
			visit(root, object, key)
			object[key] = value
		}
	}
}

func TestMisspelledKeyGivesOneError(t *testing.T) {
	t.Parallel()
	eachField(t, func(root any, object canon.Object, key string) {
		misspelt := key + key[len(key)-1:]
		object[misspelt] = object[key]
		delete(object, key)
		defer delete(object, misspelt)
		if faults := faultsOf(t, multiline(t, root)); len(faults) != 1 || !strings.HasSuffix(faults[0].Message, `did you mean "`+key+`"?`) {
			t.Errorf("%s gives:\n%v", misspelt, faults)
		}
	})
}

func TestValueOfWrongTypeIsNeverIgnored(t *testing.T) {
	t.Parallel()
	// These accept any JSON.
	unchecked := map[string]bool{"json": true, "order": true, "returns": true, "review": true, "form": true, "data": true, "params": true}
	unchecked["key"] = true // It is only parsed together with its certificate, whose file is missing here.
	eachField(t, func(root any, object canon.Object, key string) {
		object[key] = []any{[]any{canon.Object{"typo": true}}}
		if !unchecked[key] && faultsOf(t, multiline(t, root)) == nil {
			t.Errorf("%s accepts a list of lists", key)
		}
	})
}

// Loading any file must give either errors or a release that can be restored.
func FuzzLoad(f *testing.F) {
	f.Add(small)
	f.Add(read(f, "testdata/everything.yaml"))
	paths, _ := filepath.Glob("testdata/faults/*.txtar")
	for _, path := range paths {
		f.Add(string(txtar.Parse([]byte(read(f, path))).Files[0].Data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		// These would read files outside the test's folder.
		text = strings.NewReplacer("include", "#", "file", "string").Replace(text)
		checkRestorable(t, write(t, "doorsill.yaml", text))
	})
}

func checkRestorable(t rapid.TB, path string) {
	r, err := release.Load(path, lenient)
	if err != nil {
		return
	}
	if restored, err := release.Restore(r.Source, lenient); err != nil || digests(restored) != digests(r) {
		t.Fatalf("the restored release differs: %v", err)
	}
}

// Random bytes rarely get past the YAML parser, so this test moves whole values to random places.
func TestMutatedReleaseLoadsOrGivesErrors(t *testing.T) {
	t.Parallel()
	text, path := read(t, "testdata/everything.yaml"), write(t, "doorsill.yaml", "")
	rapid.Check(t, func(r *rapid.T) {
		root := document(t, text)
		var places []func(any)
		values := []any{nil, true, "", "none", "#", canon.Int(-1), []any{}, canon.Object{}, canon.Object{"$ref": "#"}}
		var visit func(v any)
		visit = func(v any) {
			values = append(values, canon.Value(v))
			items, _ := v.([]any)
			for i, item := range items {
				places = append(places, func(v any) { items[i] = v })
				visit(item)
			}
			object, _ := v.(canon.Object)
			for _, key := range canon.Keys(object) {
				places = append(places, func(v any) { object[key] = v })
				visit(object[key])
			}
		}
		visit(root)
		for range rapid.IntRange(1, 3).Draw(r, "edits") {
			places[rapid.IntRange(0, len(places)-1).Draw(r, "place")](canon.Value(rapid.SampledFrom(values).Draw(r, "value")))
		}
		if err := os.WriteFile(path, canon.Bytes(root), 0o600); err != nil {
			r.Fatal(err)
		}
		checkRestorable(r, path)
	})
}
