package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func reasons(t *testing.T, p *page) {
	var groups [][][]string
	for _, declaration := range Must(parser.ParseFile(token.NewFileSet(), filepath.Join(root, "api", "decision.go"), nil, parser.ParseComments))(t).Decls {
		if block, is := declaration.(*ast.GenDecl); is && block.Tok == token.CONST && types.ExprString(block.Specs[0].(*ast.ValueSpec).Type) == "Code" {
			groups = append(groups, meanings(t, block))
		}
	}
	if len(groups) != 2 {
		t.Fatalf("api/decision.go has %d groups of codes, and this page knows of two", len(groups))
	}
	for n, row := range groups[0] {
		decision := kernel.RefusalDecision([]api.Reason{{Code: api.Code(strings.Trim(row[0], "`"))}}).Decision
		groups[0][n] = append(row, code(string(decision)))
	}
	p.text("# Reason codes")
	p.text("A reason has a `code` for programs and a `message` for people. The set of codes may grow.\n" +
		"[Routing](../routing.md#asking-for-a-route) and [a model's faulty reply](../providers.md#replies-that-yield-no-calls) have codes of their own.")
	p.text("## Of a decision")
	p.text("The [strongest](../lifecycle.md#decide) of its reasons decides. An intent that [the gate](../lifecycle.md#the-gate) holds back has these too.")
	p.table(groups[0], "Code", "Meaning", "Decision")
	p.text("## Of an intent or a read")
	p.table(groups[1], "Code", "Meaning")
}

func meanings(t *testing.T, block *ast.GenDecl) (rows [][]string) {
	for _, spec := range block.Specs {
		constant := spec.(*ast.ValueSpec)
		if constant.Comment == nil {
			t.Errorf("api.%s needs a comment, on its line, that says what it means", constant.Names[0])
		}
		rows = append(rows, []string{code(strings.Trim(types.ExprString(constant.Values[0]), `"`)), prose(strings.TrimSpace(constant.Comment.Text()))})
	}
	return rows
}
