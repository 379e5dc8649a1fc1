package deploy

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// TestOtherSystemsTypeCheck type-checks the program for other systems. It skips the function bodies of dependencies, so
// it takes seconds where cross-compiling takes minutes.
func TestOtherSystemsTypeCheck(t *testing.T) {
	if !*slow {
		t.Skip("it reads every dependency three times; give -slow to run it")
	}
	root := Must(filepath.Abs(".."))(t) + string(filepath.Separator)
	parse := func(files *token.FileSet, name string, text []byte) (*ast.File, error) {
		file, err := parser.ParseFile(files, name, text, parser.SkipObjectResolution)
		for _, declaration := range file.Decls {
			if f, is := declaration.(*ast.FuncDecl); is && !strings.HasPrefix(name, root) {
				f.Body = nil
			}
		}
		return file, err
	}
	for _, target := range []string{"windows/amd64", "darwin/arm64", "linux/arm64"} {
		system, processor, _ := strings.Cut(target, "/")
		config := &packages.Config{
			Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax, ParseFile: parse,
			Env: append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0"),
		}
		packages.Visit(Must(packages.Load(config, module+"/cmd/doorsill"))(t), nil, func(p *packages.Package) {
			if strings.HasPrefix(p.PkgPath, module) && p.Errors != nil {
				t.Errorf("%s: %v", target, p.Errors)
			}
		})
	}
}
