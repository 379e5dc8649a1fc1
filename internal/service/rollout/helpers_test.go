package rollout_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) { pgtest.MainParallel(m) }

var noNote api.ReleaseNote

// Edits of the test release, as pairs of old and new text.
var (
	stricter       = []string{`money("500 GBP")`, `money("100 GBP")`, "{role: controller, count: 2}", "{count: 1}"}
	anyApprover    = []string{"{role: controller, count: 2}", "{count: 1}"}
	changedRequest = []string{`fence: "${{ args.account }}"}`, `fence: "${{ args.account }}", memo: new}`}
	rekeyed        = []string{"identity: ${{ args.invoice }}", `identity: "${{ args.invoice.lowerAscii() }}"`}
)

func addSection(text string) []string { return []string{"\npolicy:\n", "\n" + text + "\npolicy:\n"} }

func editRelease(edits ...[]string) string {
	text := Release
	for _, oldnew := range edits {
		text = strings.NewReplacer(oldnew...).Replace(text)
	}
	return text
}

type site struct {
	*Site
	t *testing.T
}

func start(t *testing.T) site {
	t.Parallel()
	return site{Start(t, server.Config{}), t}
}

// startTwo starts two replicas on PostgreSQL.
func startTwo(t *testing.T) (one, two site) {
	t.Parallel()
	first := Start(t, server.Config{Database: pgtest.Database(t)})
	return site{first, t}, site{first.Replica(), t}
}

// newPush builds a push as the command line would on another machine, without the server's environment.
func newPush(t testing.TB, text string, scenarios ...string) api.Push {
	t.Helper()
	options := server.ReleaseOptions(mcp.Options{})
	options.Lenient = true
	r := Must(release.Parse(filepath.Join(t.TempDir(), "doorsill.yaml"), []byte(text), options))(t)
	defer r.Close()
	push := api.Push{Files: r.Files}
	for n, text := range scenarios {
		push.Scenarios = append(push.Scenarios, api.ScenarioFile{Name: fmt.Sprint(n, ".yaml"), Text: []byte(text)})
	}
	return push
}

func (s site) push(edits ...[]string) string {
	s.t.Helper()
	return Must(s.Admin.PushRelease(s.t.Context(), newPush(s.t, editRelease(edits...))))(s.t).Manifest.ID
}

func (s site) activate(id string) string {
	s.t.Helper()
	return Must(s.Admin.ActivateRelease(s.t.Context(), id, noNote))(s.t).Active
}

func (s site) try(id string, share int) api.Trial {
	s.t.Helper()
	return Must(s.Admin.TryRelease(s.t.Context(), id, api.NewTrial{Share: share}))(s.t).Trial
}

func (s site) rollBack() api.Rollout {
	s.t.Helper()
	return Must(s.Admin.RollBack(s.t.Context(), noNote))(s.t)
}

func (s site) report() api.TrialReport {
	s.t.Helper()
	return Must(s.Admin.Rollout(s.t.Context()))(s.t)
}

func (s site) person(name string, roles ...string) client.Operator {
	s.t.Helper()
	return client.Operator{URL: s.URLs.Operator,
		Token: Must(s.Admin.EnrolPerson(s.t.Context(), api.Person{ID: "person:" + name, Roles: roles}))(s.t).Token}
}

// canaryTokens returns one agent token whose requestor is in the canary, and one whose requestor is not.
func (s site) canaryTokens(trial api.Trial) (in, out string) {
	tokens := map[bool]string{}
	for n := 0; len(tokens) < 2; n++ {
		if requestor := fmt.Sprint("person:clerk", n); tokens[active.InCanary(trial, requestor)] == "" {
			grant := api.NewGrant{Terms: api.Terms{Requestor: requestor, Agent: "agent:payer", Actions: []string{"*"}}, TTL: api.Duration(time.Hour)}
			tokens[active.InCanary(trial, requestor)] = Must(s.Admin.IssueGrant(s.t.Context(), grant))(s.t).Token
		}
	}
	return tokens[true], tokens[false]
}

// withAgent returns a copy of the site that uses another agent token.
func (s site) withAgent(token string) site {
	other := *s.Site
	other.Agent.Token = token
	return site{&other, s.t}
}

func (s site) pay(invoice string, pounds int) api.Decision {
	s.t.Helper()
	return s.Propose(Pay(invoice, invoice, pounds), Patience)
}

func (s site) log() string {
	return string(Must(os.ReadFile(filepath.Join(s.Config.Data, "log")))(s.t))
}

// history lists the events about releases, each with who caused it.
func (s site) history() (all []string) {
	Must(s.Admin.Checkpoint(s.t.Context()))(s.t)
	for _, raw := range Must(s.Admin.Feed(s.t.Context(), client.Page{Limit: 500}, 0))(s.t).Events {
		var e struct {
			Type string
			Data struct{ By string }
		}
		Check(s.t, json.Unmarshal(raw, &e))
		if name := strings.TrimSuffix(strings.TrimPrefix(e.Type, "doorsill."), ".v1"); strings.HasPrefix(name, "release.") ||
			strings.HasPrefix(name, "trial.") {
			all = append(all, name+" "+e.Data.By)
		}
	}
	return all
}

// wantRefused checks a failed call's status and message: wantRefused(call())(t, 409, "text").
func wantRefused[T any](value T, err error) func(*testing.T, int, string) {
	return func(t *testing.T, status int, text string) {
		t.Helper()
		if Status(value, err) != status || !strings.Contains(err.Error(), text) {
			t.Errorf("got %d %v, want %d and %q", Status(value, err), err, status, text)
		}
	}
}

func finalState(i api.Intent) string {
	if len(i.Reasons) == 0 {
		return string(i.State)
	}
	return fmt.Sprint(i.State, " ", i.Reasons[0].Code)
}
