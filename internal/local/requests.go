package local

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

// The methods in this file are the backend of the wrap's MCP door. Each forwards one request to
// the agent door of the background server.

// forward makes a request. It retries once if the server had stopped before the request was sent.
func forward[T any](ctx context.Context, l *link, request func(client.Agent) (T, error)) (reply T, err error) {
	for range 2 {
		conn, notReady := l.acquire(ctx)
		if notReady != nil { // nothing was sent, so report a refusal and not an unknown outcome
			return reply, &api.Problem{
				Status: http.StatusFailedDependency, Detail: "the user must fix this first: " + notReady.Error(),
			}
		}
		reply, err = request(conn.agent)
		conn.requests.Done()
		if !errors.Is(err, errNotConnected) || ctx.Err() != nil {
			break
		}
	}
	return reply, err
}

// resolvePaths makes relative paths in the arguments absolute, the way this upstream would.
func (l *link) resolvePaths(ctx context.Context, action string, args json.RawMessage) (json.RawMessage, error) {
	args, err := l.paths.Load().Resolve(action, args, ReviewCaller(ctx, l.executor.connector.Load()))
	if err != nil {
		return nil, &api.Problem{Status: http.StatusUnprocessableEntity, Detail: err.Error()}
	}
	return args, nil
}

func (l *link) Actions(ctx context.Context) (api.Catalogue, error) {
	return forward(ctx, l, func(a client.Agent) (api.Catalogue, error) { return a.Actions(ctx) })
}

func (l *link) ReadState(ctx context.Context, query api.StateQuery) (api.Snapshot, error) {
	return forward(ctx, l, func(a client.Agent) (_ api.Snapshot, err error) {
		query.Args, err = l.resolvePaths(ctx, query.Action, query.Args)
		if err != nil {
			return api.Snapshot{}, err
		}
		return a.ReadState(ctx, query)
	})
}

func (l *link) Propose(ctx context.Context, p api.Proposal, options client.Options) (api.Decision, error) {
	return forward(ctx, l, func(a client.Agent) (_ api.Decision, err error) {
		p.Args, err = l.resolvePaths(ctx, p.Action, p.Args)
		if err != nil {
			return api.Decision{}, err
		}
		return a.Propose(ctx, p, options)
	})
}

func (l *link) Intent(ctx context.Context, id string, wait time.Duration) (api.Intent, error) {
	return forward(ctx, l, func(a client.Agent) (api.Intent, error) { return a.Intent(ctx, id, wait) })
}

func (l *link) Cancel(ctx context.Context, id string) (api.Intent, error) {
	return forward(ctx, l, func(a client.Agent) (api.Intent, error) { return a.Cancel(ctx, id) })
}

func (l *link) Case(ctx context.Context, id, purpose string) (api.CaseFile, error) {
	return forward(ctx, l, func(a client.Agent) (api.CaseFile, error) { return a.Case(ctx, id, purpose) })
}

func (l *link) Unresolved(ctx context.Context, page client.Page) (api.IntentPage, error) {
	return forward(ctx, l, func(a client.Agent) (api.IntentPage, error) { return a.Unresolved(ctx, page) })
}
