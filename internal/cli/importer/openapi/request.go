package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// argument is one argument of an action: a parameter, a field of the body, or the whole body.
type argument struct {
	// name is the argument's name in the contract, wire is its name in the API, and in is its location, such as query
	// or body.
	name, wire, in string
	schema         canon.Object
	required       bool
	// sent maps each name that it is sent under to the expression for that value. It is nil if it cannot be sent.
	sent map[string]string
}

// value returns the expression for the argument, which is an optional unless the argument is required.
func (a *argument) value() string { return "args." + when(!a.required, "?") + a.name }

// request maps the arguments of an action to the HTTP request of an operation.
type request struct {
	*importer
	op   *operation
	args []*argument
	// keys lists the API's idempotency key parameters. They are filled with the intent's key, and are not arguments.
	keys []*argument
	// ownHeaders has the headers that the contract sets itself.
	ownHeaders map[string]string
	// body is "json", "form", or "" if there is no body. If whole is true, one argument is the whole body.
	body  string
	whole bool
	// mergePatch is true if null removes a field, as in RFC 7396.
	mergePatch bool
	leftOut    []string // the optional parameters that cannot be sent
	cut        bool     // some schema was too deep to copy in full
}

func (m *importer) request(op *operation, own map[string]string) (*request, error) {
	r := &request{importer: m, op: op, ownHeaders: own}
	bare := placeholder.ReplaceAllString(op.path, "x")
	if strings.ContainsAny(bare, "{}?") {
		return nil, errors.New("its path has a query, or a brace that holds no parameter")
	}
	if err := http.Kind.CheckRequest(canon.Object{"get": bare}); err != nil {
		return nil, fmt.Errorf("its path cannot be called: %s", strings.TrimPrefix(err.Error(), "get: "))
	}
	for _, p := range r.parameters() {
		if err := r.addParameter(p); err != nil {
			return nil, err
		}
	}
	return r, r.addBody()
}

// parameters returns the parameters that an agent must or may give. Path parameters come first, in the path's order.
func (r *request) parameters() (all []*openapi3.Parameter) {
	for _, place := range placeholder.FindAllString(r.op.path, -1) {
		name := strings.Trim(place, "{}")
		p := *cmp.Or(r.op.parameter("path", name), openapi3.NewPathParameter(name))
		p.Required = true
		if !slices.ContainsFunc(all, func(other *openapi3.Parameter) bool { return other.Name == name }) {
			all = append(all, &p)
		}
	}
	for _, p := range r.op.Parameters {
		if p.Value.In != "path" && !r.isSupplied(p.Value) && (p.Value.In != "header" || r.ownHeaders[p.Value.Name] == "") {
			all = append(all, p.Value)
		}
	}
	return all
}

func (r *request) addParameter(p *openapi3.Parameter) error {
	written := r.indexed(p.Schema)
	if p.In == "path" && p.Schema == nil {
		written = canon.Object{"type": "string"}
	}
	schema, cut, err := r.copySchema(written, "readOnly", maxLevels)
	if err != nil {
		return err
	}
	a := r.argument(p.In, p.Name, schema, p.Required)
	if style, err := p.SerializationMethod(); err == nil && written != nil && p.In != "cookie" {
		a.sent = serialize(a, style)
	}
	r.cut = r.cut || cut
	return r.add(a, p.In+" parameter")
}

// isKey reports whether an argument is an idempotency key that the intent's key can fill.
// An operation such as cancelByIdempotencyKey takes the key of another request.
func (r *request) isKey(a *argument) bool {
	if r.op.method == "get" || a.in == "path" || a.in == "cookie" {
		return false
	}
	if a.in != "header" && strings.Contains(strings.ToLower(r.op.id()+r.op.path), "idempoten") {
		return false
	}
	return schema.IsIdempotencyKey(a.wire, textOf(a.schema["description"]), a.required && a.in != "header") &&
		schema.AcceptsUUID(a.schema)
}

// add adds an argument to the request. If it cannot be sent, an optional one is left out, and a required one is an
// error.
func (r *request) add(a *argument, what string) error {
	switch {
	case r.isKey(a):
		a.sent = map[string]string{a.wire: "intent.key"}
		r.keys = append(r.keys, a)
	case a.sent != nil && !strings.Contains(canon.Text(canon.Keys(a.sent)), "${{"): // A template's key cannot contain ${{.
		r.args = append(r.args, a)
	case a.required:
		return fmt.Errorf("the http connector cannot send its %s %.60q in the way that is described", what, a.wire)
	default:
		r.leftOut = append(r.leftOut, a.wire)
	}
	return nil
}

