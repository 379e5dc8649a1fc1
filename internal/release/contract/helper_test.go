package contract_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
)

const (
	reversible = "effect: reversible\ninput: {properties: {id: {type: string}}}\n"
	execute    = "execute: {connector: api, post: /things}\n"
	blind      = reversible + execute + "readback: none\n"
)

func compile(t *testing.T, text string) *contract.Contract {
	t.Helper()
	var faults yamlfile.Diagnostics
	n := yamlfile.Parse("f", []byte(text), &faults)
	if faults != nil {
		t.Fatal(faults)
	}
	n.Key = "act"
	c := contract.Compile(n, contract.Kinds{"api": http.Kind})
	if faults != nil {
		t.Fatal(faults)
	}
	return c
}

func object(t *testing.T, text string) canon.Object {
	t.Helper()
	value, err := canon.Parse([]byte(text))
	if err != nil {
		t.Fatal(text, err)
	}
	return value.(canon.Object)
}

func vars(c *contract.Contract, id string) expr.Vars {
	return c.Vars(contract.Subject{Args: canon.Object{"id": id}, Key: "K"})
}

// answer reads "200 body", where "200 body -> /next" also has a link. Empty text is no answer.
func answer(text string) connector.Outcome {
	if text == "" {
		return connector.Outcome{Detail: "timed out"}
	}
	text, next, linked := strings.Cut(text, " -> ")
	status, text, _ := strings.Cut(text, " ")
	body, err := canon.Parse([]byte(text))
	if err != nil {
		body = text
	}
	links := canon.Object{}
	if linked {
		links["next"] = next
	}
	return connector.Outcome{Delivery: connector.Answered, Detail: "HTTP " + status, Result: canon.Object{
		"ok": status[0] == '2', "status": canon.Number(status), "body": body, "links": links,
	}}
}

// target answers by path, followed by the query if there is one.
type target map[string]string

func (answers target) call(_ string, request canon.Object) connector.Outcome {
	path := canon.Text(request["get"])
	if query, _ := request["query"].(canon.Object); len(query) > 0 {
		path += canon.Text(query)
	}
	return answer(answers[path])
}

// same compares a value, as JSON, or else the error that came with it.
func same(t *testing.T, name string, value any, err error, want string) {
	t.Helper()
	got := canon.Text(value)
	if err != nil {
		got = "error: " + err.Error()
	}
	if got != want {
		t.Errorf("%s gives\n%s, want\n%s", name, got, want)
	}
}

func words(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
