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
	target := node.Scalar()
	if literal, templated := cutTemplate(node); templated {
		target = literal + "x" // stands for any value
	}
	if _, err := readTarget(target); err != nil {
		node.Errorf("%v", err)
	}
}

func checkMapping(node *yamlfile.Node) {
	if _, templated := cutTemplate(node); templated {
		return
	}
	scratch := &call{header: nethttp.Header{}}
	for _, entry := range node.Fields() {
		value := entry.Value()
		if literal, templated := cutTemplate(entry); templated {
			value = literal + "x"
		}
		if err := mappings[node.Key](scratch, entry.Key, value); err != nil {
			entry.Errorf("%v", err)
		}
	}
}

// cutTemplate returns the text before a value's first expression, and reports whether it has one.
func cutTemplate(node *yamlfile.Node) (literal string, templated bool) {
	text, _ := node.Scalar().(string)
	literal, _, templated = strings.Cut(text, "${{")
	return literal, templated
}
