package toolbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/toolname"
)

// ContextArgument is where a model, which can set nothing but arguments, names purpose, case and claims.
const ContextArgument = toolname.BuiltinPrefix + "context"

// takesContext reports whether a tool has the [ContextArgument]. An action that has its own of that name keeps it.
func (b *Box) takesContext(a api.Action) bool {
	var schema struct{ Properties map[string]json.RawMessage }
	return (b.Cases || b.Purposes != nil || a.Purposes != nil || slices.Contains(a.Needs, "purpose")) &&
		json.Unmarshal(a.Input, &schema) == nil && schema.Properties[ContextArgument] == nil
}

// input is the schema of a tool's arguments. The context is never required there, since the runtime may give it.
func (b *Box) input(a api.Action) json.RawMessage {
	if !b.takesContext(a) {
		return a.Input
	}
	schema, _ := canon.Value(a.Input).(canon.Object)
	if schema["properties"] == nil {
		schema["properties"] = canon.Object{}
	}
	schema["properties"].(canon.Object)[ContextArgument] = b.contextSchema(a)
	return canon.Encode(schema)
}

func (b *Box) contextSchema(a api.Action) canon.Object {
	purpose := canon.Object{"type": "string"}
	fields, words := canon.Object{"purpose": purpose}, "What this call is for."
	purposes := b.Purposes
	if a.Purposes != nil {
		purposes = slices.DeleteFunc(slices.Clone(a.Purposes), func(p string) bool { return b.Purposes != nil && !slices.Contains(b.Purposes, p) })
	}
	if len(purposes) > 0 {
		purpose["enum"] = purposes
	}
	if purposes != nil || slices.Contains(a.Needs, "purpose") {
		words += " It must name its purpose."
	}
	if b.Cases {
		id := canon.Object{"type": "string"}
		fields["case"] = id
		fields["case_version"] = canon.Object{"type": "integer", "description": "The version that you read. The call is refused if the case has moved on."}
		fields["claims"] = canon.Object{"type": "array", "items": canon.Object{"type": "string"}, "description": "The ids of the case's claims that the call rests on."}
		if b.Case != "" {
			id["enum"] = []string{b.Case}
		}
		if b.Case != "" || a.NeedsCase() {
			words += " It must name its case, which you read first with " + ReadCase + "."
		}
		if len(a.Claims) > 0 {
			words += fmt.Sprintf(" It must cite a claim of each of the kinds %q.", a.Claims)
		}
	}
	return canon.Object{"type": "object", "description": words, "properties": fields, "additionalProperties": false}
}

// Split takes the context out of a call's arguments. Those that cannot be read go on as they are, to be refused on the record.
func (b *Box) Split(a api.Action, arguments json.RawMessage) (rest, given json.RawMessage) {
	var all map[string]json.RawMessage
	if !b.takesContext(a) || jsonv2.Unmarshal(arguments, &all) != nil || all[ContextArgument] == nil {
		return arguments, nil
	}
	given = all[ContextArgument]
	delete(all, ContextArgument)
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
		return api.Proposal{}, Invalid(ContextArgument + " takes purpose and case as text, case_version as a number from 1, and claims as a list of ids")
	}
	return api.Proposal{Purpose: c.Purpose, Case: c.Case, CaseVersion: version, Claims: c.Claims}, nil
}

// Proposal joins what a runtime says of a call to what its model has put in the [ContextArgument], which may be nil.
// The runtime's word outranks the model's. A model has no state hash to bring, so it is bound to the grant's last read.
func Proposal(p api.Proposal, given json.RawMessage) (api.Proposal, error) {
	model, err := readContext(given)
	p.Purpose, p.Case, p.CaseVersion = cmp.Or(p.Purpose, model.Purpose), cmp.Or(p.Case, model.Case), cmp.Or(p.CaseVersion, model.CaseVersion)
	p.SinceLastRead = true
	if p.Claims == nil {
		p.Claims = model.Claims
	}
	if err == nil && (len(p.Claims) > 100 || slices.ContainsFunc(append([]string{p.StateHash, p.Purpose, p.Case, p.RepeatOf}, p.Claims...), Unfit)) {
		err = Invalid("a call's _meta or " + ContextArgument + " takes up to 100 claims, and texts of up to 200 characters on one line")
	}
	return p, err
}

// Unfit reports whether a text is too long for an id or a purpose, or is not one line.
func Unfit(text string) bool {
	return utf8.RuneCountInString(text) > 200 || strings.ContainsFunc(text, unicode.IsControl)
}

// Invalid is the error for a call that cannot be read.
func Invalid(detail string) error { return &api.Problem{Status: http.StatusBadRequest, Detail: detail} }
