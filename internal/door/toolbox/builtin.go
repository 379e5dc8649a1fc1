package toolbox

import (
	"encoding/json"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/toolname"
)

// The names of the built-in tools.
const (
	ReadState  = toolname.BuiltinPrefix + "read_state"
	Follow     = toolname.BuiltinPrefix + "follow"
	Cancel     = toolname.BuiltinPrefix + "cancel"
	Unresolved = toolname.BuiltinPrefix + "unresolved"
	Repeat     = toolname.BuiltinPrefix + "repeat"
	ReadCase   = toolname.BuiltinPrefix + "read_case"
)

// MaxUnresolved limits how many intents the [Unresolved] tool lists.
const MaxUnresolved = 50

// BuiltInArgs has the arguments of all the built-in tools. Each tool uses some of them.
type BuiltInArgs struct {
	Intent    string          `json:"intent"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Case      string          `json:"case"`
	Purpose   string          `json:"purpose"`
}

var parameters = canon.Object{
	"intent":    canon.Object{"type": "string", "description": "The id of an intent, which starts with int_."},
	"tool":      canon.Object{"type": "string", "description": "The name of one of the other tools."},
	"arguments": canon.Object{"type": "object", "additionalProperties": true, "description": "That tool's arguments."},
	"case":      canon.Object{"type": "string", "description": "The id of a case."},
	"purpose":   canon.Object{"type": "string", "description": "What the work is for. It decides which claims may be cited."},
}

// BuiltIn is a tool that Doorsill provides itself.
type BuiltIn struct {
	Name, Description string
	params            []string
	Changes           bool
}

// BuiltIns returns all the built-in tools.
func BuiltIns() []BuiltIn {
	return []BuiltIn{
		{ReadState, "Read the facts that a call of another tool would be decided on. A later call of that tool is refused if they have changed. " +
			"Only the arguments that identify the resource are needed.", []string{"tool", "arguments"}, false},
		{Follow, "Wait for an earlier call that was pending, and get its outcome. It sends nothing.", []string{"intent"}, false},
		{Cancel, "Cancel an earlier call that is still pending. This cannot undo anything that was already sent.", []string{"intent"}, true},
		{Unresolved, "List the earlier calls that are awaiting approval, are in progress or have an unknown outcome.", []string{}, false},
		{Repeat, "Repeat a call on purpose, after being told that it was already done. Use this only if the user wants the effect twice.",
			[]string{"intent", "tool", "arguments"}, true},
		{ReadCase, "Read a case before you act on it: its version and data, the claims that a call may cite, and what is pending, in doubt or done.",
			[]string{"case", "purpose"}, false},
	}
}

// BuiltInNamed returns the built-in tool with this name, or nil.
func BuiltInNamed(name string) *BuiltIn {
	for _, t := range BuiltIns() {
		if t.Name == name {
			return &t
		}
	}
	return nil
}

// Input returns the JSON Schema of the tool's arguments.
func (t BuiltIn) Input() json.RawMessage {
	properties := canon.Object{}
	for _, name := range t.params {
		properties[name] = parameters[name]
	}
	return canon.Bytes(canon.Object{"type": "object", "properties": properties, "required": t.params, "additionalProperties": false})
}

// ParseArgs decodes and validates the arguments of a call.
func (t BuiltIn) ParseArgs(raw json.RawMessage) (a BuiltInArgs, err error) {
	invalid := len(raw) > 0 && jsonv2.Unmarshal(raw, &a, jsonv2.RejectUnknownMembers(true)) != nil
	for name, value := range map[string]string{"intent": a.Intent, "tool": a.Tool, "case": a.Case} {
		invalid = invalid || slices.Contains(t.params, name) != (value != "") || IsInvalidText(value)
	}
	invalid = invalid || a.Arguments != nil && !slices.Contains(t.params, "arguments")
	invalid = invalid || a.Purpose != "" && !slices.Contains(t.params, "purpose") || IsInvalidText(a.Purpose)
	a.Arguments = unquote(a.Arguments)
	invalid = invalid || len(a.Arguments) > 0 && !json.Valid(a.Arguments)
	if invalid {
		return a, BadRequest(fmt.Sprintf("%s takes %q, as its schema says", t.Name, t.params))
	}
	return a, nil
}
