package connector

import (
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// The types of [Notification].
const (
	NotifyAwaitingApproval = "intent.awaiting_approval"
	NotifyEscalated        = "intent.escalated"
	NotifyHistoryLost      = "database.history_lost"
	NotifyTest             = "notification.test"
)

// Notification is a message for a notification destination, such as Slack. Its JSON is the body of a webhook.
type Notification struct {
	// ID is the same in every attempt.
	ID        string           `json:"-"`
	Type      string           `json:"type"`
	Timestamp time.Time        `json:"timestamp"`
	Data      NotificationData `json:"data"`
}

// NotificationData is everything that a receiver learns. Only Summary can contain text from an agent or a target.
type NotificationData struct {
	Intent    string    `json:"intent,omitempty"`
	Action    string    `json:"action,omitempty"`
	State     string    `json:"state,omitempty"`
	Reasons   []string  `json:"reasons,omitempty"`
	Roles     []string  `json:"roles,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Summary   string    `json:"summary,omitempty"`
	Link      string    `json:"link"`
}

// Request returns the request that makes a destination's [Connector] send the notification.
func (n Notification) Request() canon.Object { return canon.Object{"message": n} }

// NotificationDelivered reports whether the receiver accepted a notification.
func NotificationDelivered(o Outcome) bool { return o.Result["ok"] == true }

// NotificationRefused reports whether the receiver rejected a notification permanently, so that a retry cannot succeed.
func NotificationRefused(o Outcome) bool { return o.Result["refused"] == true }
