package contract

import (
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// call is a compiled call: the connector to use, and the templates of the request's fields.
type call struct {
	connector  string
	kind       *connector.Kind
	fields     map[string]*expr.Template
	resultType *expr.Type
	ok         *expr.Expr
	// failed reports whether the body of an answer describes an error. It is set only for a change that has no ok
	// condition of its own.
	failed func(body any, request canon.Object) bool
	// partial is true if truncated output may still be used.
	partial bool
}

var resultTypes = map[string]*expr.Type{
	"bool": expr.Bool, "int": expr.Int, "string": expr.String, "list": expr.List(expr.Any), "strings": expr.Map(expr.String),
}

// checkCallFields reports each field of a call that neither belongs to its connector's kind nor is listed in more. If
// the connector is unknown, the fields of every kind are allowed.
func (c compiler) checkCallFields(n *yamlfile.Node, more ...string) {
	var fields []string
	name, _ := n.Get("connector").Scalar().(string)
	for _, other := range canon.Keys(c.kinds) {
		if kind := c.kinds[other]; kind != nil && (other == name || c.kinds[name] == nil) {
			fields = append(fields, kind.Fields...)
		}
	}
	for _, wrong := range []string{"method", "path", "url"} {
		if kind := c.kinds[name]; kind != nil && kind.Name == "http" && n.Get(wrong).Exists() {
			n.Get(wrong).Errorf("is not a field here; write the method and the path together, as in get: /path or patch: /path")
			fields = append(fields, wrong) // It is not reported again as a misspelling.
		}
	}
	if fields != nil {
		n.AllowKeys(slices.Concat([]string{"connector", "ok"}, canon.Distinct(fields), more)...)
	}
	n.Fields()
}

// compileCall compiles a call. The caller must run checkCallFields on it first.
func (c compiler) compileCall(n *yamlfile.Node, scope *expr.Scope, read bool) call {
	name := n.Require("connector", "name the connector that makes this call").Choice(canon.Keys(c.kinds)...)
	out := call{connector: name, kind: c.kinds[name], fields: map[string]*expr.Template{}, resultType: expr.Any}
	if out.kind == nil {
		return out
	}
	c.Connectors = append(c.Connectors, name)
	if out.kind.CheckCall != nil {
		out.kind.CheckCall(n, read)
	}
	c.compilePin(n, out)
	result := expr.Fields{"ok": expr.Bool, "body": expr.Any}
	for field, kind := range out.kind.Result {
		result[field] = resultTypes[kind]
	}
	out.resultType = expr.Object(result)
	answered := scope.With(expr.Fields{"result": out.resultType})
	for _, field := range out.kind.Fields {
		var embed expr.Embed
		if out.kind.Escapes != nil && out.kind.Escapes(field) {
			embed = func(before string, value any) (string, error) { return out.kind.Embed(field, before, value) }
		}
		var template *expr.Template
		if slices.Contains(out.kind.Conditions, field) {
			template = answered.Deferred(n.Get(field), "result")
		} else {
			template = scope.Template(n.Get(field), embed)
		}
		if template != nil {
			template.AbsentAsNull = slices.Contains(out.kind.Nullable, field)
			out.fields[field] = template
		}
	}
	out.ok = answered.Expr(n.Get("ok"), expr.Bool)
	if n.Get("ok").Canonical() == "result.ok" {
		n.Get("ok").OmitFromCanonical()
	}
	if !read && n.Get("ok").Canonical() == nil {
		out.failed = c.reportsError
	}
	return out
}

// Connector returns the name of the connector that makes the call.
func (c call) Connector() string { return c.connector }

// Request renders the request from its templates, and has the connector's kind validate it.
func (c call) Request(vars expr.Vars) (canon.Object, error) {
	request := canon.Object{}
	for _, name := range canon.Keys(c.fields) {
		value, err := c.fields[name].Render(vars)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if value != nil || c.fields[name].AbsentAsNull {
			request[name] = value
		}
	}
	if c.kind.CheckRequest == nil {
		return request, nil
	}
	return request, c.kind.CheckRequest(request)
}

// isOK reports whether result counts as a success. vars must already have it as the variable result.
func (c call) isOK(vars expr.Vars, result canon.Object) (bool, error) {
	if c.failed != nil {
		request, _ := c.Request(vars) // If it cannot be rendered, no field of the answer counts as an echo.
		if c.failed(result["body"], request) {
			return false, nil
		}
	}
	if c.ok == nil {
		return result["ok"] == true, nil
	}
	return c.ok.Test(vars)
}

// uses reports whether the request refers to a variable, such as "state", or to one of its fields, such as
// "state.invoice".
func (c call) uses(variable string) bool {
	return slices.ContainsFunc(canon.Keys(c.fields), func(field string) bool { return c.fields[field].Uses(variable) })
}
