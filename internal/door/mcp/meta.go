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

// Doorsill's keys in _meta start with metaPrefix. Any key that proposalFromMeta does not list, such as one that claims
// an approval, is ignored.
const (
	metaPrefix   = "doorsill/"
	metaDecision = metaPrefix + "decision"
)

var (
	runPattern         = regexp.MustCompile(`^[\w.:-]{0,128}$`)
	versionPattern     = regexp.MustCompile(`^[!-~]{0,200}$`)
	traceparentPattern = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)
	tracestatePattern  = regexp.MustCompile(`^[ -~]{1,512}$`)
)

// proposalFromMeta returns a proposal with everything but its action and arguments. The modelContext is the model's
// [toolbox.ContextArgument], and may be nil.
func proposalFromMeta(meta map[string]any, modelContext json.RawMessage) (api.Proposal, error) {
	var p api.Proposal
	for _, field := range []struct {
		name string
		into any
	}{
		{"state_hash", &p.StateHash}, {"purpose", &p.Purpose}, {"case", &p.Case}, {"case_version", &p.CaseVersion},
		{"claims", &p.Claims}, {"repeat_of", &p.RepeatOf},
		{"run", &p.Run}, {"turn", &p.Turn}, {"model", &p.Model}, {"prompt", &p.Prompt}, {"adapter", &p.Adapter},
	} {
		if value := meta[metaPrefix+field.name]; value != nil {
			encoded, _ := json.Marshal(value)
			if err := json.Unmarshal(encoded, field.into); err != nil {
				return p, toolbox.BadRequest("_meta[\"" + metaPrefix + field.name + "\"] has the wrong type")
			}
		}
	}
	invalidVersion := func(v string) bool { return !versionPattern.MatchString(v) }
	if !runPattern.MatchString(p.Run) || p.Turn < 0 || slices.ContainsFunc([]string{p.Model, p.Prompt, p.Adapter}, invalidVersion) {
		return p, toolbox.BadRequest("_meta takes a run of up to 128 letters, digits and _.:-, a turn from 1, " +
			"and versions of up to 200 ASCII characters without spaces")
	}
	// The W3C specification says to ignore an invalid trace context.
	if parent, _ := meta["traceparent"].(string); traceparentPattern.MatchString(parent) {
		p.Traceparent = parent
		if state, _ := meta["tracestate"].(string); tracestatePattern.MatchString(state) {
			p.Tracestate = state
		}
	}
	return toolbox.MergeContext(p, modelContext)
}

// withTrace puts ctx in the trace that the request's own headers name. In a session, ctx arrives with the trace of the
// request that opened the session.
func withTrace(ctx context.Context, request sdk.Request) context.Context {
	header := cmp.Or(request.GetExtra(), new(sdk.RequestExtra)).Header
	return tracing.WithParent(tracing.WithoutTrace(ctx), header.Get(tracing.Parent), header.Get(tracing.State))
}
