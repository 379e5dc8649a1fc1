// Package hook has the kinds of destination that a notification can go to. Each
// spells a [Message] for its receiver and reads the answer. None knows of intents,
// and none sends twice.
package hook

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

// Kinds is all of them.
var Kinds = []*connector.Kind{{Name: "webhook", Open: openWebhook}, {Name: "slack", Open: openSlack}}

// The types of message.
const (
	AwaitingApproval = "intent.awaiting_approval"
	Escalated        = "intent.escalated"
	HistoryLost      = "database.history_lost"
	Test             = "notification.test"
)

// Message is one notification. Its JSON is the body of a webhook.
type Message struct {
	// ID is the same in every attempt.
	ID        string    `json:"-"`
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      Data      `json:"data"`
}

// Data is all that a receiver learns. Only Summary can hold what an agent or a target wrote.
type Data struct {
	Intent    string    `json:"intent,omitempty"`
	Action    string    `json:"action,omitempty"`
	State     string    `json:"state,omitempty"`
	Reasons   []string  `json:"reasons,omitempty"`
	Roles     []string  `json:"roles,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Summary   string    `json:"summary,omitempty"`
	Link      string    `json:"link"`
}

// Request is the message as a call of any of the kinds.
func (m Message) Request() canon.Object { return canon.Object{"message": m} }

// Delivered reports whether the receiver took the message.
func Delivered(o connector.Outcome) bool { return o.Result["ok"] == true }

// Refused reports whether the receiver said that sending it again is of no use.
func Refused(o connector.Outcome) bool { return o.Result["refused"] == true }

// sender is an opened destination.
type sender struct {
	poster *http.Poster
	send   func(context.Context, Message) connector.Outcome
}

func (c sender) Do(ctx context.Context, request canon.Object) connector.Outcome {
	return c.send(ctx, request["message"].(Message))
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
	o.Result = canon.Object{"ok": Delivered(o), "refused": refused}
	return o
}
