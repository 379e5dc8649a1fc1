package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/toolname"
)

// contextArgument is where a model, which cannot set _meta, names purpose, case and claims.
const contextArgument = toolname.Ours + "context"

// takesContext reports whether a tool has the [contextArgument]. An action that has its own of that name keeps it.
func (o *offer) takesContext(a api.Action) bool {
	var schema struct{ Properties map[string]json.RawMessage }
	return (o.cases || o.purposes != nil || a.Purposes != nil || slices.Contains(a.Needs, "purpose")) &&
		json.Unmarshal(a.Input, &schema) == nil && schema.Properties[contextArgument] == nil
}

// input is the schema of a tool's arguments. The context is never required there, since the client may give it in _meta.
func (o *offer) input(a api.Action) json.RawMessage {
	if !o.takesContext(a) {
		return a.Input
	}
	schema, _ := canon.Value(a.Input).(canon.Object)
	if schema["properties"] == nil {
		schema["properties"] = canon.Object{}
	}
	schema["properties"].(canon.Object)[contextArgument] = o.contextSchema(a)
	return canon.Encode(schema)
}

func (o *offer) contextSchema(a api.Action) canon.Object {
	purpose := canon.Object{"type": "string"}
	fields, words := canon.Object{"purpose": purpose}, "What this call is for."
	purposes := o.purposes
	if a.Purposes != nil {
		purposes = slices.DeleteFunc(slices.Clone(a.Purposes), func(p string) bool { return o.purposes != nil && !slices.Contains(o.purposes, p) })
	}
	if len(purposes) > 0 {
		purpose["enum"] = purposes
	}
	if purposes != nil || slices.Contains(a.Needs, "purpose") {
		words += " It must name its purpose."
	}
	if o.cases {
		id := canon.Object{"type": "string"}
		fields["case"] = id
		fields["case_version"] = canon.Object{"type": "integer", "description": "The version that you read. The call is refused if the case has moved on."}
		fields["claims"] = canon.Object{"type": "array", "items": canon.Object{"type": "string"}, "description": "The ids of the case's claims that the call rests on."}
		if o.onlyCase != "" {
			id["enum"] = []string{o.onlyCase}
		}
		if o.onlyCase != "" || a.NeedsCase() {
			words += " It must name its case, which you read first with " + readCaseTool + "."
		}
		if len(a.Claims) > 0 {
			words += fmt.Sprintf(" It must cite a claim of each of the kinds %q.", a.Claims)
		}
	}
	return canon.Object{"type": "object", "description": words, "properties": fields, "additionalProperties": false}
}

// split takes the context out of a call's arguments. Those that cannot be read go on as they are, to be refused on the record.
func (o *offer) split(a api.Action, arguments json.RawMessage) (rest, given json.RawMessage) {
	var all map[string]json.RawMessage
	if !o.takesContext(a) || jsonv2.Unmarshal(arguments, &all) != nil || all[contextArgument] == nil {
		return arguments, nil
	}
	given = all[contextArgument]
	delete(all, contextArgument)
	return canon.Encode(all), given
}

func readContext(given json.RawMessage) (api.Proposal, error) {
	var c struct {
		Purpose string `json:"purpose"`
		Case    string `json:"case"`
		// Version takes "8" as well as 8, as any other integer argument does.
		Version json.Number `json:"case_version"`
		Claims  []string    `json:"claims"`
	}
	if spelled := ""; json.Unmarshal(given, &spelled) == nil { // models often send an object as its text
		given = json.RawMessage(spelled)
	}
	if len(given) == 0 {
		return api.Proposal{}, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(given))
	decoder.DisallowUnknownFields()
	_, unreadable := canon.Parse(given)
	unreadable = cmp.Or(unreadable, decoder.Decode(&c))
	version, err := c.Version.Int64()
	if unreadable != nil || c.Version != "" && (err != nil || version < 1) {
		return api.Proposal{}, invalid(contextArgument + " takes purpose and case as text, case_version as a number from 1, and claims as a list of ids")
	}
	return api.Proposal{Purpose: c.Purpose, Case: c.Case, CaseVersion: version, Claims: c.Claims}, nil
}
