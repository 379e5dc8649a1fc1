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

// VerifierKeys lists the public keys that verify the log's checkpoints, newest first.
func (o Operator) VerifierKeys(ctx context.Context) (api.VerifierKeys, error) {
	return get[api.VerifierKeys](ctx, o, "/v0/evidence/keys", nil)
}

// Checkpoint returns a signed checkpoint that covers every event so far.
func (o Operator) Checkpoint(ctx context.Context) (api.Checkpoint, error) {
	return get[api.Checkpoint](ctx, o, "/v0/evidence/checkpoint", nil)
}

// Export streams the whole log in the format that [evidence.Verifier] reads. The caller must close the reader.
func (o Operator) Export(ctx context.Context) (io.ReadCloser, error) {
	return o.streamLines(ctx, "/v0/evidence/export")
}

// Receipts streams one intent's events, their inclusion proofs and its receipts, in the format of an export. The caller
// must close the reader.
func (o Operator) Receipts(ctx context.Context, id string) (io.ReadCloser, error) {
	return o.streamLines(ctx, intentPath(id, "receipts"))
}

func (o Operator) streamLines(ctx context.Context, path string) (io.ReadCloser, error) {
	response, err := Door(o).send(ctx, request{method: http.MethodGet, path: path})
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") == "application/jsonl" {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // the request has failed, whether or not this read does
	return nil, Door(o).decodeError(response, body)
}

// Envelope returns everything in the record about an intent, as one document.
func (o Operator) Envelope(ctx context.Context, id string) (evidence.Envelope, error) {
	return get[evidence.Envelope](ctx, o, intentPath(id, "envelope"), nil)
}

// Feed returns the events after a cursor, oldest first. If there are none yet, it blocks for up to wait.
func (o Operator) Feed(ctx context.Context, page Page, wait time.Duration) (api.Feed, error) {
	query := page.query()
	query.Set("wait", wait.String())
	return get[api.Feed](ctx, o, "/v0/events", query)
}

// Search finds intents, refusals and reads, newest first.
func (o Operator) Search(ctx context.Context, s api.Search, page Page) (api.StoryPage, error) {
	query := addNonZero(page.query(), map[string]string{
		"principal": s.Principal, "action": s.Action, "resource": s.Resource, "case": s.Case, "trace": s.Trace, "state": strings.Join(s.States, ","),
	})
	for name, t := range map[string]time.Time{"since": s.Since, "until": s.Until} {
		if !t.IsZero() {
			query.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	return get[api.StoryPage](ctx, o, "/v0/search", query)
}

// Erase erases content from the record. If the reply has a Next, call it again with that as After.
func (o Operator) Erase(ctx context.Context, e api.Erasure) (api.Erased, error) {
	return post[api.Erased](ctx, o, "/v0/evidence/erase", e)
}