var (
	nonWord    = regexp.MustCompile(`\W+`)
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func isIdentifier(name string) bool {
	return identifier.MatchString(name) && !slices.Contains([]string{"in", "true", "false", "null"}, name)
}

// argument creates an argument whose name is a valid identifier and is not yet in use.
func (r *request) argument(in, wire string, schema canon.Object, required bool) *argument {
	stem := wire
	if !isIdentifier(stem) {
		stem = cmp.Or(strings.Trim(nonWord.ReplaceAllString(wire, "_"), "_"), "field")
	}
	taken := func(name string) bool {
		return !isIdentifier(name) || slices.ContainsFunc(r.args, func(a *argument) bool { return a.name == name })
	}
	if taken(stem) {
		stem = in + "_" + stem
	}
	name := stem
	for n := 2; taken(name); n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	if name != wire { // The API's own documentation uses the wire name.
		schema["description"] = joined(" ", withPeriod(textOf(schema["description"])), "Sent as "+brief(wire)+" in the "+in+".")
	}
	return &argument{name: name, wire: wire, in: in, schema: schema, required: required}
}

// member returns the expression for a field of an object.
func member(object, field string, optional bool) string {
	if isIdentifier(field) {
		return object + "." + when(optional, "?") + field
	}
	return fmt.Sprintf("%s[%s%+q]", object, when(optional, "?"), field)
}

func isNested(schema canon.Object) bool {
	return slices.ContainsFunc(alternatives(schema), func(form canon.Object) bool {
		return slices.Contains(canon.List(form["type"]), "object") || slices.Contains(canon.List(form["type"]), "array")
	})
}

var separators = map[string]string{"form": ",", "simple": ",", "spaceDelimited": " ", "pipeDelimited": "|"}

// serialize returns the value of a.sent for a parameter, or nil if it cannot be sent. If the schema has several nested
// alternatives, it narrows a.schema to the first.
func serialize(a *argument, style *openapi3.SerializationMethod) map[string]string {
	separator, deep := separators[style.Style], style.Style == "deepObject"
	if separator == "" && !deep {
		return nil
	}
	if !isNested(a.schema) {
		return map[string]string{a.wire: a.value()}
	}
	all := alternatives(a.schema)
	at := slices.IndexFunc(all, func(form canon.Object) bool { return kindOf(form) == "object" || kindOf(form) == "array" })
	if at < 0 {
		return nil
	}
	a.schema = merge(maps.Clone(all[at]), pick(a.schema, "description"))
	a.schema["type"] = kindOf(a.schema)
	switch repeats := a.in == "query" && (style.Explode || deep); {
	case a.schema["type"] == "object" && repeats:
		return serializeFields(a, deep)
	case a.schema["type"] == "object" || isNested(objectOf(a.schema["items"])):
		return nil
	case repeats:
		return map[string]string{a.wire + when(deep, "[]"): a.value()}
	}
	return map[string]string{a.wire: join(a, separator)}
}

func serializeFields(a *argument, deep bool) map[string]string {
	sent := map[string]string{}
	for name, field := range fieldsOf(a.schema) {
		if isNested(objectOf(field)) {
			return nil
		}
		object := a.value()
		if !isIdentifier(name) { // CEL allows a key in brackets only on an untyped value.
			object = member("dyn(args)", a.name, true)
		}
		sent[either(deep, a.wire+"["+name+"]", name)] = member(object, name, true)
	}
	delete(a.schema, "additionalProperties")
	if len(sent) == 0 {
		return nil
	}
	return sent
}

// join returns the expression that joins the items of a list into one string.
func join(a *argument, separator string) string {
	joining := when(objectOf(a.schema["items"])["type"] != "string", ".map(item, string(item))") + `.join("` + separator + `")`
	if a.required {
		return a.value() + joining
	}
	return a.value() + ".optMap(list, list" + joining + ")"
}

func (r *request) addBody() error {
	if r.op.RequestBody == nil || len(r.op.RequestBody.Value.Content) == 0 {
		return nil
	}
	body := r.op.RequestBody.Value
	media := preferredMedia(body.Content)
	switch {
	case r.op.method == "get" && !body.Required:
		return nil
	case r.op.method == "get":
		return errors.New("it needs a body, which the http connector does not send with GET")
	case media == "":
		return fmt.Errorf("its body is %.100s, and the http connector sends only JSON and URL-encoded forms",
			strings.Join(canon.Keys(body.Content), " or "))
	}
	schema, cut, err := r.copySchema(r.indexed(body.Content[media].Schema), "readOnly", maxLevels)
	if err != nil {
		return err
	}
	if schema["format"] == "binary" || schema["type"] == "file" {
		return errors.New("its body is a file, and the http connector sends only JSON and URL-encoded forms")
	}
	r.cut, r.body = r.cut || cut, "json"
	if bare := bareMedia(media); bare == formMedia {
		r.body = "form"
	} else if bare != jsonMedia && !strings.Contains(bare, "*") {
		r.ownHeaders["Content-Type"] = expr.Escape(media)
	}
	r.mergePatch = strings.HasSuffix(bareMedia(media), "merge-patch+json")
	if r.mergePatch {
		allowRemoval(schema)
	}
	return r.addFields(schema, body.Content[media].Encoding, body.Required)
}

// addFields makes an argument of each field of a body. A body without one fixed set of fields becomes a single
// argument.
func (r *request) addFields(schema canon.Object, encodings openapi3.Encodings, required bool) error {
	fields := fieldsOf(schema)
	varies := slices.ContainsFunc(alternatives(schema)[1:], func(form canon.Object) bool { return form["properties"] != nil })
	open := schema["additionalProperties"] != false && (fields == nil || schema["additionalProperties"] != nil)
	r.whole = varies || open || len(fields)+len(canon.List(schema["required"])) > maxParameters
	if r.whole {
		required = required || open && fields != nil // A body that declares fields is always sent.
		a := r.argument("body", "body", schema, required)
		if r.body == "json" || kindOf(schema) == "object" {
			a.sent = map[string]string{"": a.value()}
		}
		return r.add(a, "form")
	}
	names := canon.Keys(fields)
	for _, name := range canon.List(schema["required"]) {
		if fields[textOf(name)] == nil {
			names = append(names, textOf(name))
		}
	}
	for _, needed := range []bool{true, false} {
		for _, name := range names {
			if isRequired(schema, name) != needed {
				continue
			}
			a := r.argument("body", name, merge(canon.Object{}, objectOf(fields[name])), needed)
			if r.body == "json" || !isNested(a.schema) || encodings[name].SerializationMethod().Style == "deepObject" {
				a.sent = map[string]string{name: a.value()}
			}
			if err := r.add(a, "form field"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *request) in(place string) []*argument {
	return slices.DeleteFunc(slices.Clone(r.args), func(a *argument) bool { return a.in != place })
}

// bodyFields returns the fields of the body, even if the whole body is a single argument. In that case the argument
// itself comes last, because it may have further fields.
func (r *request) bodyFields() []*argument {
	args := r.in("body")
	if !r.whole || len(args) == 0 || !args[0].required || kindOf(args[0].schema) != "object" || isNullable(args[0].schema) {
		return args
	}
	var all []*argument
	whole, fields := args[0], objectOf(args[0].schema["properties"])
	for _, name := range canon.Keys(fields) {
		if isIdentifier(name) && !schema.IsIdempotencyKey(name, textOf(objectOf(fields[name])["description"]), false) {
			all = append(all, &argument{
				name: whole.name + "." + name, wire: name, in: "body",
				schema: objectOf(fields[name]), required: isRequired(whole.schema, name),
			})
		}
	}
	return append(all, whole)
}

// isWhole reports whether an argument is the whole body.
func (r *request) isWhole(a *argument) bool { return r.whole && slices.Contains(r.args, a) }

// path returns the operation's path as a template.
func (r *request) path() string { return r.template(r.op.path) }

// template replaces the parameters in the operation's path, or in a prefix of it, with their arguments.
func (r *request) template(path string) string {
	sent := map[string]string{}
	for _, a := range r.in("path") {
		sent["{"+a.wire+"}"] = embed(a.sent[a.wire])
	}
	return placeholder.ReplaceAllStringFunc(path, func(place string) string { return sent[place] })
}

// canCall reports whether the arguments supply every required parameter of another operation on the same path.
func (r *request) canCall(other *operation) bool {
	for _, p := range other.Parameters {
		given := func(a *argument) bool { return a.required && other.parameter(a.in, a.wire) == p.Value }
		if p.Value.Required && p.Value.In != "path" && !r.isSupplied(p.Value) && !slices.ContainsFunc(r.args, given) {
			return false
		}
	}
	return true
}

// call returns the YAML for calling an operation, with the arguments that it has parameters for.
func (r *request) call(op *operation, path string) *block {
	call := newBlock().set("connector", r.Name).set(op.method, path)
	parts := map[string]*block{"query": newBlock(), "header": newBlock(), "body": newBlock()}
	for _, a := range slices.Concat(r.args, r.keys) {
		applies := op == r.op || op.parameter(a.in, a.wire) != nil && !slices.Contains(r.keys, a)
		if part := parts[a.in]; part != nil && applies {
			for _, key := range canon.Keys(a.sent) {
				part.set(key, embed(a.sent[key]))
			}
		}
	}
	if media := preferredMedia(op.success().Content); strings.HasSuffix(bareMedia(media), "json") {
		parts["header"].set("Accept", expr.Escape(media))
	}
	if op == r.op {
		for _, name := range canon.Keys(r.ownHeaders) {
			parts["header"].set(name, r.ownHeaders[name])
		}
	}
	call.setNonEmpty("query", parts["query"]).setNonEmpty("headers", parts["header"])
	switch fields := r.in("body"); {
	case op != r.op:
	case r.whole && len(fields) > 0:
		call.set(r.body, embed(fields[0].value()))
	case len(parts["body"].Content) > 0 || r.body == "json" && !r.whole:
		call.set(r.body, parts["body"])
	}
	return call
}
