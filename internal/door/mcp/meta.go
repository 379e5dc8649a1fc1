package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

// The keys of _meta that are ours start with metaPrefix. Any that is not named here, such as a claim of approval, is ignored.
const (
	metaPrefix   = "doorsill/"
	metaDecision = metaPrefix + "decision"
)

var (
	runs         = regexp.MustCompile(`^[\w.:-]{0,128}$`)
	versions     = regexp.MustCompile(`^[!-~]{0,200}$`)
	traceparents = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)
	tracestates  = regexp.MustCompile(`^[ -~]{1,512}$`)
)

// proposal reads what a request brings besides its arguments.
// Given is what its model has put in the [toolbox.ContextArgument], and may be nil.
func proposal(meta map[string]any, given json.RawMessage) (api.Proposal, error) {
	var p api.Proposal
	for _, field := range []struct {
		name string
		into any
	}{
		{"state_hash", &p.StateHash}, {"purpose", &p.Purpose}, {"case", &p.Case}, {"case_version", &p.CaseVersion}, {"claims", &p.Claims}, {"repeat_of", &p.RepeatOf},
		{"run", &p.Run}, {"turn", &p.Turn}, {"model", &p.Model}, {"prompt", &p.Prompt}, {"adapter", &p.Adapter},
	} {
		if value := meta[metaPrefix+field.name]; value != nil {
			if text, _ := json.Marshal(value); json.Unmarshal(text, field.into) != nil {
				return p, toolbox.Invalid("_meta[\"" + metaPrefix + field.name + "\"] has the wrong type")
			}
		}
	}
	if !runs.MatchString(p.Run) || p.Turn < 0 || slices.ContainsFunc([]string{p.Model, p.Prompt, p.Adapter}, func(v string) bool { return !versions.MatchString(v) }) {
		return p, toolbox.Invalid("_meta takes a run of up to 128 letters, digits and _.:-, a turn from 1, and versions of up to 200 ASCII characters without spaces")
	}
	// W3C says to ignore a trace context that cannot be read.
	if parent, _ := meta["traceparent"].(string); traceparents.MatchString(parent) {
		p.Traceparent = parent
		if state, _ := meta["tracestate"].(string); tracestates.MatchString(state) {
			p.Tracestate = state
		}
	}
	return toolbox.Proposal(p, given)
}

// traced puts ctx in the trace of a request's own headers. In a session it has that of the request that opened it.
func traced(ctx context.Context, request sdk.Request) context.Context {
	header := cmp.Or(request.GetExtra(), new(sdk.RequestExtra)).Header
	return tracing.Under(tracing.Outside(ctx), header.Get(tracing.Parent), header.Get(tracing.State))
}
