package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// draft is the text of one entry under actions. It has compiled as it would be read back.
func (m *importer) draft(op *operation, name string) ([]byte, error) {
	if err := m.load(op); err != nil {
		return nil, err
	} else if !slices.Contains(http.Kind.Fields, op.method) {
		return nil, errors.New("the http connector does not send this method")
	} else if other := m.otherServer(op); other != "" {
		return nil, fmt.Errorf("it is served by %.100s, not by the connector's URL; import it by itself, under another --name", other)
	}
	c, err := m.contract(op)
	if err != nil {
		return nil, err
	}
	text, err := newBlock().set("actions", newBlock().set(name, c)).text()
	if err != nil {
		return nil, err
	}
	m.steps += len(text) / 16
	var faults yamlfile.Diagnostics
	if n := yamlfile.Parse("", text, &faults); n != nil {
		contract.Compile(n.Get("actions").Get(name), contract.Kinds{m.Name: http.Kind})
	}
	if i := slices.IndexFunc(faults, func(f yamlfile.Diagnostic) bool { return !f.Warning }); i >= 0 {
		return nil, fmt.Errorf("its contract would be faulty: %.100s: %.200s", strings.TrimPrefix(faults[i].Field, "actions."+name+"."), faults[i].Message)
	}
	return text[len("actions:\n"):], nil
}

func (m *importer) contract(op *operation) (*block, error) {
	r, err := m.request(op, m.ownHeaders(op))
	if err != nil {
		return nil, err
	}
	title, prose := brief(textOf(op.written["summary"])), brief(textOf(op.written["description"]))
	c := newBlock().set("draft", true).review(when(op.written["deprecated"] == true, "the API has deprecated this"), m.lacks(op))
	if strings.HasPrefix(prose, title) {
		c.set("description", cmp.Or(prose, op.String()))
	} else {
		c.set("description", joined(" ", cmp.Or(when(prose == "", title), ended(title)), prose))
	}
	c.set("effect", cmp.Or(when(op.method == "get", contract.Read), contract.Irreversible))
	if err := r.input(c); err != nil {
		return nil, err
	}
	c.set("resource", m.Name+":"+r.path())
	if op.method == "get" {
		return r.sensitive(c).set("execute", r.call(op, r.path())), nil
	}
	if sentence, _, _ := strings.Cut(cmp.Or(title, prose)+" ", ". "); len(sentence) > 1 && len(sentence) <= 100 {
		c.set("summary", literal(strings.TrimSpace(sentence))+" ("+r.path()+")")
	} else {
		c.set("summary", strings.ToUpper(op.method)+" "+r.path())
	}
	r.change(r.sensitive(c))
	return c, nil
}

// What a contract sends in the headers that it fills in itself.
const (
	knownTag = "${{ state.before.etag }}"
	anyTag   = "${{ state.before.?etag }}" // there is none of a thing that is yet to be made
)

// ownHeaders are those that carry the version which was read.
func (m *importer) ownHeaders(op *operation) map[string]string {
	own := map[string]string{}
	if op.method == "get" {
		return own
	}
	if p, get := op.parameter("header", "If-Match"), m.reader(shapeOf(op.path)); p != nil && get != nil && get.hasETag() {
		// Whether there is a state depends on the other arguments.
		if trial, err := m.request(op, map[string]string{p.Name: knownTag}); err == nil && trial.loop().state != nil {
			own[p.Name] = cmp.Or(when(mayCreate(op, get), anyTag), knownTag)
		}
	}
	return own
}

func (r *request) input(c *block) error {
	fields, required := canon.Object{}, []any{}
	for _, a := range r.args {
		fields[a.name] = a.schema
		if a.required {
			required = append(required, a.name)
		}
	}
	adapted, changes, err := schema.Adapt(canon.Object{"properties": fields})
	if err != nil {
		return err
	}
	schema, ordered := newBlock(), newBlock()
	for _, a := range r.args {
		ordered.set(a.name, compact(objectOf(adapted["properties"])[a.name]))
	}
	if len(required) > 0 {
		schema.set("required", required)
	}
	c.set("input", schema.setFilled("properties", ordered)).review(
		prefixed("left out, since the connector cannot send them as described: ", strings.Join(r.leftOut, ", ")),
		when(r.cut, "where the schema repeats itself or goes very deep, any fields and items pass"),
		when(slices.Contains(changes, "dropped pattern"), "a pattern that is not RE2 is left out"),
	)
	return nil
}

func (r *request) sensitive(c *block) *block {
	var paths []any
	for _, a := range r.args {
		paths = append(paths, secrets("args."+a.name, a.schema)...)
	}
	if paths != nil {
		c.set("sensitive", canon.Set(paths))
	}
	return c
}

// secrets lists the paths to the passwords in a value.
func secrets(path string, schema canon.Object) (paths []any) {
	for _, form := range forms(schema) {
		if isSecret(form) {
			return []any{path}
		} else if items := objectOf(form["items"]); items != nil {
			paths = append(paths, secrets(path, items)...)
		}
		for name, field := range objectOf(form["properties"]) {
			if isIdentifier(name) {
				paths = append(paths, secrets(path+"."+name, objectOf(field))...)
			}
		}
	}
	return paths
}

// refusals are the statuses by which HTTP says that a request was not carried out.
var refusals = []int{400, 401, 402, 403, 404, 405, 409, 410, 412, 413, 415, 422, 423, 428}

// change adds all that an action has from its state on.
func (r *request) change(c *block) {
	l, own := r.loop(), slices.Collect(maps.Values(r.own))
	key, version := r.keys != nil, slices.Contains(own, knownTag) || slices.Contains(own, anyTag)
	if l.state != nil {
		c.set("state", newBlock().set("before", l.state))
	}
	if l.require != nil {
		c.set("require", append([]any{l.require}, r.nullChecks()...)).review("without this, a change of which nothing is read back could be called verified")
	} else if checks := r.nullChecks(); checks != nil {
		c.set("require", checks)
	}
	execute := r.call(r.op, r.path())
	if test := r.succeeded(r.op); test != "result.ok" {
		execute.set("ok", test)
	}
	if r.op.answers(429) {
		execute.set("busy", "result.status == 429")
	}
	// With a key, 409 may mean that an earlier attempt is under way.
	refused := slices.DeleteFunc(slices.Clone(refusals), func(status int) bool { return !r.op.answers(status) || key && status == 409 })
	if len(refused) > 0 {
		execute.set("refused", "result.status in ["+strings.Join(each(refused, strconv.Itoa), ", ")+"]")
	}
	conditional := slices.Contains(own, knownTag) && r.op.answers(412)
	c.set("execute", execute).review(
		when(len(refused) == 0, "no refusal is described, so every error leaves doubt; add refused"),
		when(key, "if the API drops a repeated key, say for how long under recovery.dedupes_for"),
		when(version && !conditional, "if the API always refuses a stale If-Match, set recovery.conditional"),
	)
	if l.readback == nil {
		c.set("readback", "none").review(l.notes...)
	} else {
		c.set("readback", l.readback).review(append(l.notes, when(r.op.answers(202), "the API may answer before it has finished; add pending"))...)
	}
	if conditional {
		c.set("recovery", newBlock().set("conditional", true))
	}
}
