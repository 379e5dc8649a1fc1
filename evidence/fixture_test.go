package evidence_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/server"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const release = `version: 1
connectors:
  bank: {http: {url: "BANK"}}
  courier: {external: {timeout: 500ms}}
actions:
  pay:
    effect: reversible
    input: {type: object, properties: {invoice: {type: string}, account: {type: string}, amount: {format: money}}}
    resource: account:${{ args.account }}
    identity: ${{ args.invoice }}
    amount: ${{ args.amount }}
    state:
      account: {connector: bank, get: "/accounts/${{ args.account }}", keep: [holder, iban, version]}
    execute: {connector: bank, post: "/payments/${{ intent.key }}/${{ args.invoice }}", json: {amount: "${{ args.amount }}"}}
    readback:
      connector: bank
      get: /payments/${{ intent.key }}
      absent: result.body.status == ""
      pending: result.body.status == "held"
      applied: result.body.status == "paid"
    returns: {payment: "${{ result.body.id }}"}
    recovery: {dedupes_for: 1h, resume: {connector: bank, post: "/payments/${{ intent.key }}/capture"}}
    compensate: {action: recall, args: {payment: "${{ result.payment }}"}}
  recall:
    effect: irreversible
    input: {type: object, properties: {payment: {type: string}}}
    execute: {connector: bank, post: "/payments/${{ args.payment }}/recall"}
    readback: none
  look:
    effect: read
    input: {type: object, properties: {text: {type: string}}}
    execute: {connector: bank, get: "/accounts/${{ args.text }}"}
  ship:
    effect: irreversible
    input: {type: object, properties: {text: {type: string}}}
    execute: {connector: courier, order: "${{ args.text }}"}
    readback: none
policy:
  - {name: all, actions: ["*"], then: allow}
  - {name: large, actions: [pay], when: args.amount > money("500 GBP"), then: approve, approvers: {role: controller, count: 2}}
  - {name: huge, actions: [pay], when: args.amount > money("5000 GBP"), then: block}
`

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

// fixture is a real server with a mock bank. The invoice's name selects the bank's behaviour: "lost" loses the reply,
// "dropped" loses the first request, and "held" waits for a capture.
type fixture struct {
	*st.Site
	t       *testing.T
	release string
	// controllers has the tokens of the two approvers.
	controllers []string
}

func start(t *testing.T) *fixture {
	var statuses sync.Map
	mux := http.NewServeMux()
	reply := func(w http.ResponseWriter, body string) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}
	mux.HandleFunc("GET /accounts/{name}", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, `{"holder":"Café Ltd","iban":"GB00TEST00000000000000","version":7}`)
	})
	mux.HandleFunc("GET /payments/{key}", func(w http.ResponseWriter, r *http.Request) {
		status, _ := statuses.LoadOrStore(r.PathValue("key"), "")
		reply(w, fmt.Sprintf(`{"id":"pay_1","status":%q}`, status))
	})
	mux.HandleFunc("POST /payments/{key}/{invoice}", func(w http.ResponseWriter, r *http.Request) {
		key, invoice := r.PathValue("key"), r.PathValue("invoice")
		_, again := statuses.LoadOrStore(key, "")
		if invoice == "dropped" && !again {
			panic(http.ErrAbortHandler)
		}
		statuses.Store(key, map[bool]string{true: "held", false: "paid"}[invoice == "held"])
		if invoice == "lost" {
			panic(http.ErrAbortHandler)
		}
		reply(w, `{"id":"pay_1"}`)
	})
	bank := httptest.NewServer(mux)
	t.Cleanup(bank.Close)
	s := &fixture{Site: st.Start(t, server.Config{}), t: t, release: strings.Replace(release, "BANK", bank.URL, 1)}
	s.Rewrite(s.release)
	st.Must(s.Reload(t.Context()))(t)
	for _, id := range []string{"person:controller-1", "person:controller-2"} {
		s.controllers = append(s.controllers, st.Must(s.Admin.EnrolPerson(t.Context(), api.Person{ID: id, Roles: []string{"controller"}}))(t).Token)
	}
	return s
}

// propose returns the id of the intent, or of the candidate if there is no intent. It does not wait for the outcome.
func (s *fixture) propose(p api.Proposal) string {
	p.Purpose, p.Traceparent = "settle invoices", traceparent
	d := s.Propose(p, 0)
	if d.Intent != nil {
		return d.Intent.ID
	}
	return d.Candidate
}

func (s *fixture) waitForState(id string, state api.State) string {
	s.t.Helper()
	for limit := time.Now().Add(st.Patience); ; time.Sleep(10 * time.Millisecond) {
		i := st.Must(s.Admin.Intent(s.t.Context(), id))(s.t)
		if i.State == state {
			return id
		}
		if time.Now().After(limit) {
			s.t.Fatalf("intent is %s (%v), and never became %s", i.State, i.Reasons, state)
		}
	}
}

func (s *fixture) pay(invoice string) string {
	s.t.Helper()
	return s.waitForState(s.propose(st.Pay(invoice, "a", 10)), api.Verified)
}

func (s *fixture) approve(id string) string {
	for _, token := range s.controllers {
		controller := s.Admin
		controller.Token = token
		digest := st.Must(controller.Intent(s.t.Context(), id))(s.t).Digest
		st.Must(controller.Approve(s.t.Context(), id, api.Opinion{Digest: digest, Note: "checked"}))(s.t)
	}
	return id
}

func (s *fixture) readAll(lines io.ReadCloser, err error) []byte {
	s.t.Helper()
	st.Check(s.t, err)
	defer func() { _ = lines.Close() }()
	return st.Must(io.ReadAll(lines))(s.t)
}

func (s *fixture) export() []byte { return s.readAll(s.Admin.Export(s.t.Context())) }

func (s *fixture) receipts(id string) []byte { return s.readAll(s.Admin.Receipts(s.t.Context(), id)) }

func (s *fixture) key() evidence.Key {
	return st.Must(evidence.ParseKey(st.Must(s.Admin.VerifierKeys(s.t.Context()))(s.t).Keys[0]))(s.t)
}
