package mcp

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

const (
	// decideTimeout is how long the proposal of a cancelled request may continue, so that the door learns its intent's
	// id and can cancel it.
	decideTimeout = time.Second
	// cancelTimeout limits the request that cancels an intent.
	cancelTimeout = 30 * time.Second
)

// errCancelled has the same text as the SDK's cancellation cause, whose type is not exported.
var errCancelled = errors.New("request cancelled by the peer")

// cancelled reports whether the client sent notifications/cancelled for the request. A disconnect does not count.
func cancelled(ctx context.Context) bool {
	cause := context.Cause(ctx)
	return cause != nil && strings.HasPrefix(cause.Error(), errCancelled.Error())
}

// propose returns as soon as there is a decision, without waiting for its intent.
func (d *Door) propose(ctx context.Context, p api.Proposal) (api.Decision, error) {
	deciding, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	stop := context.AfterFunc(ctx, func() {
		if cancelled(ctx) {
			time.AfterFunc(decideTimeout, abort)
		} else {
			abort()
		}
	})
	defer stop()
	if ctx.Err() != nil {
		return api.Decision{}, ctx.Err()
	}
	return d.backend.Propose(deciding, p, client.Options{})
}

// cancelIntent cancels the intent of a cancelled request. That stops the intent only if it has not been sent yet.
func (d *Door) cancelIntent(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	_, err := d.backend.Cancel(ctx, id)
	if err != nil {
		d.Log.Warn("the client cancelled a call, but its intent could not be cancelled", "intent", id, "error", err)
	}
}
