package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// readbackPlan is the state read, precondition and readback that a description suggests for a change.
type readbackPlan struct {
	// Any of these may be nil. A nil readback is drafted as readback: none.
	state, require, readback *block
	// notes are the questions about the readback that a reviewer must answer.
	notes []string
}

// getFor returns the GET operation for a normalized path, or nil if there is no valid one.
func (d *description) getFor(shape string) *operation {
	if get := d.gets[shape]; get != nil && d.load(get) == nil {
		return get
	}
	return nil
}

// responseSchema returns the schema of an operation's successful response, with the fields of all its alternatives
// merged. It may be empty.
func (d *description) responseSchema(op *operation) canon.Object {
	content, all := op.success().Content, canon.Object{}
	if media := preferredMedia(content); media != "" {
		if schema, _, err := d.copySchema(d.indexed(content[media].Schema), "writeOnly", 2); err == nil {
			for _, form := range slices.Backward(alternatives(schema)) {
				merge(all, pick(form, "type", "properties", "required"))
			}
		}
	}
	return all
}

// resultFields lists the fields in which an API that always answers 200 may report success or failure.
var resultFields = []string{"ok", "success", "successful", "status", "stat", "result", "code"}

// successCondition returns the expression that is true if an answer is the operation's described success.
func (d *description) successCondition(op *operation) string {
	content, tests := op.success().Content, []string{"result.ok"}
	successes := slices.DeleteFunc(op.Responses.Keys(), func(status string) bool { return !strings.HasPrefix(status, "2") })
	if media := preferredMedia(content); media != "" && len(successes) == 1 {
		schema, _, _ := d.copySchema(d.indexed(content[media].Schema), "writeOnly", 1) // An invalid schema has no fields.
		for _, name := range resultFields {
			field := objectOf(fieldsOf(schema)[name])
			values := canon.Set(slices.Concat(canon.List(field["enum"]), canon.List(field["const"])))
			if len(values) == 1 && isRequired(schema, name) && !isNested(field) {
				tests = append(tests, member("result.body", name, false)+" == "+string(canon.Bytes(values[0])))
			}
		}
	}
	return strings.Join(tests, " && ")
}

// isItemPath reports whether a path ends in a parameter, and so names a single resource.
func isItemPath(path string) bool { return strings.HasSuffix(normalizePath(path), "/{}") }

// isExistenceCheck reports whether a GET only says whether a resource exists.
func isExistenceCheck(get *operation) bool {
	return len(get.success().Content) == 0 && get.hasResponse(404)
}

// mayCreate reports whether a change may be made to a resource that does not exist yet.
func mayCreate(op, get *operation) bool {
	return (op.method == "put" || op.method == "post") && (op.hasResponse(201) || isExistenceCheck(get))
}

// planReadback chooses how to read back a change, from its method and the GET operations near its path.
func (r *request) planReadback() readbackPlan {
	shape, path := normalizePath(r.op.path), strings.TrimSuffix(r.path(), "/")
	get, item := r.getFor(shape), r.getFor(shape+"/{}")
	switch {
	case r.op.method == "post" && item != nil && r.canCall(item) && (!isItemPath(shape) || get == nil):
		return r.planCreate(item, path)
	case get == nil || !r.canCall(get) || r.op.method == "post" && !isItemPath(shape):
		return noReadback("no GET is known to show this change")
	}
	shown := r.responseSchema(get)
	read := func() *block { return r.callGet(get, path) }
	switch {
	case kindOf(shown) == "array":
		return noReadback("the GET of this path returns a list; write a readback that checks it")
	case r.op.method == "delete":
		return r.planDelete(get, shown, read)
	case r.op.method == "put" && len(r.in("body")) == 0 && isExistenceCheck(get):
		return readbackPlan{
			state:    r.keepFacts(read(), get, shown),
			readback: read().set("absent", "result.status == 404").set("applied", "result.ok"),
			notes:    []string{"does the GET answer 404 until this is done, and 2xx from then on?"},
		}
	}
	plan := r.planUpdate(get, shown, read())
	plan.state = r.keepFacts(read(), get, shown)
	return plan
}

// callGet returns the call of a GET operation. It adds a slash to path if the operation's own path ends in one.
func (r *request) callGet(get *operation, path string) *block {
	return r.call(get, path+when(strings.HasSuffix(get.path, "/"), "/"))
}

// noReadback returns a plan without a readback, and with the reason as its note.
func noReadback(note string) readbackPlan { return readbackPlan{notes: []string{note}} }

// unchanged returns the condition that the resource has not been written to, or "" if there is no ETag to show that. A
// write that changes nothing also leaves the ETag as it was, so the condition applies only if the send got no answer.
func (r *request) unchanged(get *operation) string {
	return when(get.hasETag() && !mayCreate(r.op, get),
		"result.ok && !answer.hasValue() && result.headers.etag == state.before.etag")
}

