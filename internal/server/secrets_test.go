package server_test

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/assure/replay"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

//go:embed testdata/secrets.yaml
var wikiRelease string

const (
	wikiPassword = "correct-horse-battery"
	wikiPIN      = "4711"
	settingsPage = "KEY=" + Secret + "\nPORT=1\n"
)

// wiki is a fake target that stores pages, with a server in front of it.
type wiki struct {
	*Site
	t       *testing.T
	release string
	editor  string // an approver's token

	mu            sync.Mutex
	pages         map[string]string
	writes        int
	authorization string
	question      string // the last request that it received as a policy service
}

func startWiki(t *testing.T, database string, pages map[string]string) *wiki {
	w := &wiki{t: t, pages: pages}
	target := httptest.NewServer(w)
	t.Cleanup(target.Close)
	w.Site, w.release = Start(t, server.Config{Database: database}), strings.Replace(wikiRelease, "WIKI", target.URL, 1)
	w.Serve(w.release)
	w.editor = Must(w.Admin.EnrolPerson(t.Context(), api.Person{ID: "person:editor", Roles: []string{"editor"}}))(t).Token
	return w
}

func (w *wiki) approver() client.Operator {
	return client.Operator{URL: w.URLs.Operator, Token: w.editor}
}

func (w *wiki) approve(i *api.Intent) api.Intent {
	Must(w.approver().Approve(w.t.Context(), i.ID, api.Opinion{Digest: i.Digest}))(w.t)
	return Must(w.Agent.Intent(w.t.Context(), i.ID, Patience))(w.t)
}

func (w *wiki) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := strings.TrimPrefix(r.URL.Path, "/pages/")
	if r.Method == http.MethodPut {
		var page struct{ Text string }
		_ = json.NewDecoder(r.Body).Decode(&page)
		w.pages[name], w.authorization = page.Text, r.Header.Get("Authorization")
		w.writes++
	}
	if name == "/ask" {
		question, _ := io.ReadAll(r.Body)
		w.question = string(question)
		_, _ = io.WriteString(out, `{"decision": true}`)
		return
	}
	answer := map[string]string{"text": w.pages[name], "caller": r.Header.Get("X-Key")}
	if query := r.URL.Query(); query.Has("old") { // a preview of an edit
		answer["text"] = strings.ReplaceAll(answer["text"], query.Get("old"), query.Get("new"))
	}
	if name == "/login" {
		answer = map[string]string{"pass": wikiPassword, "pin": wikiPIN}
	}
	_ = json.NewEncoder(out).Encode(answer)
}

func (w *wiki) wantPage(name, text string, writes int) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pages[name] != text || w.writes != writes {
		w.t.Errorf("after %d writes %s is %q, want %q after %d", w.writes, name, w.pages[name], text, writes)
	}
}

func writePage(page, text string) api.Proposal {
	return api.Proposal{Action: "page.write", Args: canon.Bytes(canon.Object{"page": page, "text": text})}
}

func onPage(action, page string) api.Proposal {
	return api.Proposal{Action: action, Args: canon.Bytes(canon.Object{"page": page})}
}

func (w *wiki) export() []byte {
	return Must(io.ReadAll(Must(w.Admin.Export(w.t.Context()))(w.t)))(w.t)
}

func (w *wiki) replay(oldnew ...string) (same, changed, missing int) {
	options := replay.Options{Load: server.ReleaseOptions(mcp.Options{})}
	options.Load.Offline = true
	if oldnew != nil {
		options.Release = Must(release.Parse("doorsill.yaml",
			[]byte(strings.NewReplacer(oldnew...).Replace(w.release)), options.Load))(w.t)
	}
	report := Must(replay.Replay(w.t.Context(), bytes.NewReader(w.export()), options))(w.t)
	defer func() { Check(w.t, report.Close()) }()
	return report.Same, report.Changed, report.Missing
}

