package temporal_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
	"github.com/doorsill/doorsill/internal/testkit/temporaldev"
)

var (
	running *temporaldev.Server
	shared  = sync.OnceValue(func() (err error) {
		ctx, cancel := context.WithTimeout(context.Background(), 3*Patience)
		defer cancel()
		running, err = temporaldev.Start(ctx)
		return err
	})
	workflows atomic.Int64
)

func TestMain(m *testing.M) {
	parallel.AtLeast(4)
	m.Run()
	if running != nil {
		running.Stop()
	}
}

// site serves the documented release in front of a real Temporal. Each site uses its own workflow id.
type site struct {
	*Site
	t    *testing.T
	id   string
	wire *connectortest.Wire
	// Each fault handles one POST on its way from Doorsill to Temporal.
	faults       chan fault
	posts, pages atomic.Int64
}

type fault func(w http.ResponseWriter, forward func(http.ResponseWriter))

func start(t *testing.T, oldnew ...string) *site {
	t.Helper()
	if _, err := exec.LookPath(temporaldev.Program); err != nil {
		prerequisite.Missing(t, "this test needs temporal")
	}
	Check(t, shared())
	s := &site{Site: Start(t, server.Config{}), t: t, id: fmt.Sprint("order-", workflows.Add(1)), faults: make(chan fault, 5)}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: running.HTTP})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/history-reverse") {
			s.pages.Add(1)
		}
		if r.Method == http.MethodPost {
			s.posts.Add(1)
			if len(s.faults) > 0 {
				body, _ := io.ReadAll(r.Body)
				kept := httptest.NewRequestWithContext(t.Context(), r.Method, r.RequestURI, bytes.NewReader(body)) // it may outlive its sender
				(<-s.faults)(w, func(w http.ResponseWriter) { proxy.ServeHTTP(w, kept) })
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	s.wire = connectortest.Relay(t, front.Listener.Addr().String())
	s.Serve(Documented(t, "../../docs/packs/temporal.md"), append(oldnew, "127.0.0.1:7243", s.wire.Addr)...)
	return s
}

// before returns a fault that calls happen after the gate, just before the request arrives.
func before(happen func()) fault {
	return func(w http.ResponseWriter, forward func(http.ResponseWriter)) { happen(); forward(w) }
}

// dropped returns a fault that loses the request, and calls happen before Doorsill notices.
func dropped(happen func()) fault {
	return func(http.ResponseWriter, func(http.ResponseWriter)) { happen(); panic(http.ErrAbortHandler) }
}

// unanswered returns a fault that loses the reply, and calls happen before Doorsill notices.
func unanswered(happen func()) fault {
	return func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		forward(httptest.NewRecorder())
		dropped(happen)(w, forward)
	}
}

// do proposes an action on the site's workflow, with more arguments as JSON members.
func (s *site) do(verb string, members ...string) api.Decision {
	s.t.Helper()
	args := fmt.Appendf(nil, `{"workflow_id":%q%s}`, s.id, strings.Join(append([]string{""}, members...), ","))
	return s.Propose(api.Proposal{Action: "temporal.workflow." + verb, Args: args}, Patience)
}

// outcome waits until a decision's intent is closed or escalated, and returns its state and the outcome of each
// attempt.
func (s *site) outcome(d api.Decision) string {
	s.t.Helper()
	if d.Intent == nil {
		s.t.Fatalf("no intent: %v", d.Reasons)
	}
	i := Must(s.Agent.Intent(s.t.Context(), d.Intent.ID, Patience))(s.t)
	s.t.Log(i.Reasons, i.Attempts)
	words := string(i.State)
	for _, attempt := range i.Attempts {
		words += " " + attempt.Outcome
	}
	return words
}

// ask calls Temporal directly about the site's workflow. Any goroutine may call it.
func (s *site) ask(method, path, body string) []byte {
	address := "http://" + running.HTTP + temporaldev.Namespace + "/workflows/" + url.PathEscape(s.id) + path
	request, _ := http.NewRequestWithContext(s.t.Context(), method, address, strings.NewReader(body))
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Error(err)
		return nil
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		s.t.Errorf("%s %s: %s", method, path, text)
	}
	return text
}

// startAsOther starts the workflow as someone else, and returns its run id.
func (s *site) startAsOther(queue string) string {
	var started struct{ RunID string }
	_ = json.Unmarshal(s.ask("POST", "", `{"workflowType":{"name":"Order"},"taskQueue":{"name":"`+queue+`"},"identity":"them"}`), &started)
	return started.RunID
}

func (s *site) terminate() { s.ask("POST", "/terminate", "{}") }

// history returns the starts and signals in Temporal's history of a run, each with its sender, name and payloads. An
// empty run means the latest.
func (s *site) history(run string) (lines []string) {
	type attributes struct {
		Identity, SignalName, WorkflowExecutionTimeout string
		Input                                          struct{ Payloads []struct{ Data []byte } }
	}
	var reply struct {
		History struct {
			Events []struct{ WorkflowExecutionStartedEventAttributes, WorkflowExecutionSignaledEventAttributes *attributes }
		}
	}
	Check(s.t, json.Unmarshal(s.ask("GET", "/history?noPayloadShorthand&execution.runId="+run, ""), &reply))
	for _, event := range reply.History.Events {
		a, what := event.WorkflowExecutionStartedEventAttributes, "start"
		if a == nil {
			a = event.WorkflowExecutionSignaledEventAttributes
			if a == nil {
				continue
			}
			what = a.SignalName
		}
		who, _, _ := strings.Cut(a.Identity, ":")
		var payloads [][]byte
		for _, payload := range a.Input.Payloads {
			payloads = append(payloads, payload.Data)
		}
		lines = append(lines, fmt.Sprintf("%s:%s(%s)%s", who, what, bytes.Join(payloads, []byte(" ")), a.WorkflowExecutionTimeout))
	}
	return lines
}
