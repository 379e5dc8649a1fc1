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

// ContextArgument is an extra tool argument in which a model names the purpose, case and claims of a call. It exists
// because a model can set nothing but arguments.
const ContextArgument = toolname.BuiltinPrefix + "context"

// takesContext reports whether a tool gets the [ContextArgument]. It does not if its action already has an argument of
// that name.
func (s *Set) takesContext(a api.Action) bool {
	var schema struct{ Properties map[string]json.RawMessage }
	if !s.Cases && s.Purposes == nil && a.Purposes == nil && !slices.Contains(a.Needs, "purpose") {
		return false
	}
	err := json.Unmarshal(a.Input, &schema)
	return err == nil && schema.Properties[ContextArgument] == nil
}

// input returns the schema of a tool's arguments. The context argument is never required, because the runtime may
// supply the context instead.
func (s *Set) input(a api.Action) json.RawMessage {
	if !s.takesContext(a) {
		return a.Input
	}
	schema, _ := canon.Value(a.Input).(canon.Object)
	if schema["properties"] == nil {
		schema["properties"] = canon.Object{}
	}
	schema["properties"].(canon.Object)[ContextArgument] = s.contextSchema(a)
	return canon.Encode(schema)
}

func (s *Set) contextSchema(a api.Action) canon.Object {
	purpose := canon.Object{"type": "string"}
	fields, text := canon.Object{"purpose": purpose}, "What this call is for."
	purposes := s.Purposes
	if a.Purposes != nil {
		purposes = slices.DeleteFunc(slices.Clone(a.Purposes), func(p string) bool { return s.Purposes != nil && !slices.Contains(s.Purposes, p) })
	}
	if len(purposes) > 0 {
		purpose["enum"] = purposes
	}
	if purposes != nil || slices.Contains(a.Needs, "purpose") {
		text += " It must name its purpose."
	}
	if s.Cases {
		id := canon.Object{"type": "string"}
		fields["case"] = id
		fields["case_version"] = canon.Object{
			"type": "integer", "description": "The version that you read. The call is refused if the case has changed since.",
		}
		fields["claims"] = canon.Object{
			"type": "array", "items": canon.Object{"type": "string"}, "description": "The ids of the case's claims that the call depends on.",
		}
		if s.Case != "" {
			id["enum"] = []string{s.Case}
		}
		if s.Case != "" || a.NeedsCase() {
			text += " It must name its case, which you read first with " + ReadCase + "."
		}
		if len(a.Claims) > 0 {
			text += fmt.Sprintf(" It must cite a claim of each of the kinds %q.", a.Claims)
		}
	}
	return canon.Object{"type": "object", "description": text, "properties": fields, "additionalProperties": false}
}

// SplitContext removes the [ContextArgument] from a call's arguments, and returns both. Arguments that cannot be parsed
// are returned unchanged, so that they are proposed and their refusal is recorded.
func (s *Set) SplitContext(a api.Action, arguments json.RawMessage) (rest, modelContext json.RawMessage) {
	if !s.takesContext(a) {
		return arguments, nil
	}
	var all map[string]json.RawMessage
	if err := jsonv2.Unmarshal(arguments, &all); err != nil || all[ContextArgument] == nil {
		return arguments, nil
	}
	modelContext = all[ContextArgument]
	delete(all, ContextArgument)
	return canon.Encode(all), modelContext
}

// unquote returns the contents of a JSON string, and any other value unchanged. Models often send an object as a string
// that contains its JSON.
func unquote(value json.RawMessage) json.RawMessage {
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		return value
	}
	return json.RawMessage(text)
}

func parseContext(modelContext json.RawMessage) (api.Proposal, error) {
	var c struct {
		Purpose string `json:"purpose"`
		Case    string `json:"case"`
		// Version accepts "8" as well as 8, like any other integer argument.
		Version json.Number `json:"case_version"`
		Claims  []string    `json:"claims"`
	}
	modelContext = unquote(modelContext)
	if len(modelContext) == 0 {
		return api.Proposal{}, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(modelContext))
	decoder.DisallowUnknownFields()
	_, parseErr := canon.Parse(modelContext) // rejects duplicate keys, which the decoder allows
	decodeErr := decoder.Decode(&c)
	version, err := c.Version.Int64()
	if parseErr != nil || decodeErr != nil || c.Version != "" && (err != nil || version < 1) {
		return api.Proposal{}, BadRequest(ContextArgument +
			" takes purpose and case as text, case_version as a number from 1, and claims as a list of ids")
	}
	return api.Proposal{Purpose: c.Purpose, Case: c.Case, CaseVersion: version, Claims: c.Claims}, nil
}

// MergeContext adds the model's [ContextArgument], which may be nil, to a proposal that holds the runtime's values. The
// runtime's values take precedence. A model cannot supply a state hash, so the proposal is bound to the grant's last
// read.
func MergeContext(p api.Proposal, modelContext json.RawMessage) (api.Proposal, error) {
	model, err := parseContext(modelContext)
	p.Purpose, p.Case = cmp.Or(p.Purpose, model.Purpose), cmp.Or(p.Case, model.Case)
	p.CaseVersion = cmp.Or(p.CaseVersion, model.CaseVersion)
	p.SinceLastRead = true
	if p.Claims == nil {
		p.Claims = model.Claims
	}
	texts := append([]string{p.StateHash, p.Purpose, p.Case, p.RepeatOf}, p.Claims...)
	if err == nil && (len(p.Claims) > 100 || slices.ContainsFunc(texts, IsInvalidText)) {
		err = BadRequest("a call's _meta or " + ContextArgument + " takes up to 100 claims, and texts of up to 200 characters on one line")
	}
	return p, err
}

// IsInvalidText reports whether an id or a purpose is too long or contains a control character, such as a newline.
func IsInvalidText(text string) bool {
	return utf8.RuneCountInString(text) > 200 || strings.ContainsFunc(text, unicode.IsControl)
}

// BadRequest returns the error for a malformed call.
func BadRequest(detail string) error {
	return &api.Problem{Status: http.StatusBadRequest, Detail: detail}
}