// planDelete reads back a deletion as a 404 or 410.
func (r *request) planDelete(get *operation, shown canon.Object, read func() *block) readbackPlan {
	plan := readbackPlan{state: r.keepFacts(read(), get, shown)}
	if !isItemPath(get.path) && !get.hasResponse(404) && !get.hasResponse(410) {
		plan.notes = []string{"the GET of this path is not known to answer 404 afterwards"}
		return plan
	}
	absent := cmp.Or(r.unchanged(get), "result.ok")
	if !get.hasETag() && !hasVersion(shown) {
		plan.notes = []string{"the GET shows no version, so only a change to the facts that are kept voids an approval"}
	}
	parent := r.parent()
	if parent == nil {
		plan.readback = read().set("absent", absent).set("applied", "result.status in [404, 410]")
		plan.notes = append(plan.notes, "does the GET answer 404 or 410 once it is deleted, and for no other reason?")
		return plan
	}
	// Named reads are made in the order of their names, so the parent is read after the item's 404.
	plan.readback = newBlock().set("reads", newBlock().set("item", read()).set("parent", parent)).
		set("absent", strings.ReplaceAll(absent, "result.", "reads.item.")).
		set("applied", "reads.item.status in [404, 410] && reads.parent.ok")
	plan.notes = append(plan.notes, "the parent is read since a 404 may also mean lost access; may the credential read it?")
	return plan
}

// parent returns the read of the nearest resource above the operation's path, or nil.
func (r *request) parent() *block {
	for above := path.Dir(strings.TrimSuffix(r.op.path, "/")); len(above) > 1; above = path.Dir(above) {
		if get := r.getFor(normalizePath(above)); get != nil && isItemPath(above) && r.canCall(get) {
			return r.callGet(get, r.template(above))
		}
	}
	return nil
}

// planCreate reads back the new item, by the id in the answer to the request.
func (r *request) planCreate(item *operation, path string) readbackPlan {
	places := placeholder.FindAllString(item.path, -1)
	name := strings.Trim(places[len(places)-1], "{}")
	var kind string
	if p := item.parameter("path", name); p != nil {
		schema, _, _ := r.copySchema(r.indexed(p.Schema), "readOnly", 1)
		kind = kindOf(schema)
	}
	key := idField(name, kind, r.responseSchema(r.op))
	if key == "" {
		return noReadback(fmt.Sprintf("%s may show this, but no field of the answer is known to be its %s", item, brief(name)))
	}
	path += "/" + embed(member("answer.value().body", key, false))
	shown, read := r.responseSchema(item), r.callGet(item, path)
	if kindOf(shown) == "array" {
		return noReadback(fmt.Sprintf("%s returns a list; write a readback that checks it", item))
	}
	same, unread := r.splitComparable(shown)
	applied := conjunction(append([]string{r.successCondition(item)}, each(same, r.equality)...))
	return readbackPlan{
		readback: read.set("absent", "result.status == 404").set("applied", applied),
		notes: []string{
			when(key != name, fmt.Sprintf("is the answer's %s what the path calls %s?", key, brief(name))),
			"if the answer is lost, this cannot find the new item, and a person must check",
			prefixed("not read back: ", wireNames(unread)),
		},
	}
}

var lastWord = regexp.MustCompile(`[A-Z]?[a-z]+$|[A-Z]+$`)

// idField returns the field of an answer that most likely holds the value of a path parameter, or "".
func idField(parameter, kind string, answer canon.Object) string {
	fields := fieldsOf(answer)
	last := strings.ToLower(lastWord.FindString(parameter))
	for _, name := range []string{parameter, last, when(last == "index", "number")} {
		if fields[name] != nil && !isNested(objectOf(fields[name])) {
			return name
		}
	}
	// The parameter may be named after the resource, as in /customers/{customer}. Accept a field only if it is the sole
	// candidate.
	keys := slices.DeleteFunc([]string{"id", "number", "name", "slug", "key", "username"}, func(name string) bool {
		return kind == "" || kindOf(objectOf(fields[name])) != kind || isNullable(objectOf(fields[name]))
	})
	if len(keys) != 1 {
		return ""
	}
	return keys[0]
}

// planUpdate reads back an update by comparing the fields that it wrote.
func (r *request) planUpdate(get *operation, shown canon.Object, read *block) readbackPlan {
	same, unread := r.splitComparable(shown)
	written := slices.DeleteFunc(slices.Clone(same), func(a *argument) bool { return isVersion(a.wire) })
	if same == nil || len(written) == 0 && unread != nil {
		return noReadback("no field that this writes can be compared with what the GET of this path shows")
	}
	plan := readbackPlan{readback: read, notes: []string{"does the API keep these fields as they are sent?"}}
	conditions := append([]string{r.successCondition(get)}, each(same, r.updated)...)
	given := func(a *argument) string { return "has(args." + a.name + ")" }
	isRequiredArg := func(a *argument) bool { return a.required }
	if unread != nil {
		plan.notes = append(plan.notes, "not read back, so assumed from a successful answer: "+wireNames(unread))
		if slices.ContainsFunc(unread, isRequiredArg) {
			conditions = append(conditions, "answer.hasValue()")
		} else {
			conditions = append(conditions, "(answer.hasValue() || !"+strings.Join(each(unread, given), " && !")+")")
		}
	}
	if unread != nil && !slices.ContainsFunc(written, isRequiredArg) {
		plan.require = newBlock().set("that", strings.Join(each(written, given), " || ")).
			set("else", "give at least one of "+strings.Join(each(written, func(a *argument) string { return a.name }), ", "))
	}
	absent := cmp.Or(r.unchanged(get), when(mayCreate(r.op, get), "result.status == 404 && !state.before.exists"))
	if absent != "" {
		read.set("absent", absent)
	}
	read.set("applied", conjunction(conditions))
	return plan
}

