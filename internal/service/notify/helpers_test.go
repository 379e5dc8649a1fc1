package notify_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/notify"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) { pgtest.MainParallel(m) }

const (
	key    = "0123456789abcdef0123456789abcdef"
	secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
)

// receiver is a fake destination. It holds each request until the test responds to it.
type receiver struct {
	url      string
	requests chan *request
}

type request struct {
	*http.Request
	connector.Notification
	body    []byte
	answers chan func(http.ResponseWriter)
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{requests: make(chan *request, 100)}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		got := &request{Request: req, answers: make(chan func(http.ResponseWriter), 1)}
		got.body, _ = io.ReadAll(req.Body)
		_ = json.Unmarshal(got.body, &got.Notification)
		got.ID = req.Header.Get("Webhook-Id")
		r.requests <- got
		select {
		case answer := <-got.answers:
			answer(w)
		case <-req.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(s.Close)
	r.url = s.URL + "/hush-path"
	return r
}

// respond answers the request. headers alternates names and values.
func (r *request) respond(status int, body string, headers ...string) *request {
	r.answers <- func(w http.ResponseWriter) {
		for n := 0; n < len(headers); n += 2 {
			w.Header().Set(headers[n], headers[n+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
	return r
}

func (r *receiver) next(t *testing.T) *request { t.Helper(); return Receive(t, r.requests) }

func (r *receiver) accept(t *testing.T) *request { t.Helper(); return r.next(t).respond(200, "ok") }

// fileSetting writes a value to a file, and returns the release expression that reads it.
func fileSetting(t *testing.T, value string) string {
	path := filepath.Join(t.TempDir(), "value")
	Check(t, os.WriteFile(path, []byte(value+"\n"), 0o600))
	return fmt.Sprintf(`'${{ file(%q) }}'`, path)
}

func (r *receiver) webhook(t *testing.T) string {
	return fmt.Sprintf("webhook: {url: %s, secret: %s}", fileSetting(t, r.url), fileSetting(t, secret))
}

func (r *receiver) slack(t *testing.T) string { return "slack: {url: " + fileSetting(t, r.url) + "}" }

// tellAction always needs approval, and has the agent's text in its summary.
const tellAction = `actions:
  tell:
    effect: irreversible
    approval: always
    input: {properties: {text: {type: string}, iban: {type: string}}}
    sensitive: [args.iban]
    summary: ${{ args.iban }} ${{ args.text }}
    execute: {connector: bank, post: /effects, json: {name: told}}
    readback: none
`

func configure(t *testing.T, s *Site, destinations ...string) {
	t.Helper()
	s.Rewrite(strings.Replace(Release, "actions:\n", tellAction, 1) + "notify:\n  " + strings.Join(destinations, "\n  "))
	Must(s.Reload(t.Context()))(t)
}

func start(t *testing.T, database string, destinations ...string) *Site {
	t.Helper()
	s := Start(t, server.Config{Database: database})
	configure(t, s, destinations...)
	return s
}

// proposeLargePayment proposes a payment that needs two controllers.
func proposeLargePayment(t *testing.T, s *Site, invoice string) *api.Intent {
	t.Helper()
	d := s.Propose(Pay(invoice, invoice, 501), 0)
	Want(t, "202 awaiting_approval", Outcome(d))
	return d.Intent
}

func enrolController(t *testing.T, s *Site, name string) client.Operator {
	made := Must(s.Admin.EnrolPerson(t.Context(), api.Person{ID: "person:" + name, Roles: []string{"controller"}}))(t)
	return client.Operator{URL: s.URLs.Operator, Token: made.Token}
}

// waitForStatus waits until a destination's status is as wanted, and returns it.
func waitForStatus(t *testing.T, s *Site, name string, wanted func(notify.Status) bool) notify.Status {
	t.Helper()
	for limit := time.After(Patience); ; {
		all := Must(s.Notifier.Destinations(t.Context()))(t)
		for _, status := range all {
			if status.Name == name && wanted(status) {
				return status
			}
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-limit:
			t.Fatalf("timed out; the status is %+v", all)
		}
	}
}

func isEmpty(s notify.Status) bool   { return s.Waiting == 0 }
func isFailing(s notify.Status) bool { return s.Failing }

func destinationState(t *testing.T, s *Site, name string) (o *store.Destination) {
	db := Must(server.OpenStore(t.Context(), s.Config.Data, s.Config.Database))(t)
	defer func() { Check(t, db.Close()) }()
	Check(t, db.Read(t.Context(), func(tx *store.ReadTx) (err error) { o, err = tx.Destination(name); return err }))
	return o
}

// execAndWake runs SQL that simulates the passing of time, and wakes the notifier.
func execAndWake(t *testing.T, s *Site, statements ...string) {
	db := s.SQL()
	for _, statement := range statements {
		Must(db.ExecContext(t.Context(), statement))(t)
	}
	s.Notifier.Wake()
}

func readLog(t *testing.T, s *Site) string {
	return string(Must(os.ReadFile(filepath.Join(s.Config.Data, "log")))(t))
}

func scrape(t *testing.T, s *Site) string {
	req := Must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.URLs.Operator+"/metrics", nil))(t)
	req.Header.Set("Authorization", "Bearer "+s.Admin.Token)
	reply, err := http.DefaultClient.Do(req)
	Check(t, err)
	defer reply.Body.Close()
	return string(Must(io.ReadAll(reply.Body))(t))
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s is not in %.3000s", part, text)
		}
	}
}
