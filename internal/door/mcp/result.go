package mcp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

func text(message string) []sdk.Content { return []sdk.Content{&sdk.TextContent{Text: message}} }

// errorResult is the tool result of a call that got no decision.
func errorResult(err error) *sdk.CallToolResult {
	message, _ := toolbox.DescribeError(err)
	return &sdk.CallToolResult{IsError: true, Content: text(message)}
}

// result converts a decision to a tool result. Unless the decision's status is 200, the result is an error and has no
// structured content.
func (d *Door) result(action api.Action, decision api.Decision) *sdk.CallToolResult {
	r := &sdk.CallToolResult{IsError: decision.Status() != http.StatusOK}
	data, content, i := decision.Result, decision.Content, decision.Intent
	if decision.Content != nil {
		decision.Result, decision.Content = nil, nil // do not repeat the content, which may be megabytes, in _meta
	}
	if i != nil {
		data, content, decision.Intent = i.Result, i.Content, new(*i)
		decision.Intent.Content = nil
	}
	r.Meta = sdk.Meta{metaDecision: decision}
	switch {
	case r.IsError:
		media := slices.DeleteFunc(blocks(content, nil), isText) // the reasons already include the target's text
		r.Content = slices.Concat(text(d.Formatter().ExplainNoResult(&d.offer.Load().Set, decision)), media)
		return r
	case decision.Duplicate: // omit structured content, because some clients would then hide the text from the model
		r.Content = slices.Concat(text(toolbox.DescribeDuplicate(action, *i)), blocks(content, data))
		return r
	}
	r.Content = blocks(content, data)
	if i != nil && (content == nil || toolbox.FailedAttempts(*i) != "") {
		r.Content = appendNote(r.Content, d.Formatter().DescribeIntent(*i))
	}
	cutOff := toolbox.PartialOutputNote(decision)
	if cutOff != "" && i == nil {
		r.Content = appendNote(r.Content, cutOff)
	}
	if len(data) > 0 && data[0] == '{' && ((content == nil || content.Structured) && cutOff == "" || action.MCP.Output != nil) {
		r.StructuredContent = data
	}
	return r
}

func isText(c sdk.Content) bool { _, is := c.(*sdk.TextContent); return is }

// blocks returns the target's own content blocks or, if there are none, the data as text. It skips a block that the SDK
// cannot decode, and adds a note that says so.
func blocks(content *api.Content, data json.RawMessage) []sdk.Content {
	var received []json.RawMessage
	if content != nil {
		_ = json.Unmarshal(content.Blocks, &received) // on failure there are no blocks
	}
	var known []sdk.Content
	for _, block := range received {
		var one sdk.CallToolResult
		if err := json.Unmarshal(slices.Concat([]byte(`{"content":[`), block, []byte(`]}`)), &one); err == nil {
			known = append(known, one.Content...)
		}
	}
	lost := len(received) - len(known)
	if known == nil {
		known = asText(data)
	}
	if lost > 0 {
		return appendNote(known,
			fmt.Sprintf("Doorsill left out %d of the %d content blocks, whose type or form it does not know.\n", lost, len(received)))
	}
	return known
}

// appendNote adds Doorsill's own text on a new line, because some clients concatenate text blocks without a separator.
func appendNote(content []sdk.Content, message string) []sdk.Content {
	if len(content) > 0 {
		message = "\n" + message
	}
	return append(content, text(message)...)
}

func asText(data json.RawMessage) []sdk.Content {
	if len(data) == 0 || string(data) == "null" {
		return []sdk.Content{}
	}
	var message string
	if err := json.Unmarshal(data, &message); err == nil {
		return text(message)
	}
	return text(string(data))
}