// wantNoSecret checks that no secret is in the replies, the export, the tables or the log.
func (w *wiki) wantNoSecret(replies ...any) {
	w.t.Helper()
	log := Must(os.ReadFile(filepath.Join(w.Config.Data, "log")))(w.t)
	basic := base64.StdEncoding.EncodeToString([]byte("me:" + wikiPassword))
	for place, text := range map[string][]byte{
		"the replies": canon.Encode(replies), "the export": w.export(), "the tables": w.Dump(), "the log": log,
	} {
		for _, secret := range []string{Secret, wikiPassword, basic} {
			if bytes.Contains(text, []byte(secret)) {
				w.t.Errorf("%s is in %s", secret, place)
			}
		}
	}
}

func TestUndoRestoresSecretWithoutRevealingIt(t *testing.T) {
	t.Parallel()
	w := startWiki(t, "", map[string]string{"env": settingsPage})
	state := Must(w.Agent.ReadState(t.Context(), api.StateQuery{Action: "page.write", Args: writePage("env", "").Args}))(t)
	wiped := w.Propose(writePage("env", "oops"), Patience)
	w.wantPage("env", "oops", 1)
	Want(t, "Basic "+base64.StdEncoding.EncodeToString([]byte("me:"+wikiPassword)), w.authorization)

	undo := Must(w.Agent.Compensate(t.Context(), wiped.Intent.ID, Patience))(t)
	Want(t, "verified", undo.State) // so the readback compared the real text
	w.wantPage("env", settingsPage, 2)

	reviewed := Must(w.Admin.Intent(t.Context(), undo.ID))(t)
	Want(t, "true", bytes.Contains(reviewed.Review.Facts, []byte(wikiPIN))) // sensitive, but not a credential
	w.wantNoSecret(state, wiped, undo, reviewed, Must(w.Admin.Intent(t.Context(), wiped.Intent.ID))(t),
		w.Propose(onPage("page.read", "env"), Patience))
}

func TestRedactionPlaceholderIsNeverSent(t *testing.T) {
	t.Parallel()
	quoting := "Agents see " + redact.Placeholder + ".\n"
	w := startWiki(t, "", map[string]string{"env": settingsPage, "manual": quoting})
	var shown string
	Check(t, json.Unmarshal(w.Propose(onPage("page.read", "env"), Patience).Result, &shown))
	Want(t, "KEY="+redact.Placeholder+"\nPORT=1\n", shown)
	for _, p := range []api.Proposal{
		writePage("env", shown+"DEBUG=1\n"), writePage("copy", shown), writePage("env", "KEY=[redacted]\n"),
		writePage("manual", quoting+shown),
	} {
		Want(t, "invalid_arguments", w.Propose(p, Patience).Reasons[0].Code)
	}
	w.wantPage("env", settingsPage, 0)

	Want(t, "200 verified", Outcome(w.Propose(writePage("manual", quoting+"More.\n"), Patience)))
	w.wantPage("manual", quoting+"More.\n", 1)
	w.Serve(w.release, "sensitive: [state.login]", "", `headers: {X-Key: "${{ env.SECRET }}"}`, "")
	Want(t, "200 verified", Outcome(w.Propose(writePage("notes", "The name is [redacted]."), Patience)))
	w.wantPage("notes", "The name is [redacted].", 2)
}

func TestReviewDistinguishesRedactedSecrets(t *testing.T) {
	t.Parallel()
	w := startWiki(t, "", map[string]string{"watched": Secret + " " + wikiPassword})
	waiting := w.Propose(writePage("watched", "gone"), 0).Intent
	var notes struct{ Before string }
	Check(t, json.Unmarshal(Must(w.Admin.Intent(t.Context(), waiting.ID))(t).Review.Notes, &notes))
	one, other, _ := strings.Cut(notes.Before, "] ")
	if one+"]" == other || other == redact.Mark || !strings.HasPrefix(other, "[redacted ") {
		t.Errorf("two different secrets must have distinct markers, got %s", notes.Before)
	}
}

