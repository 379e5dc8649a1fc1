package packs_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) {
	parallel.AtLeast(6)
	m.Run()
}

// site is a real Doorsill that serves what the importer wrote for one MCP server.
type site struct {
	*testing.T
	*relay
	agent client.Agent
	admin client.Operator
}

// imported imports the server at url under a name, and returns the path of the release. It fails unless the importer
// recognises the pack and uses all its contracts.
func imported(t *testing.T, pack, name, url, home string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name+".yaml")
	file := Must(toolset.Open(path, name, server.ReleaseOptions(mcp.Options{Environ: []string{"HOME=" + home}})))(t)
	file.SetEndpoint(toolset.Endpoint{URL: url})
	release := Must(file.Load())(t)
	defer release.Close()
	review := Must(file.Review(func(request canon.Object) connector.Outcome {
		return outbound.Do(t.Context(), release.Connectors[name], request)
	}))(t)
	Want(t, pack, review.Pack)
	missing := read(t, pack).Tools
	for _, d := range review.Differences {
		if d.Accept == nil || strings.Contains(fmt.Sprint(d.Notes), "does not fit") {
			t.Errorf("%s: %v", d.Tool, d.Notes)
			continue
		}
		d.Accept()
		delete(missing, d.Tool)
	}
	if len(missing) > 0 {
		t.Fatalf("the pack's contract was not taken for %v", canon.Keys(missing))
	}
	Check(t, file.Save())
	return path
}

// serve imports a server and serves it. Edits are pairs of old and new text for the release.
func serve(t *testing.T, pack string, up upstream, home string, edits ...string) *site {
	t.Helper()
	s := &site{T: t, relay: &relay{server: up}}
	line := httptest.NewServer(s.relay)
	t.Cleanup(line.Close)
	path := imported(t, pack, "it", line.URL, home)
	Check(t, os.WriteFile(path, []byte(strings.NewReplacer(edits...).Replace(string(Must(os.ReadFile(path))(t)))), 0o600))
	running := Must(server.Start(t.Context(), server.Config{
		Release: path, Data: t.TempDir(), Listen: server.Doors{Agent: "127.0.0.1:0", Worker: "127.0.0.1:0", Operator: "127.0.0.1:0"},
	}))(t)
	t.Cleanup(func() { Check(t, running.Stop(t.Context())) })
	s.admin, s.agent.URL = client.Operator{URL: running.URLs.Operator, Token: running.AdminToken}, running.URLs.Agent
	return s
}

// run runs a subtest with a new grant, so that it is not bound by earlier reads.
func (s *site) run(name string, test func(*site)) {
	s.Run(name, func(t *testing.T) {
		sub := *s
		terms := api.Terms{Requestor: "person:clerk", Agent: "agent:model", Actions: []string{"*"}}
		sub.T, sub.agent.Token = t, Must(s.admin.IssueGrant(t.Context(), api.NewGrant{Terms: terms, TTL: api.Duration(time.Hour)}))(t).Token
		test(&sub)
	})
}

func (s *site) propose(tool string, args object) api.Decision {
	s.Helper()
	p := api.Proposal{Action: "it." + tool, Args: Must(json.Marshal(args))(s), SinceLastRead: true}
	return Must(s.agent.Propose(s.Context(), p, client.Options{Wait: Patience}))(s)
}

// callRead proposes a read, and returns the server's content and the number of calls that it took.
func (s *site) callRead(tool string, args object) (said string, calls int) {
	s.Helper()
	before := s.count()
	d := s.propose(tool, args)
	if d.Content == nil {
		s.Fatalf("%s gave no content: %v", tool, d.Reasons)
	}
	return s.json(d.Content), s.count() - before
}

// wantRefused checks that a proposal is refused at once with this outcome, and a reason that contains words.
func (s *site) wantRefused(tool string, args object, outcome, words string) {
	s.Helper()
	d := s.propose(tool, args)
	Want(s, outcome, Outcome(d))
	s.wantContains(fmt.Sprint(d.Reasons), words)
}

// pending proposes a change that must need approval, and returns the intent as its reviewer sees it.
func (s *site) pending(tool string, args object) api.Intent {
	s.Helper()
	d := s.propose(tool, args)
	if d.Decision != api.NeedsApproval {
		s.Fatalf("%s is %s: %v", tool, d.Decision, d.Reasons)
	}
	return Must(s.admin.Intent(s.Context(), d.Intent.ID))(s)
}

func (s *site) approve(i api.Intent) {
	s.Helper()
	Must(s.admin.Approve(s.Context(), i.ID, api.Opinion{Digest: i.Digest}))(s)
}

// approveAndWant approves an intent, and checks that it ends in this state with these words in its reasons.
func (s *site) approveAndWant(i api.Intent, state api.State, words ...string) api.Intent {
	s.Helper()
	s.approve(i)
	i = Must(s.agent.Intent(s.Context(), i.ID, Patience))(s)
	if i.State != state {
		s.Fatalf("%s is %s, want %s: %v; it was found %q", i.Summary, i.State, state, i.Reasons, s.finding(i))
	}
	s.wantContains(fmt.Sprint(i.Reasons), words...)
	return i
}

// verifyUnseen approves an intent and waits until it is verified. It polls as the admin, so the agent is never told the
// outcome.
func (s *site) verifyUnseen(i api.Intent) {
	s.Helper()
	s.approve(i)
	for limit := time.Now().Add(Patience); i.State.Open() && time.Now().Before(limit); time.Sleep(20 * time.Millisecond) {
		i = Must(s.admin.Intent(s.Context(), i.ID))(s)
	}
	Want(s, "verified", i.State)
}

// approveAndWantDoubt approves an intent, and checks that it is in doubt with its effect found absent. Such an intent
// fails later, once its attempt has settled.
func (s *site) approveAndWantDoubt(i api.Intent) {
	s.Helper()
	s.approve(i)
	for limit := time.Now().Add(Patience); s.finding(i) != "absent" && time.Now().Before(limit); {
		i = Must(s.agent.Intent(s.Context(), i.ID, 50*time.Millisecond))(s)
		if i.State.Void() || i.State.Done() || i.State == api.Escalated {
			break
		}
	}
	Want(s, `unknown absent`, Must(s.admin.Intent(s.Context(), i.ID))(s).State, s.finding(i))
}

// finding returns the finding of an intent's last readback, with the detail if the target was unavailable.
func (s *site) finding(i api.Intent) (finding string) {
	s.Helper()
	for _, event := range Must(s.admin.Timeline(s.Context(), i.ID, client.Page{}))(s).Events {
		if strings.HasSuffix(event.Type, string(evidence.ReadbackMade)) {
			var data struct{ Finding string }
			Check(s, json.Unmarshal(event.Data, &data))
			finding = data.Finding
			if finding == "unavailable" {
				finding += string(event.Content)
			}
		}
	}
	return finding
}

func (s *site) wantContains(text string, words ...string) {
	s.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			s.Errorf("%q is not in %.2000s", word, text)
		}
	}
}

// diff returns the diff that an intent's reviewer is shown.
func (s *site) diff(i api.Intent) string {
	var notes struct{ Diff string }
	Check(s, json.Unmarshal(i.Review.Notes, &notes))
	return notes.Diff
}

func (s *site) json(value any) string { return string(Must(json.Marshal(value))(s)) }
