package openapi_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/internal/cli/importer/openapi"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// desk is the API of testdata/awkward.yaml. It answers every request with a 200, and a GET in XML unless JSON is asked for.
type desk struct {
	sync.Mutex
	writes []string
	feed   string
}

var uuids = regexp.MustCompile(`[0-9a-f-]{36}`)

func (d *desk) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.Lock()
	defer d.Unlock()
	body, _ := io.ReadAll(r.Body)
	answer := `{"ok":true,"stat":"rung"}`
	switch {
	case r.Method == http.MethodGet && r.Header.Get("Accept") != "application/json":
		answer = "<Feed/>"
	case r.Method == http.MethodGet:
		answer = cmp.Or(strings.Replace(d.feed, `"driver":null`, "", 1), "{}")
	case r.URL.Path == "/say" && strings.Contains(string(body), "attic"):
		answer = `{"ok":false}`
	case strings.Contains(string(body), "attic"):
		answer = `{"stat":"nobody"}`
	default:
		d.writes = append(d.writes, uuids.ReplaceAllString(text.JoinNonEmpty(" ", r.Header.Get("X-Request-Id"), string(body)), "UUID"))
		d.feed = string(body)
	}
	_, _ = io.WriteString(w, answer)
}

// step is a proposal, its outcome, and what the API then has carried out.
type step struct{ action, args, outcome, written string }

func play(t *testing.T, drafts []byte, steps []step) {
	api := new(desk)
	target := httptest.NewServer(api)
	defer target.Close()
	site := servertest.Start(t, server.Config{})
	site.Serve(reviewed(drafts, `\S+`), "http://desk.test", target.URL)
	for _, s := range steps {
		outcome := servertest.Outcome(propose(site, "desk."+s.action, "%s", s.args))
		api.Lock()
		servertest.Want(t, fmt.Sprint(s), step{s.action, s.args, outcome, strings.Join(api.writes, "; ")})
		api.writes = nil
		api.Unlock()
	}
}

var commonSteps = []step{
	{"say", `{"room":"hall"}`, "200 reported", `{"room":"hall"}`},
	{"say", `{"room":"attic"}`, "202 escalated", ""},
	{"refund", `{"cents":1}`, "200 reported", `UUID {"cents":1}`},
	{"refund", `{"cents":1}`, "200 reported", ""},
	{"pay", `{"cents":1}`, "200 reported", `{"cents":1,"idempotency_key":"UUID"}`},
	{"approve", `{"request_id":"a"}`, "200 reported", `{"request_id":"a"}`},
	{"approve", `{"request_id":"b"}`, "200 reported", `{"request_id":"b"}`},
}

func TestDraftsFromUnusualDescriptionRun(t *testing.T) {
	description := servertest.Must(os.ReadFile("testdata/awkward.yaml"))(t)
	drafts := imported(t, string(description), openapi.Options{URL: "http://desk.test"})
	servertest.Want(t, "[]", drafts.Skipped)
	play(t, drafts.Release, append([]step{
		{"ring", `{"room":"hall"}`, "200 reported", `{"room":"hall"}`},
		{"ring", `{"room":"attic"}`, "202 escalated", ""},
		{"refund", `{"cents":1,"X_Request_Id":"mine"}`, "422 invalid_arguments", ""},
		{"payee", `{"kind":"Bank","account":"1"}`, "200 reported", `{"account":"1","kind":"Bank"}`},
		{"payee", `{"kind":"Card","last4":"1"}`, "200 reported", `{"kind":"Card","last4":"1"}`},
		{"card", `{"kind":"Card","account":"1"}`, "422 invalid_arguments", ""},
		{"feed", `{"id":"1","body":{"driver":"file","topic":"t"}}`, "200 verified", `{"driver":"file","topic":"t"}`},
		{"patch", `{"id":"1","driver":null}`, "200 verified", `{"driver":null}`},
		{"flag", `{"colour":null}`, "200 reported", `{"colour":null}`},
		{"label", `{"colour":"red"}`, "200 reported", "colour=red"},
		{"label", `{"colour":null}`, "403 precondition_failed", ""},
	}, commonSteps...))
}

func TestDraftsFromVersion010StillRun(t *testing.T) {
	play(t, servertest.Must(os.ReadFile("testdata/awkward-drafts-0.1.0.yaml"))(t), append([]step{
		{"refund", `{"cents":7,"X_Request_Id":"first"}`, "200 reported", `first {"cents":7}`},
		{"refund", `{"cents":7,"X_Request_Id":"second"}`, "200 reported", ""},
	}, commonSteps...))
}
