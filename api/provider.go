package api

import "encoding/json"

// Format identifies a model provider's JSON format for tool definitions, calls and results.
type Format string

// The supported provider formats.
const (
	OpenAIChat      Format = "openai-chat"
	OpenAIResponses Format = "openai-responses"
	Anthropic       Format = "anthropic"
	Gemini          Format = "gemini"
)

// Formats returns the supported provider formats.
func Formats() []Format { return []Format{OpenAIChat, OpenAIResponses, Anthropic, Gemini} }

// ToolResults holds the results of the tool calls in one reply of a model.
type ToolResults struct {
	Decisions []Decision        `json:"decisions" doc:"One for each call that was proposed, in order."`
	Calls     []ToolCall        `json:"calls" doc:"Every call, including calls of built-in tools. If this is empty and there is no failure, the model called no tool."`
	Messages  []json.RawMessage `json:"messages" doc:"The messages to append to the conversation: the model's reply, and then the results of its calls."`
	Failure   *AssemblyFailure  `json:"failure,omitempty" doc:"Set if the reply could not be used. None of its calls was processed."`
}

// ToolCall is one tool call in a model's reply, with its result.
type ToolCall struct {
	ID        string `json:"id,omitempty" doc:"The provider's id for the call. It plays no part in detecting duplicates."`
	Tool      string `json:"tool"`
	Candidate string `json:"candidate,omitempty"`
	OK        bool   `json:"ok"`
	Result    string `json:"result" doc:"The JSON text that the model receives."`
}

// ToolResult is the JSON that the model receives for one tool call.
type ToolResult struct {
	// Status is the intent's state, or the verdict of a refused proposal. Otherwise it is "answered" or "failed" for a
	// read, "refused" for an invalid call, or "unanswered" if Doorsill could not answer.
	Status string `json:"status"`
	// Message explains the status, and says what is safe to do next.
	Message string `json:"message"`
	// Lasting is set for a refusal. It is true if retrying later will not help.
	Lasting *bool   `json:"lasting,omitempty"`
	Source  *Source `json:"source,omitempty"`
	// Data is the target's response. If it is too long, DataStart has the start of its JSON text instead, and DataBytes
	// its full length.
	Data      json.RawMessage `json:"data,omitzero"`
	DataStart string          `json:"data_start,omitempty"`
	DataBytes int             `json:"data_bytes,omitzero"`
}

// Source says where a result came from.
type Source struct {
	Action    string `json:"action,omitempty"`
	Candidate string `json:"candidate,omitempty"`
	Intent    string `json:"intent,omitempty"`
	Case      string `json:"case,omitempty"`
	Connector string `json:"connector,omitempty"`
	// At is when the change was last sent or, if nothing was sent, when Doorsill answered.
	At string `json:"at"`
}

// AssemblyFailure explains why no tool call could be taken from a model's reply.
type AssemblyFailure struct {
	Code    Code   `json:"code" enum:"truncated,unfinished,filtered,provider_error,malformed,too_large"`
	Message string `json:"message"`
	Retry   string `json:"retry" enum:"safe,after_change,never" doc:"Whether to ask the model again: with the same input (safe), with the messages appended (after_change), or not at all (never)."`
}

// The codes of an [AssemblyFailure].
const (
	Truncated     Code = "truncated"
	Unfinished    Code = "unfinished"
	Filtered      Code = "filtered"
	ProviderError Code = "provider_error"
	Malformed     Code = "malformed"
	TooLarge      Code = "too_large"
)