func TestRulesSeeRealSecretAndReplayReportsItMissing(t *testing.T) {
	t.Parallel()
	w := startWiki(t, "", map[string]string{"env": settingsPage})
	state := Must(w.Agent.ReadState(t.Context(), api.StateQuery{Action: "page.write", Args: writePage("env", "").Args}))(t)
	bound := writePage("env", "a")
	bound.StateHash = state.StateHash
	Want(t, "200 verified", Outcome(w.Propose(bound, Patience)))
	bound.Args = writePage("env", "b").Args
	Want(t, "409 state_changed", Outcome(w.Propose(bound, Patience)))
	same, changed, missing := w.replay()
	Want(t, "2 0 0", same, changed, missing)

	rule := []string{
		"policy:\n", "policy:\n  - {name: weak, actions: [page.write], when: " +
			"'state.login.pass.contains(\"horse\")', then: block}\n",
	}
	same, changed, missing = w.replay(rule...)
	Want(t, "0 0 2", same, changed, missing)
	w.Serve(w.release, rule...)
	Want(t, "403 policy_blocked", Outcome(w.Propose(writePage("env", "c"), Patience)))
	w.wantPage("env", "a", 1)
}

func TestStateHashCannotBeUsedToGuessSecrets(t *testing.T) {
	t.Parallel()
	w := startWiki(t, "", map[string]string{"menu": "Soup."})
	p := writePage("menu", "Stew.")
	given := Must(w.Agent.ReadState(t.Context(), api.StateQuery{Action: p.Action, Args: p.Args}))(t).StateHash
	guess := canon.Digest("state", canon.Object{
		"resources": []string{"page:menu"},
		"facts":     canon.Object{"page.text": "Soup.", "login.pass": wikiPassword, "login.pin": wikiPIN},
	})
	Want(t, "false", given == guess)
	p.StateHash = guess
	Want(t, "409 state_changed", Outcome(w.Propose(p, Patience)))
	p.StateHash = given
	Want(t, "200 verified", Outcome(w.Propose(p, Patience)))

	// A person may use the unkeyed hash, as in an advance approval that an earlier version stored.
	p = writePage("watched", "Stew.")
	plain := canon.Digest("state", canon.Object{
		"resources": []string{"page:watched"},
		"facts":     canon.Object{"page.text": "", "login.pass": wikiPassword, "login.pin": wikiPIN},
	})
	Must(w.approver().ApproveInAdvance(t.Context(), api.NewAdvance{
		Action: p.Action, Args: p.Args, Requestor: "person:clerk", StateHash: plain, Expires: api.Duration(Patience),
	}))(t)
	Want(t, "200 verified", Outcome(w.Propose(p, Patience)))
	w.wantPage("watched", "Stew.", 2)
}

func TestPolicyServiceReceivesNoSecrets(t *testing.T) {
	t.Parallel()
	w := startWiki(t, "", map[string]string{"env": settingsPage})
	w.Serve(w.release, "policy:\n",
		"policy:\n  - {name: corporate, actions: [page.write], ask: {connector: wiki, authzen: /ask}, approvers: "+
			"{role: editor}}\n")
	Want(t, "200 verified", Outcome(w.Propose(writePage("env", "new"), Patience)))
	Want(t, "true", strings.Contains(w.question, "PORT=1"))
	w.wantNoSecret(w.question)
}

func TestWorkerDeclaredSecretIsRedacted(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	worker, id := s.Worker(), s.Propose(Do("ship", "parcel"), 0).Intent.ID
	lease := Must(worker.Claim(t.Context(), api.Claim{}, Patience))(t)
	Must(worker.Report(t.Context(), api.Outcome{
		Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryAnswered, Detail: "as " + wikiPassword,
		Result: canon.Bytes(canon.Object{"ok": true, "body": "as " + wikiPassword}), Secrets: []string{wikiPassword},
	}))(t)
	Want(t, `"as `+redact.Placeholder+`"`, string(Must(s.Agent.Intent(t.Context(), id, Patience))(t).Result))
	Want(t, "false", bytes.Contains(s.Dump(), []byte(wikiPassword)))
}
