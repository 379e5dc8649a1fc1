package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// documents returns each door's OpenAPI document, keyed by the name of its fixture.
func documents(t *testing.T) map[string][]byte {
	all, urls := map[string][]byte{}, Start(t, server.Config{}).URLs
	for door, url := range map[string]string{"agent": urls.Agent, "worker": urls.Worker, "operator": urls.Operator} {
		var text bytes.Buffer
		Check(t, json.Indent(&text, fetch(t, Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/openapi.json", nil))(t)), "", "\t"))
		all[door+".openapi.json"] = text.Bytes()
	}
	return all
}

func saveRoutes(t *testing.T, folder string) {
	for name, document := range documents(t) {
		write(t, filepath.Join(folder, name), document)
	}
}

func checkRoutes(t *testing.T, folder string) {
	for name, document := range documents(t) {
		reportBreaks(t, brokenRoutes(t, read(t, folder, name), document))
	}
}

// brokenRoutes returns the breaking changes and warnings that oasdiff reports.
func brokenRoutes(t *testing.T, saved, now []byte) (breaks []string) {
	t.Helper()
	before, after := filepath.Join(t.TempDir(), "kept.json"), filepath.Join(t.TempDir(), "now.json")
	write(t, before, saved)
	write(t, after, now)
	var changes []struct{ ID, Text, Operation, Path string }
	Check(t, json.Unmarshal(run(t, "oasdiff", "breaking", before, after, "--format", "json", "--allow-external-refs=false", "--severity-levels", "testdata/severity.txt"), &changes))
	for _, c := range changes {
		breaks = append(breaks, fmt.Sprintf("%s %s: %s (%s)", c.Operation, c.Path, c.Text, c.ID))
	}
	return breaks
}

func saveSchema(t *testing.T, folder string) {
	write(t, filepath.Join(folder, "doorsill.schema.json"), release.Schema)
}

func checkSchema(t *testing.T, folder string) {
	reportBreaks(t, brokenSchema(t, read(t, folder, "doorsill.schema.json"), release.Schema))
}

// brokenSchema compares two JSON Schemas of doorsill.yaml. It presents each to oasdiff as a request body, because a
// request body too must keep accepting everything that it did.
func brokenSchema(t *testing.T, saved, now []byte) []string {
	t.Helper()
	document := func(schema []byte) []byte {
		root := decoded(t, bytes.ReplaceAll(schema, []byte("#/definitions/"), []byte("#/components/schemas/"))).(map[string]any)
		definitions := Must(json.Marshal(root["definitions"]))(t)
		delete(root, "definitions")
		delete(root, "$schema")
		return fmt.Appendf(nil, `{"openapi": "3.1.0", "info": {"title": "", "version": ""}, "components": {"schemas": %s},
			"paths": {"/doorsill.yaml": {"put": {"requestBody": {"content": {"application/json": {"schema": %s}}}}}}}`, definitions, Must(json.Marshal(root))(t))
	}
	return brokenRoutes(t, document(saved), document(now))
}

// change sets a value at a path in a JSON document, or removes it if value is empty. want is the expected report.
type change struct{ path, value, want string }

func (c change) of(t *testing.T, document []byte) []byte {
	t.Helper()
	root, keys := decoded(t, document), strings.Fields(c.path)
	at, last := root.(map[string]any), keys[len(keys)-1]
	for _, key := range keys[:len(keys)-1] {
		at = at[key].(map[string]any)
	}
	delete(at, last)
	if c.value != "" {
		at[last] = json.RawMessage(c.value)
	}
	return Must(json.Marshal(root))(t)
}

func TestRoutesMayOnlyGrow(t *testing.T) {
	const proposal, decision = "components schemas Proposal ", "components schemas Decision "
	saved := documents(t)["agent.openapi.json"]
	for _, c := range []change{
		{"paths /v0/new", `{"get": {}}`, ""},
		{proposal + "properties new", `{"type": "string"}`, ""},
		{decision + "properties new", `{"type": "string"}`, ""},
		{"paths /v0/read-state", "", "api-path-removed"},
		{"paths /v0/intents post parameters", "", "request-parameter-removed"},
		{proposal + "properties purpose", "", "request-property-removed"},
		{proposal + "properties purpose maxLength", "10", "max-length-decreased"},
		{proposal + "required", `["action", "purpose"]`, "became-required"},
		{decision + "properties lasting", "", "response-optional-property-removed"},
		{decision + "properties duplicate type", `"string"`, "type-changed"},
		{decision + "properties decision enum", `["admitted", "needs_approval", "conflict", "paused", "blocked", "maybe"]`, "enum-value-added"},
	} {
		wantBreak(t, brokenRoutes(t, saved, c.of(t, saved)), c.want)
	}
}

func TestTheSchemaMayOnlyGrow(t *testing.T) {
	const action = "definitions action "
	for _, c := range []change{
		{action + "properties new", `{"type": "string"}`, ""},
		{"properties budgets", "", "budgets"},
		{action + "properties identity", "", "identity"},
		{action + "properties effect enum", `["read", "reversible"]`, "irreversible"},
		{action + "required", `["effect", "input", "execute", "summary"]`, "summary"},
		{action + "properties recovery properties attempts", "", "attempts"},
		{action + "properties recovery properties attempts default", "5", "default"},
		{"definitions use properties as", "", "/as"},
		{"definitions duration type", `"boolean"`, "type"},
	} {
		wantBreak(t, brokenSchema(t, release.Schema, c.of(t, release.Schema)), c.want)
	}
}
