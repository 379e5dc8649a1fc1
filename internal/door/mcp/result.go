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

func text(words string) []sdk.Content { return []sdk.Content{&sdk.TextContent{Text: words}} }

// failure is for a request that came to no decision.
func failure(err error) *sdk.CallToolResult {
	words, _ := toolbox.Failure(err)
	return &sdk.CallToolResult{IsError: true, Content: text(words)}
}

// result is a decision as a tool's result. Anything short of status 200 is an error, with no structured content.
func (d *Door) result(action api.Action, decision api.Decision) *sdk.CallToolResult {
	r := &sdk.CallToolResult{IsError: decision.Status() != http.StatusOK}
	data, content, i := decision.Result, decision.Content, decision.Intent
	if decision.Content != nil {
		decision.Result, decision.Content = nil, nil // it may be megabytes, and is here once already
	}
	if i != nil {
		data, content, decision.Intent = i.Result, i.Content, new(*i)
		decision.Intent.Content = nil
	}
	r.Meta = (sdk.Meta{metaDecision: decision})
	switch {
	case r.IsError:
		r.Content = slices.Concat(text(d.Voice().Setback(&d.offer.Load().Box, decision)), slices.DeleteFunc(blocks(content, nil), isText)) // its text is among the reasons
		return r
	case decision.Duplicate: // some clients show a model only the structured content, where there is any
		r.Content = slices.Concat(text(toolbox.Duplicate(action, *i)), blocks(content, data))
		return r
	}
	r.Content = blocks(content, data)
	if i != nil && (content == nil || toolbox.Troubles(*i) != "") {
		r.Content = remark(r.Content, d.Voice().Standing(*i))
	}
	cutOff := toolbox.CutOff(decision)
	if cutOff != "" && i == nil {
		r.Content = remark(r.Content, cutOff)
	}
	if len(data) > 0 && data[0] == '{' && ((content == nil || content.Structured) && cutOff == "" || action.MCP.Output != nil) {
		r.StructuredContent = data
	}
	return r
}

func isText(c sdk.Content) bool { _, is := c.(*sdk.TextContent); return is }

// blocks is the target's own content, or else the data as text. A block that cannot be passed on leaves the others.
func blocks(content *api.Content, data json.RawMessage) []sdk.Content {
	var came []json.RawMessage
	if content != nil {
		_ = json.Unmarshal(content.Blocks, &came) // then there are none
	}
	var known []sdk.Content
	for _, block := range came {
		var one sdk.CallToolResult
		if json.Unmarshal(slices.Concat([]byte(`{"content":[`), block, []byte(`]}`)), &one) == nil {
			known = append(known, one.Content...)
		}
	}
	lost := len(came) - len(known)
	if known == nil {
		known = asText(data)
	}
	if lost > 0 {
		return remark(known, fmt.Sprintf("Doorsill left out %d of the %d content blocks, whose type or form it does not know.\n", lost, len(came)))
	}
	return known
}

// remark adds our words on a line of their own, since some clients join text blocks with nothing between.
func remark(content []sdk.Content, words string) []sdk.Content {
	if len(content) > 0 {
		words = "\n" + words
	}
	return append(content, text(words)...)
}

func asText(data json.RawMessage) []sdk.Content {
	var words string
	switch {
	case len(data) == 0 || string(data) == "null":
		return []sdk.Content{}
	case json.Unmarshal(data, &words) == nil:
		return text(words)
	}
	return text(string(data))
}
