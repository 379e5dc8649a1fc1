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

// loop is the state and the readback that a description suggests for a change.
type loop struct {
	// state and require may be nil, and so may readback, which then is none.
	state, require, readback *block
	// notes say what a reviewer must decide of the readback.
	notes []string
}

// reader is the GET of a shape of path, if it can be read.
func (d *description) reader(shape string) *operation {
	if get := d.reads[shape]; get != nil && d.load(get) == nil {
		return get
	}
	return nil
}

// shown is the schema of an operation's answer, with the fields of all its forms. It may be empty.
func (d *description) shown(op *operation) canon.Object {
	content, all := op.success().Content, canon.Object{}
	if media := mediaOf(content); media != "" {
		if schema, _, err := d.copy(d.indexed(content[media].Schema), "writeOnly", 2); err == nil {
			for _, form := range slices.Backward(forms(schema)) {
				merge(all, pick(form, "type", "properties", "required"))
			}
		}
	}
	return all
}

// resultFields are those in which an API that answers every request with a 200 may say how it went.
var resultFields = []string{"ok", "success", "successful", "status", "stat", "result", "code"}

// succeeded is the condition that an operation's answer is the one that is described for success.
func (d *description) succeeded(op *operation) string {
	content, tests := op.success().Content, []string{"result.ok"}
	successes := slices.DeleteFunc(op.Responses.Keys(), func(status string) bool { return !strings.HasPrefix(status, "2") })
	if media := mediaOf(content); media != "" && len(successes) == 1 {
		schema, _, _ := d.copy(d.indexed(content[media].Schema), "writeOnly", 1) // one that cannot be read has no fields
		for _, name := range resultFields {
			field := objectOf(objectOf(schema["properties"])[name])
			values := canon.Set(slices.Concat(canon.List(field["enum"]), canon.List(field["const"])))
			if len(values) == 1 && isRequired(schema, name) && !isNested(field) {
				tests = append(tests, member("result.body", name, false)+" == "+string(canon.Bytes(values[0])))
			}
		}
	}
	return strings.Join(tests, " && ")
}

// isThing reports whether a path ends in the name of one thing.
func isThing(path string) bool { return strings.HasSuffix(shapeOf(path), "/{}") }

// onlyAsks reports whether a GET tells no more than whether a thing is there.
func onlyAsks(get *operation) bool { return len(get.success().Content) == 0 && get.answers(404) }

// mayCreate reports whether a change to a thing may find none there.
func mayCreate(op, get *operation) bool {
	return (op.method == "put" || op.method == "post") && (op.answers(201) || onlyAsks(get))
}

func (r *request) loop() loop {
	shape, path := shapeOf(r.op.path), strings.TrimSuffix(r.path(), "/")
	get, item := r.reader(shape), r.reader(shape+"/{}")
	switch {
	case r.op.method == "post" && item != nil && r.serves(item) && (!isThing(shape) || get == nil):
		return r.creation(item, path)
	case get == nil || !r.serves(get) || r.op.method == "post" && !isThing(shape):
		return loop{notes: []string{"no GET is known to show this change"}}
	}
	shown := r.shown(get)
	read := func() *block { return r.call(get, path+when(strings.HasSuffix(get.path, "/"), "/")) }
	switch {
	case kindOf(shown) == "array":
		return loop{notes: []string{"the GET of this path gives a list; say what that must hold"}}
	case r.op.method == "delete":
		return r.deletion(get, shown, read)
	case r.op.method == "put" && len(r.in("body")) == 0 && onlyAsks(get):
		return loop{
			state:    r.facts(read(), get, shown),
			readback: read().set("absent", "result.status == 404").set("applied", "result.ok"),
			notes:    []string{"does the GET answer 404 until this is done, and 2xx from then on?"},
		}
	}
	l := r.comparison(get, shown, read())
	l.state = r.facts(read(), get, shown)
	return l
}

// unchanged is the condition that the thing has not been written to, or empty if nothing would show it.
// A write that changes nothing leaves the tag as it was, so the target's answer goes first.
func (r *request) unchanged(get *operation) string {
	return when(get.hasETag() && !mayCreate(r.op, get), "result.ok && !answer.hasValue() && result.headers.etag == state.before.etag")
}

