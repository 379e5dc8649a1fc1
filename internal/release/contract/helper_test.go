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

// answer builds an outcome from text of the form "200 body", or "200 body -> /next" with a link to the next page.
// Empty text is a timeout.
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

// target is a fake API. It maps a path, followed by the query if there is one, to the text of an answer.
type target map[string]string

func (answers target) call(_ string, request canon.Object) connector.Outcome {
	path := canon.Text(request["get"])
	if query, _ := request["query"].(canon.Object); len(query) > 0 {
		path += canon.Text(query)
	}
	return answer(answers[path])
}

// same fails the test unless want equals the value as JSON or, if there is an error, "error: " and its message.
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
