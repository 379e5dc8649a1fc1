package client

import (
	"context"
	"maps"
	"net/http"
	"net/url"

	"github.com/doorsill/doorsill/api"
)

func formatQuery(f api.Format) url.Values { return url.Values{"format": {string(f)}} }

// Tools is like [Agent.Actions], and also returns the tool definitions in a provider's format.
func (a Agent) Tools(ctx context.Context, f api.Format) (api.Catalogue, error) {
	return call[api.Catalogue](ctx, Door(a), get("/v0/actions", formatQuery(f)))
}

// OpenTurnIn is like [Agent.OpenTurn], and also returns the tool definitions in a provider's format.
func (a Agent) OpenTurnIn(ctx context.Context, f api.Format, run string, t api.NewTurn) (api.Turn, error) {
	r := post(runPath(run, "/turns"), t)
	r.query = formatQuery(f)
	return call[api.Turn](ctx, Door(a), r)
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
	r := post("/v0/tool-calls", reply)
	r.query, r.idempotencyKey, r.replyStatuses = formatQuery(f), o.IdempotencyKey, []int{http.StatusUnprocessableEntity}
	maps.Copy(r.query, waitQuery(o.Wait))
	r.query = addNonZero(r.query, map[string]string{"run": o.Run, "case": o.Case, "purpose": o.Purpose, "prompt": o.Prompt, "adapter": o.Adapter})
	r.query = addNonZero(r.query, map[string]int64{"turn": o.Turn, "case_version": o.CaseVersion, "max_data": o.MaxData})
	return call[api.ToolResults](ctx, Door(a), r)
}