func (r *request) deletion(get *operation, shown canon.Object, read func() *block) loop {
	l := loop{state: r.facts(read(), get, shown)}
	if !isThing(get.path) && !get.answers(404) && !get.answers(410) {
		l.notes = []string{"the GET of this path is not known to answer 404 afterwards"}
		return l
	}
	absent := cmp.Or(r.unchanged(get), "result.ok")
	l.notes = []string{when(!get.hasETag() && !hasVersion(shown), "the GET shows no version, so only a change to the facts that are kept voids an approval")}
	parent := r.parent()
	if parent == nil {
		l.readback = read().set("absent", absent).set("applied", "result.status in [404, 410]")
		l.notes = append(l.notes, "does the GET answer 404 or 410 once it is deleted, and for no other reason?")
		return l
	}
	// Named reads are made in the order of their names, so the parent is seen after the 404.
	l.readback = newBlock().set("reads", newBlock().set("item", read()).set("parent", parent)).
		set("absent", strings.ReplaceAll(absent, "result.", "reads.item.")).set("applied", "reads.item.status in [404, 410] && reads.parent.ok")
	l.notes = append(l.notes, "the parent is read since a 404 may also mean lost access; may the credential read it?")
	return l
}

// parent is the read of the nearest thing whose path begins the operation's, or nil.
func (r *request) parent() *block {
	for above := path.Dir(strings.TrimSuffix(r.op.path, "/")); len(above) > 1; above = path.Dir(above) {
		if get := r.reader(shapeOf(above)); get != nil && isThing(above) && r.serves(get) {
			return r.call(get, r.template(above)+when(strings.HasSuffix(get.path, "/"), "/"))
		}
	}
	return nil
}

// creation reads back the item that the answer names.
func (r *request) creation(item *operation, path string) loop {
	places := placeholder.FindAllString(item.path, -1)
	name := strings.Trim(places[len(places)-1], "{}")
	var kind string
	if p := item.parameter("path", name); p != nil {
		schema, _, _ := r.copy(r.indexed(p.Schema), "readOnly", 1)
		kind = kindOf(schema)
	}
	key := keyOf(name, kind, r.shown(r.op))
	if key == "" {
		return loop{notes: []string{fmt.Sprintf("%s may show this, but no field of the answer is known to be its %s", item, brief(name))}}
	}
	path += "/" + embed(member("answer.value().body", key, false)) + when(strings.HasSuffix(item.path, "/"), "/")
	shown, read := r.shown(item), r.call(item, path)
	if kindOf(shown) == "array" {
		return loop{notes: []string{fmt.Sprintf("%s gives a list; say what that must hold", item)}}
	}
	same, unread := r.compare(shown)
	return loop{
		readback: read.set("absent", "result.status == 404").set("applied", conjunction(append([]string{r.succeeded(item)}, each(same, r.equality)...))),
		notes: []string{
			when(key != name, fmt.Sprintf("is the answer's %s what the path calls %s?", key, brief(name))),
			"if the answer is lost, this cannot find what was made, and a person must look",
			prefixed("not read back: ", wires(unread)),
		},
	}
}

var lastWord = regexp.MustCompile(`[A-Z]?[a-z]+$|[A-Z]+$`)

// keyOf is the field of an answer that a path's parameter most likely takes, or empty.
func keyOf(parameter, kind string, answer canon.Object) string {
	fields := objectOf(answer["properties"])
	last := strings.ToLower(lastWord.FindString(parameter))
	for _, name := range []string{parameter, last, when(last == "index", "number")} {
		if fields[name] != nil && !isNested(objectOf(fields[name])) {
			return name
		}
	}
	// As in /customers/{customer}, the parameter may be called after the thing. Only one key may then be in question.
	keys := slices.DeleteFunc([]string{"id", "number", "name", "slug", "key", "username"}, func(name string) bool {
		return kind == "" || kindOf(objectOf(fields[name])) != kind || isNullable(objectOf(fields[name]))
	})
	if len(keys) != 1 {
		return ""
	}
	return keys[0]
}

// comparison reads an update back by the fields that it wrote.
func (r *request) comparison(get *operation, shown canon.Object, read *block) loop {
	same, unread := r.compare(shown)
	written := slices.DeleteFunc(slices.Clone(same), func(a *argument) bool { return isVersion(a.wire) })
	if same == nil || len(written) == 0 && unread != nil {
		return loop{notes: []string{"no field that this writes can be compared with what the GET of this path shows"}}
	}
	l := loop{readback: read, notes: []string{"does the API keep these fields as they are sent?"}}
	conditions, given := append([]string{r.succeeded(get)}, each(same, r.updated)...), func(a *argument) string { return "has(args." + a.name + ")" }
	isNeeded := func(a *argument) bool { return a.required }
	if unread != nil {
		l.notes = append(l.notes, "not read back, so taken on the word of the answer: "+wires(unread))
		if slices.ContainsFunc(unread, isNeeded) {
			conditions = append(conditions, "answer.hasValue()")
		} else {
			conditions = append(conditions, "(answer.hasValue() || !"+strings.Join(each(unread, given), " && !")+")")
		}
	}
	if unread != nil && !slices.ContainsFunc(written, isNeeded) {
		l.require = newBlock().set("that", strings.Join(each(written, given), " || ")).
			set("else", "give at least one of "+strings.Join(each(written, func(a *argument) string { return a.name }), ", "))
	}
	if absent := cmp.Or(r.unchanged(get), when(mayCreate(r.op, get), "result.status == 404 && !state.before.exists")); absent != "" {
		read.set("absent", absent)
	}
	read.set("applied", conjunction(conditions))
	return l
}

