// Package hook implements the destinations for notifications: webhooks and Slack. Each formats a
// [connector.Notification] for its receiver, posts it at most once, and classifies the answer. Retries are up to the
// caller. Start with [Kinds].
package hook

import (
	"context"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

// Kinds lists every kind of destination.
var Kinds = []*connector.Kind{{Name: "webhook", Open: openWebhook}, {Name: "slack", Open: openSlack}}

// sender is an opened destination.
type sender struct {
	*http.Poster
	send func(context.Context, connector.Notification) connector.Outcome
}

func (c sender) Do(ctx context.Context, request canon.Object) connector.Outcome {
	return c.send(ctx, request["message"].(connector.Notification))
}

// sanitizeOutcome replaces the result with the fields ok and refused, so that nothing the receiver wrote is passed on.
// The notification is refused if the answer has one of the given HTTP statuses.
func sanitizeOutcome(o connector.Outcome, refusals ...string) connector.Outcome {
	refused := slices.Contains(refusals, canon.Text(o.Result["status"]))
	o.Result = canon.Object{"ok": connector.NotificationDelivered(o), "refused": refused}
	return o
}
