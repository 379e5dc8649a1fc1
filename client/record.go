package client

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
)

// VerifierKeys lists the keys that check the log's checkpoints, newest first.
func (o Operator) VerifierKeys(ctx context.Context) (api.VerifierKeys, error) {
	return call[api.VerifierKeys](ctx, Door(o), get("/v0/evidence/keys", nil))
}

// Checkpoint is the signed head of a log that has every event so far.
func (o Operator) Checkpoint(ctx context.Context) (api.Checkpoint, error) {
	return call[api.Checkpoint](ctx, Door(o), get("/v0/evidence/checkpoint", nil))
}

// Export is the whole log, as [evidence.Verifier] reads it. The caller closes it.
func (o Operator) Export(ctx context.Context) (io.ReadCloser, error) {
	return o.lines(ctx, "/v0/evidence/export")
}

// Receipts is one intent's events with their proofs and its receipts, in the same format. The caller closes it.
func (o Operator) Receipts(ctx context.Context, id string) (io.ReadCloser, error) {
	return o.lines(ctx, intentPath(id, "receipts"))
}

func (o Operator) lines(ctx context.Context, path string) (io.ReadCloser, error) {
	response, err := Door(o).send(ctx, get(path, nil))
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") == "application/jsonl" {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // it is a failure either way
	return nil, Door(o).failure(response, body)
}

// Envelope is an intent as one document.
func (o Operator) Envelope(ctx context.Context, id string) (evidence.Envelope, error) {
	return call[evidence.Envelope](ctx, Door(o), get(intentPath(id, "envelope"), nil))
}

// Feed is the events after a cursor, oldest first. If there are none yet, it waits for some.
func (o Operator) Feed(ctx context.Context, page Page, wait time.Duration) (api.Feed, error) {
	query := page.query()
	query.Set("wait", wait.String())
	return call[api.Feed](ctx, Door(o), get("/v0/events", query))
}

// Search finds intents, refusals and reads, newest first.
func (o Operator) Search(ctx context.Context, s api.Search, page Page) (api.StoryPage, error) {
	query := page.query()
	query = with(query, map[string]string{
		"principal": s.Principal, "action": s.Action, "resource": s.Resource, "case": s.Case, "trace": s.Trace, "state": strings.Join(s.States, ","),
	})
	for name, t := range map[string]time.Time{"since": s.Since, "until": s.Until} {
		if !t.IsZero() {
			query.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	return call[api.StoryPage](ctx, Door(o), get("/v0/search", query))
}

// Erase erases content. While the reply has a Next, there is more.
func (o Operator) Erase(ctx context.Context, e api.Erasure) (api.Erased, error) {
	return call[api.Erased](ctx, Door(o), post("/v0/evidence/erase", e))
}
