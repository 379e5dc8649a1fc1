package contract

import (
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// call is a connector and the templates of its fields.
type call struct {
	connector  string
	kind       *connector.Kind
	fields     map[string]*expr.Template
	resultType *expr.Type
	ok         *expr.Expr
	// failed is set for a change that has no ok of its own. It tests the body of an answer.
	failed func(body any, request canon.Object) bool
	// partial says that output which was cut off is usable all the same.
	partial bool
}

var resultTypes = map[string]*expr.Type{
	"bool": expr.Bool, "int": expr.Int, "string": expr.String, "list": expr.List(expr.Any), "strings": expr.Map(expr.String),
}

// callFields reports each field of a call that is not its connector's, nor in
// more. Without a connector, any kind's field may be meant.
func (c compiler) callFields(n *yamlfile.Node, more ...string) {
	var fields []string
	name, _ := n.Get("connector").Scalar().(string)
	for _, other := range canon.Keys(c.kinds) {
		if kind := c.kinds[other]; kind != nil && (other == name || c.kinds[name] == nil) {
			fields = append(fields, kind.Fields...)
		}
	}
	if fields != nil {
		n.AllowKeys(slices.Concat([]string{"connector", "ok"}, canon.Distinct(fields), more)...)
	}
	n.Fields()
}

// compileCall reads a call whose fields have been checked.
func (c compiler) compileCall(n *yamlfile.Node, scope *expr.Scope, read bool) call {
	name := n.Require("connector", "name the connector that carries this call").Choice(canon.Keys(c.kinds)...)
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
			out.fields[field], template.KeepsPlaces = template, slices.Contains(out.kind.Nullable, field)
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

// Connector names the connector that carries the call.
func (c call) Connector() string { return c.connector }

// Request renders the call.
func (c call) Request(vars expr.Vars) (canon.Object, error) {
	request := canon.Object{}
	for _, name := range canon.Keys(c.fields) {
		value, err := c.fields[name].Render(vars)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if value != nil || c.fields[name].KeepsPlaces {
			request[name] = value
		}
	}
	if c.kind.CheckRequest == nil {
		return request, nil
	}
	return request, c.kind.CheckRequest(request)
}

// usable reports whether the answer in vars can be used.
func (c call) usable(vars expr.Vars, result canon.Object) (bool, error) {
	if c.failed != nil {
		request, _ := c.Request(vars) // without one, nothing in the answer counts as an echo
		if c.failed(result["body"], request) {
			return false, nil
		}
	}
	if c.ok == nil {
		return result["ok"] == true, nil
	}
	return c.ok.Test(vars)
}

// uses reports whether the request rests on this variable, or this field of one.
func (c call) uses(variable string) bool {
	return slices.ContainsFunc(canon.Keys(c.fields), func(field string) bool { return c.fields[field].Uses(variable) })
}
