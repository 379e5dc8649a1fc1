package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/doorsill/doorsill/api"
)

func formatQuery(f api.Format) url.Values { return url.Values{"format": {string(f)}} }

// Tools is like [Agent.Actions], and also returns the tool definitions in a provider's format.
func (a Agent) Tools(ctx context.Context, f api.Format) (api.Catalogue, error) {
	return get[api.Catalogue](ctx, a, "/v0/actions", formatQuery(f))
}

// OpenTurnIn is like [Agent.OpenTurn], and also returns the tool definitions in a provider's format.
func (a Agent) OpenTurnIn(ctx context.Context, f api.Format, run string, t api.NewTurn) (api.Turn, error) {
	return call[api.Turn](ctx, a, postRequest(runPath(run, "/turns"), formatQuery(f), t))
}

// ReplyOptions are the runtime's settings for every call in a model's reply. They override values that the model gives.
type ReplyOptions struct {
	Options
	Run, Case, Purpose, Prompt, Adapter string
	Turn, CaseVersion                   int64
	// MaxData limits the bytes of data in each result. Zero means the server's default.
	MaxData int64
}

// ToolCalls submits a provider's unmodified reply, either JSON or an event stream, and returns the results of its tool
// calls. A truncated or malformed reply is not an error: the results have a Failure instead.
func (a Agent) ToolCalls(ctx context.Context, f api.Format, reply []byte, o ReplyOptions) (api.ToolResults, error) {
	r := postRequest("/v0/tool-calls", formatQuery(f), reply, http.StatusUnprocessableEntity)
	r.idempotencyKey = o.IdempotencyKey
	r.query.Set("wait", o.Wait.String())
	addNonZero(r.query, map[string]string{"run": o.Run, "case": o.Case, "purpose": o.Purpose, "prompt": o.Prompt, "adapter": o.Adapter})
	addNonZero(r.query, map[string]int64{"turn": o.Turn, "case_version": o.CaseVersion, "max_data": o.MaxData})
	return call[api.ToolResults](ctx, a, r)
}
