package api

import (
	"encoding/json"
	"slices"
)

// Catalogue lists the actions that a grant is offered.
type Catalogue struct {
	Actions  []Action        `json:"actions"`
	Withheld []Withheld      `json:"withheld,omitempty" doc:"Granted actions that are not offered now, each with the reason."`
	Cases    bool            `json:"cases,omitzero" doc:"True if the grant, one of its actions or the release uses cases."`
	Case     string          `json:"case,omitempty" doc:"The one case that the grant is limited to."`
	Purposes []string        `json:"purposes,omitempty" doc:"The purposes that the grant is limited to."`
	Tools    json.RawMessage `json:"tools,omitzero" doc:"If a format was requested, the actions and built-in tools as that provider's tool definitions."`
}

// Action is one entry of a catalogue.
type Action struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	Effect       string          `json:"effect" enum:"read,reversible,irreversible"`
	Input        json.RawMessage `json:"input" doc:"The JSON Schema of the arguments."`
	Needs        []string        `json:"needs,omitempty" doc:"What a proposal must include besides its arguments."`
	Purposes     []string        `json:"purposes,omitempty"`
	CaseStatuses []string        `json:"case_statuses,omitempty" doc:"A proposal must name a case that has one of these statuses."`
	Claims       []string        `json:"claims,omitempty" doc:"A proposal must cite a claim of each of these kinds."`
	After        []string        `json:"after,omitempty" doc:"The action is offered only in a run in which these actions have succeeded."`
	Identified   bool            `json:"identified,omitzero" doc:"True if the contract has an identity, so the action cannot be repeated with repeat_of."`
	MCP          Offer           `json:"mcp,omitzero"`
}

// NeedsCase reports whether a proposal must name a case.
func (a Action) NeedsCase() bool {
	return slices.Contains(a.Needs, "case") || len(a.CaseStatuses) > 0 || len(a.Claims) > 0
}

// Withheld is a granted action that cannot be proposed at the moment.
type Withheld struct {
	Action
	Reason Reason `json:"reason"`
}

// Offer describes how the MCP door presents an action.
type Offer struct {
	Name        string          `json:"name,omitempty" doc:"The tool's name, if it is not derived from the action's name."`
	Title       string          `json:"title,omitempty"`
	Annotations map[string]bool `json:"annotations,omitempty"`
	Output      json.RawMessage `json:"output,omitzero" doc:"The JSON Schema of a read's result."`
	Method      string          `json:"method,omitempty" doc:"The MCP method that the action answers. If set, the action is not listed as a tool."`
}

// The MCP methods, other than the tool methods, that a read action can call or answer.
const (
	ListResources = "resources/list"
	ListTemplates = "resources/templates/list"
	ReadResource  = "resources/read"
	ListPrompts   = "prompts/list"
	GetPrompt     = "prompts/get"
	Complete      = "completion/complete"
)

// Methods returns the MCP methods that a read action can call or answer.
func Methods() []string {
	return []string{ListResources, ListTemplates, ReadResource, ListPrompts, GetPrompt, Complete}
}

// Content is the unmodified response of an MCP server. It is omitted if the contract has `returns`.
type Content struct {
	Blocks     json.RawMessage `json:"blocks" doc:"MCP content blocks: text, images, audio and resources."`
	Structured bool            `json:"structured,omitzero" doc:"True if the server returned the result as structured content."`
	Code       int64           `json:"code,omitzero" doc:"The JSON-RPC error code, if the response was an error."`
}
