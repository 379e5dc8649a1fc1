package http

import (
	nethttp "net/http"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// checkCall applies the rules for a rendered request to a call as it is written, as far as that is possible before its
// templates have values.
func checkCall(node *yamlfile.Node, read bool) {
	given := canon.Object{}
	for _, field := range node.Fields() {
		given[field.Key] = nil
	}
	if _, err := methodOf(given); err != nil {
		node.Errorf("%v", err)
	}
	if field, err := checkBody(given); err != nil {
		node.Get(field).Errorf("%v", err)
	}
	for _, method := range methods {
		if has(given, method) {
			checkMethod(node.Get(method), read)
		}
	}
	for _, field := range mappingFields {
		checkMapping(node.Get(field))
	}
}

func checkMethod(node *yamlfile.Node, read bool) {
	if read && node.Key != "get" && node.Key != "post" {
		node.Errorf("changes things, and this call is a read; use get, or post for a search")
	}
	if _, err := readTarget(sample(node)); err != nil {
		node.Errorf("%v", err)
	}
}

func checkMapping(node *yamlfile.Node) {
	if node.HasTemplate() {
		return
	}
	scratch := &call{header: nethttp.Header{}}
	for _, entry := range node.Fields() {
		if err := mappings[node.Key](scratch, entry.Key, sample(entry)); err != nil {
			entry.Errorf("%v", err)
		}
	}
}

// sample returns a node's value. In a template, "x" stands for everything from the first expression on.
func sample(node *yamlfile.Node) any {
	if !node.HasTemplate() {
		return node.Value()
	}
	literal, _, _ := strings.Cut(node.Text(), "${{")
	return literal + "x"
}
