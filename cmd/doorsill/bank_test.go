package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
)

// bank is the target of the transcripts. It records the requests that reach it.
type bank struct {
	*treasury.Treasury
	mu   sync.Mutex
	seen []string
	// token, if set, is required on every request.
	token string
	// held, if set, receives a value when a payment arrives. The payment then blocks until held is closed.
	held chan struct{}
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	b.seen = append(b.seen, r.Method+" "+r.URL.Path)
	token, held := b.token, b.held
	b.mu.Unlock()
	if token != "" && r.Header.Get("Authorization") != "Bearer "+token {
		http.Error(w, "wrong token", http.StatusUnauthorized)
		return
	}
	if held != nil && r.Method == http.MethodPost {
		held <- struct{}{}
		<-held
	}
	b.Treasury.ServeHTTP(w, r)
}

// requireToken implements "bank-token TOKEN", which makes the bank require a credential.
func requireToken(ts *testscript.TestScript, args []string) {
	b := bankOf(ts)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.token = args[0]
}

// holdPayment implements "hold-payment", which blocks the next payment until "release-payment".
func holdPayment(ts *testscript.TestScript, _ []string) {
	b := bankOf(ts)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = make(chan struct{})
	ts.Defer(func() { releasePayment(ts, nil) }) // otherwise a failing script would hang
}

func waitForPayment(ts *testscript.TestScript, _ []string) {
	waitFor(ts, bankOf(ts).held, "no payment arrived")
}

func releasePayment(ts *testscript.TestScript, _ []string) {
	b := bankOf(ts)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.held != nil {
		close(b.held)
		b.held = nil
	}
}

func startBank(env *testscript.Env) error {
	b := &bank{Treasury: treasury.New()}
	server := httptest.NewServer(b)
	env.Defer(server.Close)
	env.Values["bank"] = b
	env.Setenv("BANK", server.URL)
	return nil
}

func bankOf(ts *testscript.TestScript) *bank { return ts.Value("bank").(*bank) }

// initStarter implements "starter", which runs init and points the release at this script's bank.
func initStarter(ts *testscript.TestScript, _ []string) {
	ts.Check(ts.Exec("doorsill", "init"))
	replaceInFile(ts, []string{"doorsill.yaml", "http://" + treasury.Addr, ts.Getenv("BANK")})
}

// copyTreasuryExample implements "treasury", which copies examples/treasury and points it at this script's bank.
func copyTreasuryExample(ts *testscript.TestScript, _ []string) {
	ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS("../../examples/treasury")))
	replaceInFile(ts, []string{"doorsill.yaml", "http://" + treasury.Addr, ts.Getenv("BANK")})
}

// startPolicyService implements "policy-service VERDICT", which starts an AuthZEN policy service at $ADVISOR that
// always gives that verdict.
func startPolicyService(ts *testscript.TestScript, args []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"decision": true, "context": {"verdict": %q}}`, args[0])
	}))
	ts.Defer(server.Close)
	ts.Setenv("ADVISOR", server.URL)
}

// startReceiver implements "receiver STATUS BODY", which starts a webhook at $RECEIVER that always gives that response.
// It writes the last request to the file "received".
func startReceiver(ts *testscript.TestScript, args []string) {
	status, err := strconv.Atoi(args[0])
	ts.Check(err)
	received := ts.MkAbs("received")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := httputil.DumpRequest(r, true)
		_ = os.WriteFile(received, request, 0o600)
		w.WriteHeader(status)
		fmt.Fprint(w, args[1])
	}))
	ts.Defer(server.Close)
	ts.Setenv("RECEIVER", server.URL+"/services/hush-path")
}

// replaceInFile implements "replace FILE OLD NEW".
func replaceInFile(ts *testscript.TestScript, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not contain %s", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o600))
}

// wantLedger implements "ledger INVOICE...", which checks that exactly these invoices have been paid.
func wantLedger(ts *testscript.TestScript, want []string) {
	var paid []string
	for _, payment := range bankOf(ts).Bank.Ledger() {
		paid = append(paid, payment.Invoice)
	}
	wantEqual(ts, paid, want)
}

// wantRequests implements "requests 'METHOD PATH'...", which checks the bank's requests since the last check.
func wantRequests(ts *testscript.TestScript, want []string) {
	b := bankOf(ts)
	b.mu.Lock()
	defer b.mu.Unlock()
	wantEqual(ts, b.seen, want)
	b.seen = nil
}

func wantEqual(ts *testscript.TestScript, got, want []string) {
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		ts.Fatalf("the bank has %q, want %q", got, want)
	}
}

// injectFault implements "inject-fault INVOICE FAULT", which applies to the invoice's next payment.
func injectFault(ts *testscript.TestScript, args []string) {
	bankOf(ts).Bank.InjectFault(args[0], treasury.Fault(args[1]))
}

// setInvoiceStatus implements "invoice-status INVOICE STATUS". The status may contain Go escapes.
func setInvoiceStatus(ts *testscript.TestScript, args []string) {
	status, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	bankOf(ts).ERP.Edit(args[0], func(i *treasury.Invoice) { i.Status = status })
}
