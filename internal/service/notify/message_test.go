package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestWebhookIsSignedAndHasLinkButNoContent(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		r, older := newReceiver(t), "whsec_"+base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 24)))
		s := start(t, database, fmt.Sprintf("pager: {webhook: {url: '%s?a=b', secret: [%s, %s], headers: {X-Token: hush-token}}}",
			r.url, fileSetting(t, secret), older))
		Want(t, "200 verified", Outcome(s.Propose(Pay("small", "a", 5), Patience)))
		i := proposeLargePayment(t, s, "INV-1")
		got := r.accept(t)
		link := strings.Replace(s.URLs.Operator, "127.0.0.1", "localhost", 1) + "/intents/" + i.ID
		Want(t, fmt.Sprintf(`{"type":"intent.awaiting_approval","timestamp":%q,"data":{"intent":%q,"action":"pay","state":"awaiting_approval",`+
			`"reasons":["approval_required"],"roles":["controller"],"expires_at":%q,"link":%q}}`,
			i.CreatedAt.Format(time.RFC3339Nano), i.ID, i.ExpiresAt.Format(time.RFC3339Nano), link), string(got.body))
		Want(t, "POST /hush-path?a=b application/json hush-token", got.Method, got.URL, got.Header.Get("Content-Type"), got.Header.Get("X-Token"))

		for _, each := range []string{secret, older} {
			Check(t, Must(webhooks.NewWebhook(each))(t).Verify(got.body, got.Header))
		}
		mac := hmac.New(sha256.New, []byte(key))
		fmt.Fprintf(mac, "%s.%s.%s", got.ID, got.Header.Get("Webhook-Timestamp"), got.body)
		Want(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), strings.Fields(got.Header.Get("Webhook-Signature"))[0])

		status := waitForStatus(t, s, "pager", isEmpty)
		Want(t, "webhook false false 0", status.Kind, status.Failing, status.DeliveredAt.IsZero(), len(r.requests))
		wantContains(t, scrape(t, s), `doorsill_notifications_total{destination="pager",outcome="delivered"} 1`)
		for _, hidden := range []string{"hush", secret[6:], older[6:]} {
			Want(t, "false", strings.Contains(string(s.Dump())+readLog(t, s), hidden))
		}
	})
}

func TestSummaryIsEscapedAndTruncated(t *testing.T) {
	t.Parallel()
	chat, quiet, pager := newReceiver(t), newReceiver(t), newReceiver(t)
	s := start(t, "", "chat: {summary: true, "+chat.slack(t)+"}", "quiet: {"+quiet.slack(t)+"}", "pager: {summary: true, "+pager.webhook(t)+"}")
	text := "<!channel> <https://example.com|*ok*> :tada:\n\u202e\u200b\x1b" + strings.Repeat("&", 600)
	i := s.Propose(api.Proposal{Action: "tell", Args: canon.Bytes(canon.Object{"text": text, "iban": "GB29NWBK6016"})}, 0).Intent

	summary := `[redacted by doorsill] <!channel> <https://example.com|*ok*> :tada:\n\u202e\u200b\x1b` +
		strings.Repeat("&", 415) + "… [185 more characters at the link]"
	Want(t, summary, pager.accept(t).Data.Summary)
	Want(t, "false", strings.Contains(string(quiet.accept(t).body), "channel"))

	type words struct {
		Type, Text      string
		Emoji, Verbatim *bool
	}
	var m struct {
		Text   string
		Blocks []struct {
			Text     words
			Elements []words
		}
	}
	body := chat.accept(t).body
	Check(t, json.Unmarshal(body, &m))
	wantContains(t, string(body), `"mrkdwn":false`, `"unfurl_links":false`, `"unfurl_media":false`)
	Want(t, "tell waits for approval. Nothing has been sent. 4", m.Text, len(m.Blocks))
	shown, link := m.Blocks[1].Text, m.Blocks[2].Text
	Want(t, "plain_text false false true", shown.Type, *shown.Emoji, strings.ContainsAny(shown.Text, "<>\n"),
		utf8.RuneCountInString(shown.Text) <= 3000)
	wantContains(t, shown.Text, "Summary: [redacted by doorsill] &lt;!channel&gt; ", "&amp;… [185 more")
	Want(t, "mrkdwn true <"+s.ConsoleURL()+"/intents/"+i.ID+"|Review it in Doorsill>", link.Type, *link.Verbatim, link.Text)
	wantContains(t, m.Blocks[3].Elements[0].Text, "Expires 20", i.ID)
}

func TestDestinationFilters(t *testing.T) {
	t.Parallel()
	filters := map[string]string{"all": "", "escalations": "states: escalated,", "payments": `actions: "p*",`,
		"auditors": "roles: auditor,", "controllers": "roles: controller,"}
	receivers, destinations := map[string]*receiver{}, []string{}
	for name, filter := range filters {
		receivers[name] = newReceiver(t)
		destinations = append(destinations, fmt.Sprintf("%s: {%s %s}", name, filter, receivers[name].webhook(t)))
	}
	s := start(t, "", destinations...)
	Want(t, "202 escalated", Outcome(s.Propose(Do("note", Doubtful), Patience)))
	proposeLargePayment(t, s, "INV-1")
	s.Propose(api.Proposal{Action: "tell", Args: []byte(`{"text":"a","iban":"GB29NWBK6016"}`)}, 0)
	for name, want := range map[string]string{"all": "note pay tell", "escalations": "note", "payments": "pay",
		"auditors": "note tell", "controllers": "note pay tell"} {
		for action := range strings.FieldsSeq(want) {
			got := receivers[name].accept(t)
			Want(t, name+" "+action, name, got.Data.Action)
			if action == "note" {
				Want(t, "intent.escalated [outcome_unknown evidence_ran_out] []", got.Type, got.Data.Reasons, got.Data.Roles)
			}
		}
		waitForStatus(t, s, name, isEmpty)
		Want(t, name+" 0", name, len(receivers[name].requests))
	}
}

func TestLostHistoryNotifiesEveryDestination(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		pager, chat := newReceiver(t), newReceiver(t)
		s := start(t, database, "pager: {actions: [note], "+pager.webhook(t)+"}", "chat: {states: [awaiting_approval], "+chat.slack(t)+"}")
		s.Restore()
		failed, again := pager.next(t).respond(500, ""), pager.accept(t)
		Want(t, "database.history_lost true true", again.Type, again.ID == failed.ID, again.Data.Link == s.ConsoleURL()+"/connectors")
		Want(t, "true", strings.Contains(string(chat.accept(t).body), "may have lost history"))
	})
}
