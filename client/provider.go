package client

import (
	"context"
	"maps"
	"net/http"
	"net/url"

	"github.com/doorsill/doorsill/api"
)

func inFormat(f api.Format) url.Values { return url.Values{"format": {string(f)}} }

// Tools is [Agent.Actions], with Tools in a provider's format.
func (a Agent) Tools(ctx context.Context, f api.Format) (api.Catalogue, error) {
	return call[api.Catalogue](ctx, Door(a), get("/v0/actions", inFormat(f)))
}

// OpenTurnIn is [Agent.OpenTurn], with Tools in a provider's format.
func (a Agent) OpenTurnIn(ctx context.Context, f api.Format, run string, t api.NewTurn) (api.Turn, error) {
	r := post(runPath(run, "/turns"), t)
	r.query = inFormat(f)
	return call[api.Turn](ctx, Door(a), r)
}

// ReplyOptions is what a runtime says of every call in a reply. It outranks what the model says.
type ReplyOptions struct {
	Options
	Run, Case, Purpose, Prompt, Adapter string
	Turn, CaseVersion                   int64
	// MaxData is how many bytes of data a result may have. Zero is the usual bound.
	MaxData int64
}

// ToolCalls takes a provider's reply as it came, whole or streamed, and has its calls decided.
// A reply that yields none because it is cut or broken is not an error: the results have a Failure.
func (a Agent) ToolCalls(ctx context.Context, f api.Format, reply []byte, o ReplyOptions) (api.ToolResults, error) {
	r := post("/v0/tool-calls", reply)
	r.query, r.key, r.also = inFormat(f), o.IdempotencyKey, []int{http.StatusUnprocessableEntity}
	maps.Copy(r.query, waiting(o.Wait))
	r.query = with(r.query, map[string]string{"run": o.Run, "case": o.Case, "purpose": o.Purpose, "prompt": o.Prompt, "adapter": o.Adapter})
	r.query = with(r.query, map[string]int64{"turn": o.Turn, "case_version": o.CaseVersion, "max_data": o.MaxData})
	return call[api.ToolResults](ctx, Door(a), r)
}
