package hook

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

// slackMinInterval is the time that Slack requires between two messages to one webhook.
const slackMinInterval = time.Second

// slack posts to an incoming webhook.
type slack struct{ *http.Poster }

func openSlack(settings *yamlfile.Node) connector.Opened {
	settings.AllowKeys("url", "timeout")
	s := slack{http.ReadPoster(settings, "give the URL of an incoming webhook, as in ${{ env.SLACK_URL }}")}
	return connector.Opened{Connector: sender{s.Poster, s.send}, Secrets: s.Secrets}
}

// slackErrorCode matches Slack's error codes, such as channel_is_archived. No other response body is passed on.
var slackErrorCode = regexp.MustCompile(`^[a-z_]{1,48}$`)

func (s slack) send(ctx context.Context, m connector.Notification) connector.Outcome {
	o := s.Post(ctx, nil, canon.Encode(slackMessage(m)))
	code, _ := o.Result["body"].(string)
	if !connector.NotificationDelivered(o) && slackErrorCode.MatchString(code) && !strings.Contains(s.URL, code) {
		o.Detail += " " + code
	}
	o.RetryAfter = max(o.RetryAfter, slackMinInterval)
	// With these statuses a retry is useless: the message, the webhook or its channel must change first.
	return sanitizeOutcome(o, "400", "403", "404", "410")
}

// escape escapes the three characters that Slack uses for mentions and links.
var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

func plainText(text string) canon.Object {
	return canon.Object{"type": "plain_text", "text": escape(text), "emoji": false}
}

// slackMessage builds the message. Only its link has markup. The link is not a button, since Slack reports every button
// press to an app.
func slackMessage(m connector.Notification) canon.Object {
	d := m.Data
	title, label := "This is a test of Doorsill's notifications. No action is needed.", "Open Doorsill"
	var details []string
	switch m.Type {
	case connector.NotifyAwaitingApproval:
		title, label = d.Action+" waits for approval. Nothing has been sent.", "Review it in Doorsill"
		if d.Roles != nil {
			details = append(details, "Role: "+strings.Join(d.Roles, ", "))
		}
		details = append(details, "Expires "+d.ExpiresAt.UTC().Format("2006-01-02 15:04 MST"), d.Intent)
	case connector.NotifyEscalated:
		title, label = d.Action+" is escalated. A person must find out what happened.", "View it in Doorsill"
		details = append(slices.Clone(d.Reasons), d.Intent)
	case connector.NotifyHistoryLost:
		title = "Doorsill's database may have lost history. All sending is halted until an operator resumes it."
		label = "View it in Doorsill"
	}
	section := func(text canon.Object) any { return canon.Object{"type": "section", "text": text} }
	blocks := []any{section(plainText(title))}
	if d.Summary != "" {
		blocks = append(blocks, section(plainText("Summary: "+d.Summary)))
	}
	link := "<" + escape(d.Link) + "|" + label + ">"
	blocks = append(blocks, section(canon.Object{"type": "mrkdwn", "text": link, "verbatim": true}))
	if details != nil {
		blocks = append(blocks, canon.Object{"type": "context", "elements": []any{plainText(strings.Join(details, " · "))}})
	}
	return canon.Object{"text": escape(title), "mrkdwn": false, "blocks": blocks, "unfurl_links": false, "unfurl_media": false}
}
