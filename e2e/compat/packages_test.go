package compat

import (
	"bytes"
	"errors"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const module = "github.com/doorsill/doorsill/"

// surface holds the current public packages.
type surface struct {
	public []*packages.Package
	// known holds the public packages and their imports.
	known map[string]*types.Package
}

func loadSurface(t *testing.T) surface {
	public := []string{module + "api", module + "client", module + "evidence", module + "worker"}
	imports := strings.Fields(string(run(t, "go", append([]string{"list", "-f", `{{join .Imports " "}}`}, public...)...)))
	s := surface{known: map[string]*types.Package{}}
	for _, p := range Must(packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles | packages.NeedTypes}, append(imports, public...)...))(t) {
		if p.Errors != nil {
			t.Fatal(p.Errors)
		}
		s.known[p.PkgPath] = p.Types
		if slices.Contains(public, p.PkgPath) {
			s.public = append(s.public, p)
		}
	}
	return s
}

func (s surface) Import(path string) (*types.Package, error) {
	if p := s.known[path]; p != nil {
		return p, nil
	}
	return nil, errors.ErrUnsupported
}

// declarations returns the public packages' source without comments and function bodies. Unlike compiler export data,
// source can be read by every later version of Go.
func (s surface) declarations(t *testing.T) []byte {
	var archive txtar.Archive
	for _, p := range s.public {
		for _, name := range p.GoFiles {
			files := token.NewFileSet()
			file := Must(parser.ParseFile(files, name, nil, parser.SkipObjectResolution))(t)
			for _, declaration := range file.Decls {
				if f, is := declaration.(*ast.FuncDecl); is {
					f.Body = nil
				}
			}
			var text bytes.Buffer
			Check(t, format.Node(&text, files, file))
			archive.Files = append(archive.Files, txtar.File{Name: path.Join(p.Name, filepath.Base(name)), Data: text.Bytes()})
		}
	}
	return txtar.Format(&archive)
}

// breaks lists the changes that would stop a program written for the saved declarations from compiling.
func (s surface) breaks(t *testing.T, saved []byte) (breaks []string) {
	files, sources := token.NewFileSet(), map[string][]*ast.File{}
	for _, f := range txtar.Parse(saved).Files {
		sources[path.Dir(f.Name)] = append(sources[path.Dir(f.Name)], Must(parser.ParseFile(files, f.Name, f.Data, parser.SkipObjectResolution))(t))
	}
	for name, source := range sources {
		// Errors are ignored because unexported declarations may refer to things that are gone. An exported type that
		// cannot be resolved is still reported as a change.
		old, _ := (&types.Config{Importer: s, IgnoreFuncBodies: true, Error: func(error) {}}).Check(module+name, files, source, nil)
		for _, change := range apidiff.Changes(old, Must(s.Import(module+name))(t)).Changes {
			if !change.Compatible {
				breaks = append(breaks, name+": "+change.Message)
			}
		}
	}
	return breaks
}

func savePackages(t *testing.T, folder string) {
	write(t, filepath.Join(folder, "packages.txtar"), loadSurface(t).declarations(t))
}

func checkPackages(t *testing.T, folder string) {
	reportBreaks(t, loadSurface(t).breaks(t, read(t, folder, "packages.txtar")))
}

// Each case edits the baseline, so the current code appears to have made the opposite edit.
func TestPackagesMayOnlyGrow(t *testing.T) {
	s := loadSurface(t)
	for _, c := range []struct{ now, was, want string }{
		{"func States() []State", "", ""},
		{"func States() []State", "func States() []State\nfunc Gone()", "api: Gone: removed"},
		{"type Door struct {", "type Door struct {\nRetries int", "client: Door.Retries: removed"},
		{"func (a Agent) Cancel(ctx context.Context, id string)", "func (a Agent) Cancel(id string)", "client: Agent.Cancel: changed"},
		{`= "awaiting_approval"`, `= "waiting"`, "api: AwaitingApproval: value changed"},
		{"type Envelope struct {", "type Envelope struct {\nGone bool", "evidence: Envelope.Gone: removed"},
		{"type Worker struct {\n\tDoor", "type Worker struct {\nGone bool\n\tDoor", "worker: Worker.Gone: removed"},
	} {
		wantBreak(t, s.breaks(t, edited(t, s.declarations(t), c.now, c.was)), c.want)
	}
}
