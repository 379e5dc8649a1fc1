package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/escape"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/store"
)

// maxSummaryLength limits a summary, in characters. Escaping for Slack can turn each into five, which still fits
// Slack's limit of 3000 for a section.
const maxSummaryLength = 500

// buildMessage returns the message for a destination. Its link has no credential, so fetching it changes nothing.
func buildMessage(notification *store.Notification, target *release.NotifyTarget, consoleURL string) connector.Notification {
	i := notification.Intent
	if i == nil {
		data := connector.NotificationData{Link: consoleURL + "/connectors"}
		return connector.Notification{ID: notification.ID, Type: connector.NotifyHistoryLost, Timestamp: notification.CreatedAt, Data: data}
	}
	v, kind := kernel.View(i, kernel.AgentVisible), connector.NotifyEscalated
	d := connector.NotificationData{
		Intent: v.ID, Action: v.Action, State: string(v.State), ExpiresAt: v.ExpiresAt,
		Link: consoleURL + auth.IntentPath(v.ID),
	}
	for _, why := range v.Reasons {
		d.Reasons = appendUnique(d.Reasons, string(why.Code))
	}
	if v.State == api.AwaitingApproval {
		kind = connector.NotifyAwaitingApproval
		for _, q := range i.Quorums {
			d.Roles = appendUnique(d.Roles, q.Role)
		}
	}
	if target.Summary {
		d.Summary = truncateSummary(v.Summary)
	}
	return connector.Notification{ID: notification.ID, Type: kind, Timestamp: i.Since, Data: d}
}

func appendUnique(all []string, text string) []string {
	if text == "" || slices.Contains(all, text) {
		return all
	}
	return append(all, text)
}

// truncateSummary escapes invisible characters, and truncates without splitting an escape sequence.
func truncateSummary(text string) string {
	var shown strings.Builder
	for room := maxSummaryLength; text != ""; {
		_, size := utf8.DecodeRuneInString(text)
		escaped := escape.Text(text[:size])
		room -= utf8.RuneCountInString(escaped)
		if room < 0 {
			return fmt.Sprintf("%s… [%d more characters at the link]", shown.String(), utf8.RuneCountInString(text))
		}
		shown.WriteString(escaped)
		text = text[size:]
	}
	return shown.String()
}

// SendTest sends a test message directly, without the outbox. Its error contains no secret.
func SendTest(ctx context.Context, target *release.NotifyTarget, consoleURL string) error {
	data := connector.NotificationData{Link: consoleURL + "/"}
	m := connector.Notification{ID: ids.New("msg"), Type: connector.NotifyTest, Timestamp: time.Now().UTC(), Data: data}
	o := outbound.Do(ctx, target.Connector, m.Request())
	if !connector.NotificationDelivered(o) {
		return errors.New(o.Detail)
	}
	return nil
}
