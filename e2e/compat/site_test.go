package compat

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// notes holds the state outside the server that is saved with a database: what its clients and the bank know.
type notes struct {
	// Tokens and Intents are keyed by the names that populate gives them.
	Tokens  map[string]string `json:"tokens"`
	Intents map[string]string `json:"intents"`
	Ledger  []entry           `json:"ledger"`
	// Unreported is an outcome that the worker has not yet reported.
	Unreported api.Outcome `json:"unreported"`
	// Replies holds the operator door's final replies, by path.
	Replies map[string]json.RawMessage `json:"replies"`
	// Replayed is how many decisions of the export could be replayed.
	Replayed int `json:"replayed"`
}

// site is a server that runs on the files in a folder, with its bank.
type site struct {
	*server.Server
	notes
	t      *testing.T
	folder string
	bank   *bank
	admin  client.Operator
}

func start(t *testing.T, folder, database string, n notes) *site {
	s := &site{notes: n, t: t, folder: folder, bank: openBank(t, n.Ledger)}
	s.Server = Must(server.Start(t.Context(), server.Config{
		UpgradeFile: toolset.Upgrade,
		Release:     s.path("doorsill.yaml"), Data: s.path("data"), Database: database,
		Listen:  server.Doors{Agent: "127.0.0.1:0", Worker: "127.0.0.1:0", Operator: "127.0.0.1:0"},
		Environ: []string{"BANK=http://" + bankAddr, "BANK_TOKEN=" + bankToken},
		Log:     slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
	}))(t)
	t.Cleanup(s.stop)
	s.admin = client.Operator{URL: s.URLs.Operator, Token: s.AdminToken}
	return s
}

func (s *site) stop() {
	Check(s.t, s.Stop(s.t.Context()))
	s.bank.Close()
}

func (s *site) path(name string) string { return filepath.Join(s.folder, name) }

// doorsill runs a command as the admin.
func (s *site) doorsill(args ...string) []byte {
	s.t.Helper()
	return doorsill(s.t, append(args, "--data", s.path("data"))...)
}

func (s *site) agent(name string) client.Agent {
	return client.Agent{URL: s.URLs.Agent, Token: s.Tokens[name]}
}

func (s *site) person(name string) client.Operator {
	return client.Operator{URL: s.URLs.Operator, Token: s.Tokens[name]}
}

func (s *site) courier() client.Worker {
	return client.Worker{URL: s.URLs.Worker, Token: s.Tokens["courier"]}
}

// pay returns a payment whose memo has characters that a faulty encoding would corrupt.
func pay(invoice, pounds string) api.Proposal {
	return api.Proposal{Action: "pay", Args: fmt.Appendf(nil, `{"invoice": %q, "amount": "%s GBP", "memo": "Zoë's <\"🧾\">\n\\ %[1]s"}`, invoice, pounds)}
}

// propose does not wait for the outcome.
func (s *site) propose(agent string, p api.Proposal) api.Decision {
	s.t.Helper()
	return Must(s.agent(agent).Propose(s.t.Context(), p, client.Options{Wait: time.Millisecond}))(s.t)
}

// begin proposes an intent, and gives it a name.
func (s *site) begin(name, agent string, p api.Proposal) {
	s.t.Helper()
	d := s.propose(agent, p)
	if d.Intent == nil {
		s.t.Fatalf("%s is %s: %v", name, d.Decision, d.Reasons)
	}
	s.Intents[name] = d.Intent.ID
}

func (s *site) intent(name string) api.Intent {
	s.t.Helper()
	return Must(s.admin.Intent(s.t.Context(), s.Intents[name]))(s.t)
}

// awaitState waits until an intent is in a state, and has the given reason if there is one.
func (s *site) awaitState(name string, state api.State, why ...api.Code) {
	s.t.Helper()
	for limit := time.Now().Add(Patience); ; time.Sleep(5 * time.Millisecond) {
		i := s.intent(name)
		if i.State == state && (why == nil || slices.ContainsFunc(i.Reasons, func(r api.Reason) bool { return r.Code == why[0] })) {
			return
		}
		if !i.State.Open() || time.Now().After(limit) {
			s.t.Fatalf("the intent %q is %s %v, and not %s %v", name, i.State, i.Reasons, state, why)
		}
	}
}

func (s *site) approve(name, person string) {
	s.t.Helper()
	Must(s.person(person).Approve(s.t.Context(), s.Intents[name], api.Opinion{Digest: s.intent(name).Digest, Note: "seen by " + person}))(s.t)
}

// get returns a raw reply of the operator door, so that the client's types cannot hide a change.
func (s *site) get(path string) json.RawMessage {
	s.t.Helper()
	request := Must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.URLs.Operator+path, nil))(s.t)
	request.Header.Set("Authorization", "Bearer "+s.AdminToken)
	return fetch(s.t, request)
}

func fetch(t *testing.T, request *http.Request) []byte {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	Check(t, err)
	defer func() { _ = response.Body.Close() }()
	body := Must(io.ReadAll(response.Body))(t)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", request.URL.Path, body)
	}
	return body
}

// audit verifies an export against the folder's key and checkpoint, and counts the decisions that replay as recorded.
func audit(t *testing.T, folder, export string) int {
	t.Helper()
	export, key := filepath.Join(folder, export), filepath.Join(folder, "doorsill.pub")
	doorsill(t, "evidence", "verify", export, "--key", key, "--checkpoint", filepath.Join(folder, "checkpoint.txt"))
	var report struct{ Same int }
	Check(t, json.Unmarshal(doorsill(t, "replay", export, "--key", key, "--as-recorded", "--json"), &report))
	return report.Same
}
