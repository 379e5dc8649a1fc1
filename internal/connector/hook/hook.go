// Package hook has the kinds of destination that a notification can go to. Each
// spells a [connector.Notification] for its receiver and reads the answer. None knows of intents,
// and none sends twice.
package hook

import (
	"context"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

// Kinds is all of them.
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

// httpStatus is that of the answer, or empty if none came.
func httpStatus(o connector.Outcome) string {
	if o.Delivery != connector.Answered {
		return ""
	}
	return canon.Text(o.Result["status"])
}

// sanitizeOutcome leaves nothing in an outcome of what the receiver wrote.
func sanitizeOutcome(o connector.Outcome, refused bool) connector.Outcome {
	o.Result = canon.Object{"ok": connector.NotificationDelivered(o), "refused": refused}
	return o
}
