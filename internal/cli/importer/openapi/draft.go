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
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// draft returns the YAML for one entry under actions. It compiles that text first, and fails if it is not a valid
// contract.
func (m *importer) draft(op *operation, name string) ([]byte, error) {
	if err := m.load(op); err != nil {
		return nil, err
	}
	if !slices.Contains(http.Kind.Fields, op.method) {
		return nil, errors.New("the http connector does not send this method")
	}
	if other := m.otherServer(op); other != "" {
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
	var diagnostics yamlfile.Diagnostics
	if n := yamlfile.Parse("", text, &diagnostics); n != nil {
		contract.Compile(n.Get("actions").Get(name), contract.Kinds{m.Name: http.Kind})
	}
	if i := slices.IndexFunc(diagnostics, func(f yamlfile.Diagnostic) bool { return !f.Warning }); i >= 0 {
		field := strings.TrimPrefix(diagnostics[i].Field, "actions."+name+".")
		return nil, fmt.Errorf("its contract would be invalid: %.100s: %.200s", field, diagnostics[i].Message)
	}
	return text[len("actions:\n"):], nil
}

// contract drafts the contract for one operation.
func (m *importer) contract(op *operation) (*block, error) {
	r, err := m.request(op, m.versionHeaders(op))
	if err != nil {
		return nil, err
	}
	title, prose := brief(textOf(op.written["summary"])), brief(textOf(op.written["description"]))
	c := newBlock().set("draft", true).
		review(when(op.written["deprecated"] == true, "the API has deprecated this"), m.missingCredential(op))
	if strings.HasPrefix(prose, title) {
		c.set("description", cmp.Or(prose, op.String()))
	} else {
		c.set("description", joined(" ", either(prose == "", title, withPeriod(title)), prose))
	}
	c.set("effect", either(op.method == "get", contract.Read, contract.Irreversible))
	if err := r.addInput(c); err != nil {
		return nil, err
	}
	c.set("resource", m.Name+":"+r.path())
	if op.method == "get" {
		return r.addSensitive(c).set("execute", r.call(op, r.path())), nil
	}
	if sentence, _, _ := strings.Cut(cmp.Or(title, prose)+" ", ". "); len(sentence) > 1 && len(sentence) <= 100 {
		c.set("summary", expr.Escape(strings.TrimSpace(sentence))+" ("+r.path()+")")
	} else {
		c.set("summary", strings.ToUpper(op.method)+" "+r.path())
	}
	r.addChange(r.addSensitive(c))
	return c, nil
}

// The values of If-Match in a drafted contract.
const (
	requiredETag = "${{ state.before.etag }}"
	optionalETag = "${{ state.before.?etag }}" // for a resource that may not exist yet
)

// versionHeaders returns the If-Match header for an operation, if it accepts one and the state read returns an ETag.
func (m *importer) versionHeaders(op *operation) map[string]string {
	own := map[string]string{}
	if op.method == "get" {
		return own
	}
	if p, get := op.parameter("header", "If-Match"), m.getFor(normalizePath(op.path)); p != nil && get != nil && get.hasETag() {
		// Whether there is a state read depends on the other arguments.
		trial, err := m.request(op, map[string]string{p.Name: requiredETag})
		if err == nil && trial.planReadback().state != nil {
			own[p.Name] = either(mayCreate(op, get), optionalETag, requiredETag)
		}
	}
	return own
}

// addInput adds the input schema to a contract.
func (r *request) addInput(c *block) error {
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
	input, ordered := newBlock(), newBlock()
	for _, a := range r.args {
		ordered.set(a.name, compact(fieldsOf(adapted)[a.name]))
	}
	if len(required) > 0 {
		input.set("required", required)
	}
	c.set("input", input.setNonEmpty("properties", ordered)).review(
		prefixed("left out, since the connector cannot send them as described: ", strings.Join(r.leftOut, ", ")),
		when(r.cut, "where the schema is recursive or very deep, any fields and items are accepted"),
		when(slices.Contains(changes, "dropped pattern"), "a pattern that is not RE2 is left out"),
	)
	return nil
}

// addSensitive marks the password arguments as sensitive, and returns c.
func (r *request) addSensitive(c *block) *block {
	var paths []any
	for _, a := range r.args {
		paths = append(paths, passwordPaths("args."+a.name, a.schema)...)
	}
	if paths != nil {
		c.set("sensitive", canon.Set(paths))
	}
	return c
}

// passwordPaths returns the path of each password field in a schema.
func passwordPaths(path string, schema canon.Object) (paths []any) {
	for _, form := range alternatives(schema) {
		if isSecret(form) {
			return []any{path}
		}
		if items := objectOf(form["items"]); items != nil {
			paths = append(paths, passwordPaths(path, items)...)
		}
		for name, field := range fieldsOf(form) {
			if isIdentifier(name) {
				paths = append(paths, passwordPaths(path+"."+name, objectOf(field))...)
			}
		}
	}
	return paths
}

// refusals lists the HTTP statuses that mean that a request was not carried out.
var refusals = []int{400, 401, 402, 403, 404, 405, 409, 410, 412, 413, 415, 422, 423, 428}

// addChange adds the state, require, execute, readback and recovery of a change to its contract.
func (r *request) addChange(c *block) {
	plan, own := r.planReadback(), slices.Collect(maps.Values(r.ownHeaders))
	key, version := r.keys != nil, slices.Contains(own, requiredETag) || slices.Contains(own, optionalETag)
	if plan.state != nil {
		c.set("state", newBlock().set("before", plan.state))
	}
	if plan.require != nil {
		c.set("require", append([]any{plan.require}, r.nullChecks()...)).
			review("without this, a change could be reported as verified although none of its fields was read back")
	} else if checks := r.nullChecks(); checks != nil {
		c.set("require", checks)
	}
	execute := r.call(r.op, r.path())
	if test := r.successCondition(r.op); test != "result.ok" {
		execute.set("ok", test)
	}
	if r.op.hasResponse(429) {
		execute.set("busy", "result.status == 429")
	}
	// With an idempotency key, 409 may mean that an earlier attempt is still in progress.
	refused := slices.DeleteFunc(slices.Clone(refusals), func(status int) bool {
		return !r.op.hasResponse(status) || key && status == 409
	})
	if len(refused) > 0 {
		execute.set("refused", "result.status in ["+strings.Join(each(refused, strconv.Itoa), ", ")+"]")
	}
	conditional := slices.Contains(own, requiredETag) && r.op.hasResponse(412)
	c.set("execute", execute).review(
		when(len(refused) == 0, "no refusal is described, so every error leaves doubt; add refused"),
		when(key, "if the API drops a repeated key, say for how long under recovery.dedupes_for"),
		when(version && !conditional, "if the API always refuses a stale If-Match, set recovery.conditional"),
	)
	if plan.readback == nil {
		c.set("readback", "none").review(plan.notes...)
	} else {
		c.set("readback", plan.readback).
			review(append(plan.notes, when(r.op.hasResponse(202), "the API may answer before it has finished; add pending"))...)
	}
	if conditional {
		c.set("recovery", newBlock().set("conditional", true))
	}
}