// splitComparable splits the fields of the body into those that the response shows with the same type, and the rest.
func (r *request) splitComparable(shown canon.Object) (same, unread []*argument) {
	for _, a := range r.bodyFields() {
		field := objectOf(fieldsOf(shown)[a.wire])
		if !r.isWhole(a) && !isSecret(a.schema) && isComparable(a.schema, field) {
			same = append(same, a)
		} else {
			unread = append(unread, a)
		}
	}
	return same, unread
}

func isSecret(schema canon.Object) bool { return schema["format"] == "password" }

// isComparable reports whether two schemas describe the same kind of scalar, or lists of it.
func isComparable(sent, shown canon.Object) bool {
	switch kind := kindOf(sent); {
	case kind == "array" && kindOf(shown) == kind && !isNullable(sent):
		return !isNested(objectOf(sent["items"])) && isComparable(objectOf(sent["items"]), objectOf(shown["items"]))
	case kind == "integer" || kind == "number":
		return kindOf(shown) == "integer" || kindOf(shown) == "number"
	default:
		return kind == kindOf(shown) && (kind == "boolean" || kind == "string")
	}
}

// equality returns the condition that the response has the value of an argument.
func (r *request) equality(a *argument) string {
	shown, sent := member("result.body", a.wire, false), "args."+a.name
	if r.mergePatch && isNullable(a.schema) {
		shown = member("result.body", a.wire, true) + ".orValue(null)"
	}
	test := shown + " == " + sent
	switch {
	case kindOf(a.schema) == "array":
		test = "sets.equivalent(" + shown + ", " + sent + ")"
	case a.schema["format"] == "date-time": // The same instant can be written in many ways.
		test = when(isNullable(a.schema), test+" || ") + "timestamp(" + shown + ") == timestamp(" + sent + ")"
		if a.required && isNullable(a.schema) {
			return "(" + test + ")"
		}
	}
	if a.required {
		return test
	}
	return "(!has(" + sent + ") || " + test + ")"
}

// updated is like equality, but a version field may also match the earlier state. The request may name the version that
// it replaces, and the update then increments it.
func (r *request) updated(a *argument) string {
	if !isVersion(a.wire) {
		return r.equality(a)
	}
	return "(" + r.equality(a) + " || state.before.?" + a.wire + " == optional.of(args." + a.name + "))"
}

func conjunction(conditions []string) string {
	return strings.Join(conditions, either(len(conditions) > 2, " &&\n", " && "))
}

func wireNames(args []*argument) string {
	return strings.Join(each(args, func(a *argument) string { return a.wire }), ", ")
}

// identifyingFields lists the fields that identify a resource or give its state.
var identifyingFields = []string{"id", "name", "title", "state", "status", "version", "revision", "sha"}

// keepFacts adds keep to a state read. It keeps the fields that identify the resource, and those that the change
// overwrites.
func (r *request) keepFacts(read *block, get *operation, shown canon.Object) *block {
	fields, mayBeMissing := fieldsOf(shown), mayCreate(r.op, get)
	kept := pick(fields, identifyingFields...)
	for _, a := range r.bodyFields() {
		maps.Copy(kept, pick(fields, when(!r.isWhole(a) && !isSecret(a.schema), a.wire)))
	}
	var related map[string]string
	if r.op.method == "delete" {
		maps.Copy(kept, fieldsForDeletion(fields))
		related = relatedVersions(fields)
	}
	maps.DeleteFunc(kept, func(name string, field any) bool {
		// A nested field is a related object, which changes independently, unless it is a list of scalars.
		isRelated := isNested(objectOf(field)) && !isComparable(objectOf(field), objectOf(field))
		return !isIdentifier(name) || name == "exists" || name == "etag" || isSecret(objectOf(field)) || isRelated
	})
	if mayBeMissing {
		read.set("ok", "result.ok || result.status == 404")
	} else if len(kept) > 0 && len(related) == 0 && !get.hasETag() {
		return read.set("keep", each(canon.Keys(kept), func(name string) any { return name }))
	}
	keep := newBlock()
	if mayBeMissing || len(kept) == 0 && !get.hasETag() {
		keep.set("exists", "result.ok")
	}
	fact := func(name, value string) {
		keep.set(name, either(mayBeMissing, "result.ok ? "+value+" : optional.none()", value))
	}
	if get.hasETag() {
		fact("etag", member("result.headers", "etag", mayBeMissing))
	}
	for _, name := range canon.Keys(kept) {
		fact(name, member("result.body", name, true))
	}
	for _, name := range canon.Keys(related) {
		if kept[name] == nil {
			fact(name, related[name])
		}
	}
	return read.set("keep", keep)
}
