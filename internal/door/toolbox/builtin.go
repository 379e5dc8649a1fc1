package toolbox

import (
	"encoding/json"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/toolname"
)

// The built-in tools.
const (
	ReadState  = toolname.BuiltinPrefix + "read_state"
	Follow     = toolname.BuiltinPrefix + "follow"
	Cancel     = toolname.BuiltinPrefix + "cancel"
	Unresolved = toolname.BuiltinPrefix + "unresolved"
	Repeat     = toolname.BuiltinPrefix + "repeat"
	ReadCase   = toolname.BuiltinPrefix + "read_case"
)

// MostUnresolved is how many intents [Unresolved] lists.
const MostUnresolved = 50

// Asked is the arguments of any built-in tool.
type Asked struct {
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

// BuiltIn is a tool that Doorsill answers itself.
type BuiltIn struct {
	Name, Description string
	takes             []string
	Changes           bool
}

// BuiltIns lists them.
func BuiltIns() []BuiltIn {
	return []BuiltIn{
		{ReadState, "Read the facts that a call of another tool would be decided on. A later call of it is refused if they have changed since. " +
			"Only the arguments that name the thing are needed.", []string{"tool", "arguments"}, false},
		{Follow, "Wait for an earlier call that was pending, and get its outcome. It sends nothing.", []string{"intent"}, false},
		{Cancel, "Withdraw an earlier call that is still pending. What has been sent cannot be called back.", []string{"intent"}, true},
		{Unresolved, "List the earlier calls that wait for approval, are under way, or whose outcome is unknown.", []string{}, false},
		{Repeat, "Do once more, on purpose, what a call answered was already done. Use it only if the user wants the effect twice.",
			[]string{"intent", "tool", "arguments"}, true},
		{ReadCase, "Read a case before you act on it: its version and data, the claims that a call may cite, and what is pending, in doubt or done.",
			[]string{"case", "purpose"}, false},
	}
}

// BuiltInNamed is nil for any other tool.
func BuiltInNamed(name string) *BuiltIn {
	for _, t := range BuiltIns() {
		if t.Name == name {
			return &t
		}
	}
	return nil
}

// Input is the schema of its arguments.
func (t BuiltIn) Input() json.RawMessage {
	properties := canon.Object{}
	for _, name := range t.takes {
		properties[name] = parameters[name]
	}
	return canon.Bytes(canon.Object{"type": "object", "properties": properties, "required": t.takes, "additionalProperties": false})
}

// Read checks a call's arguments.
func (t BuiltIn) Read(raw json.RawMessage) (a Asked, err error) {
	faulty := len(raw) > 0 && jsonv2.Unmarshal(raw, &a, jsonv2.RejectUnknownMembers(true)) != nil
	for name, value := range map[string]string{"intent": a.Intent, "tool": a.Tool, "case": a.Case} {
		faulty = faulty || slices.Contains(t.takes, name) != (value != "") || Unfit(value)
	}
	faulty = faulty || a.Arguments != nil && !slices.Contains(t.takes, "arguments")
	faulty = faulty || a.Purpose != "" && !slices.Contains(t.takes, "purpose") || Unfit(a.Purpose)
	if spelled := ""; json.Unmarshal(a.Arguments, &spelled) == nil { // models often send an object as its text
		a.Arguments, faulty = json.RawMessage(spelled), faulty || spelled != "" && !json.Valid([]byte(spelled))
	}
	if faulty {
		return a, Invalid(fmt.Sprintf("%s takes %q, as its schema says", t.Name, t.takes))
	}
	return a, nil
}
