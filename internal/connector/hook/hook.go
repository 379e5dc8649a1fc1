// Package hook implements the destinations for notifications: webhooks and Slack. Each formats a
// [connector.Notification] for its receiver, posts it at most once, and classifies the answer. Retries are up to the
// caller. Start with [Kinds].
package hook

import (
	"context"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

// Kinds lists every kind of destination.
var Kinds = []*connector.Kind{{Name: "webhook", Open: openWebhook}, {Name: "slack", Open: openSlack}}

// sender is an opened destination.
type sender struct {
	poster *http.Poster
	send   func(context.Context, connector.Notification) connector.Outcome
}

func (c sender) Do(ctx context.Context, request canon.Object) connector.Outcome {
	return c.send(ctx, request["message"].(connector.Notification))
}

func (c sender) Close() { c.poster.Close() }

// httpStatus returns the status of the answer, or "" if there was none.
func httpStatus(o connector.Outcome) string {
	if o.Delivery != connector.Answered {
		return ""
	}
	return canon.Text(o.Result["status"])
}

// sanitizeOutcome replaces the result with the fields ok and refused, so that nothing the receiver wrote is passed on.
func sanitizeOutcome(o connector.Outcome, refused bool) connector.Outcome {
	o.Result = canon.Object{"ok": connector.NotificationDelivered(o), "refused": refused}
	return o
}