// compare parts the fields of the body into those that an answer shows in the same form, and the rest.
func (r *request) compare(shown canon.Object) (same, unread []*argument) {
	for _, a := range r.bodyFields() {
		if field := objectOf(objectOf(shown["properties"])[a.wire]); !r.isWhole(a) && !isSecret(a.schema) && isAlike(a.schema, field) {
			same = append(same, a)
		} else {
			unread = append(unread, a)
		}
	}
	return same, unread
}

func isSecret(schema canon.Object) bool { return schema["format"] == "password" }

func isAlike(sent, shown canon.Object) bool {
	switch kind := kindOf(sent); {
	case kind == "array" && kindOf(shown) == kind && !isNullable(sent):
		return !isNested(objectOf(sent["items"])) && isAlike(objectOf(sent["items"]), objectOf(shown["items"]))
	case kind == "integer" || kind == "number":
		return kindOf(shown) == "integer" || kindOf(shown) == "number"
	default:
		return kind == kindOf(shown) && (kind == "boolean" || kind == "string")
	}
}

// equality is the condition that the target has what an argument gave it.
func (r *request) equality(a *argument) string {
	shown, sent := member("result.body", a.wire, false), "args."+a.name
	if r.mergePatch && isNullable(a.schema) {
		shown = member("result.body", a.wire, true) + ".orValue(null)"
	}
	test := shown + " == " + sent
	switch {
	case kindOf(a.schema) == "array":
		test = "sets.equivalent(" + shown + ", " + sent + ")"
	case a.schema["format"] == "date-time": // one moment has many spellings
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

// updated is equality, except for a version. That may name the one to be replaced, which the update then moves on.
func (r *request) updated(a *argument) string {
	if !isVersion(a.wire) {
		return r.equality(a)
	}
	return "(" + r.equality(a) + " || state.before.?" + a.wire + " == optional.of(args." + a.name + "))"
}

func conjunction(conditions []string) string {
	return strings.Join(conditions, cmp.Or(when(len(conditions) > 2, " &&\n"), " && "))
}

func wires(args []*argument) string {
	return strings.Join(each(args, func(a *argument) string { return a.wire }), ", ")
}

// telling are the fields that say which thing it is, and how it stands.
var telling = []string{"id", "name", "title", "state", "status", "version", "revision", "sha"}

// facts has a read keep what tells the thing apart, and what the change overwrites.
func (r *request) facts(read *block, get *operation, shown canon.Object) *block {
	fields, mayLack := objectOf(shown["properties"]), mayCreate(r.op, get)
	kept := pick(fields, telling...)
	for _, a := range r.bodyFields() {
		maps.Copy(kept, pick(fields, when(!r.isWhole(a) && !isSecret(a.schema), a.wire)))
	}
	var related map[string]string
	if r.op.method == "delete" {
		maps.Copy(kept, deletedFields(fields))
		related = relatedVersions(fields)
	}
	maps.DeleteFunc(kept, func(name string, field any) bool {
		return !isIdentifier(name) || name == "exists" || name == "etag" || isSecret(objectOf(field)) ||
			isNested(objectOf(field)) && !isAlike(objectOf(field), objectOf(field)) // another thing's, which moves by itself
	})
	if mayLack {
		read.set("ok", "result.ok || result.status == 404")
	} else if len(kept) > 0 && len(related) == 0 && !get.hasETag() {
		return read.set("keep", each(canon.Keys(kept), func(name string) any { return name }))
	}
	keep := newBlock()
	if mayLack || len(kept) == 0 && !get.hasETag() {
		keep.set("exists", "result.ok")
	}
	fact := func(name, value string) {
		keep.set(name, when(mayLack, "result.ok ? ")+value+when(mayLack, " : optional.none()"))
	}
	if get.hasETag() {
		fact("etag", member("result.headers", "etag", mayLack))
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
