package manual

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func routes(t *testing.T, p *page) {
	p.text("# Routes")
	p.text("From each door's `/openapi.json`, which also has the type and the limits of every field. A `?` marks what may be left out\n" +
		"of a body. [The HTTP API](../api.md) has the conventions, the statuses, and the paths that speak other protocols.")
	urls := Start(t, server.Config{}).URLs
	for _, url := range []string{urls.Agent, urls.Operator, urls.Worker} {
		reply, err := http.Get(url + "/openapi.json")
		Check(t, err)
		document := Must(openapi3.NewLoader().LoadFromData(Must(io.ReadAll(reply.Body))(t)))(t)
		Check(t, reply.Body.Close())
		var rows [][]string
		for _, path := range slices.Sorted(maps.Keys(document.Paths.Map())) {
			operations := document.Paths.Value(path).Operations()
			for _, method := range slices.Sorted(maps.Keys(operations)) {
				op := operations[method]
				var query []string
				for _, parameter := range op.Parameters {
					if parameter.Value.In != openapi3.ParameterInPath {
						query = append(query, parameter.Value.Name)
					}
				}
				body := ""
				if op.RequestBody != nil {
					body = members(op.RequestBody.Value.Content)
				}
				rows = append(rows, []string{code(method + " " + path), prose(op.Summary), code(query...), body, named(op.Responses.Status(http.StatusOK).Value.Content)})
			}
		}
		p.text("## The%s", strings.TrimPrefix(document.Info.Title, "Doorsill"))
		p.text("%s", document.Info.Description)
		p.table(rows, "Route", "What it does", "Query or header", "Body", "Reply")
	}
}

// members lists the fields of a JSON body, with the required ones first.
func members(content openapi3.Content) string {
	json := content.Get("application/json")
	if json == nil || json.Schema == nil || json.Schema.Value.Properties == nil {
		return named(content)
	}
	names := slices.Clone(json.Schema.Value.Required)
	for _, name := range slices.Sorted(maps.Keys(json.Schema.Value.Properties)) {
		if !slices.Contains(names, name) && !json.Schema.Value.Properties[name].Value.ReadOnly {
			names = append(names, name+"?")
		}
	}
	return code(names...)
}

// named returns the name of a body's schema, or else its media types.
func named(content openapi3.Content) string {
	if json := content.Get("application/json"); json != nil && json.Schema != nil && json.Schema.Ref != "" {
		return strings.TrimPrefix(json.Schema.Ref, "#/components/schemas/")
	}
	return code(slices.Sorted(maps.Keys(content))...)
}
