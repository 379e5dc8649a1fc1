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
	"github.com/doorsill/doorsill/internal/connector/hook"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/store"
)

// maxSummaryLength is how many characters of a summary a message has. Escaped for Slack, each may
// become five, which still fits the 3000 of a section.
const maxSummaryLength = 500

// buildMessage is what an outlet is told. The link has no credential, so fetching it changes nothing.
func buildMessage(notice *store.Notification, outlet *release.NotifyTarget, base string) hook.Message {
	i := notice.Intent
	if i == nil {
		return hook.Message{ID: notice.ID, Type: hook.HistoryLost, Timestamp: notice.CreatedAt, Data: hook.Data{Link: base + "/connectors"}}
	}
	v, kind := kernel.View(i, kernel.AgentVisible), hook.Escalated
	d := hook.Data{Intent: v.ID, Action: v.Action, State: string(v.State), ExpiresAt: v.ExpiresAt, Link: base + auth.IntentPath(v.ID)}
	for _, why := range v.Reasons {
		d.Reasons = appendUnique(d.Reasons, string(why.Code))
	}
	if v.State == api.AwaitingApproval {
		kind = hook.AwaitingApproval
		for _, q := range i.Quorums {
			d.Roles = appendUnique(d.Roles, q.Role)
		}
	}
	if outlet.Summary {
		d.Summary = truncateSummary(v.Summary)
	}
	return hook.Message{ID: notice.ID, Type: kind, Timestamp: i.Since, Data: d}
}

func appendUnique(all []string, text string) []string {
	if text == "" || slices.Contains(all, text) {
		return all
	}
	return append(all, text)
}

// truncateSummary spells out hidden characters, and cuts between two characters, never inside a spelling.
func truncateSummary(text string) string {
	var shown strings.Builder
	for room := maxSummaryLength; text != ""; {
		_, size := utf8.DecodeRuneInString(text)
		spelled := escape.Text(text[:size])
		room -= utf8.RuneCountInString(spelled)
		if room < 0 {
			return fmt.Sprintf("%s… [%d more characters at the link]", shown.String(), utf8.RuneCountInString(text))
		}
		shown.WriteString(spelled)
		text = text[size:]
	}
	return shown.String()
}

// SendTest sends one message that says it is a test, past the outbox. Its error holds no secret.
func SendTest(ctx context.Context, outlet *release.NotifyTarget, base string) error {
	m := hook.Message{ID: ids.New("msg"), Type: hook.Test, Timestamp: time.Now().UTC(), Data: hook.Data{Link: base + "/"}}
	if o := outbound.Do(ctx, outlet.Connector, m.Request()); !hook.Delivered(o) {
		return errors.New(o.Detail)
	}
	return nil
}
