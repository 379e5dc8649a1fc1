// Package bench measures the cost of one effect through Doorsill, through a minimal durable relay ([Floor]) and through
// a workflow library ([DBOS]). An effect is a state read, a write and a readback, against a trivial target in another
// process. Start reading at BenchmarkEffect.
package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// Ledger counts the distinct invoices that the target has paid, and the payments that it has received.
type Ledger struct{ Invoices, Payments int }

// Bank returns the target. It counts every payment, and does not deduplicate.
func Bank() http.Handler {
	var mu sync.Mutex
	paid, payments := map[string]bool{}, 0
	mux := http.NewServeMux()
	handle := func(pattern string, answer func(invoice string) (int, any)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			status, body := answer(r.PathValue("invoice"))
			mu.Unlock()
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	settled := json.RawMessage(`{"status":"settled"}`)
	handle("GET /invoices/{invoice}", func(string) (int, any) { return http.StatusOK, json.RawMessage(`{"status":"approved","version":1}`) })
	handle("POST /payments/{invoice}", func(invoice string) (int, any) {
		paid[invoice], payments = true, payments+1
		return http.StatusCreated, settled
	})
	handle("GET /payments/{invoice}", func(invoice string) (int, any) {
		if !paid[invoice] {
			return http.StatusNotFound, nil
		}
		return http.StatusOK, settled
	})
	handle("GET /ledger", func(string) (int, any) { return http.StatusOK, Ledger{len(paid), payments} })
	return mux
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8192}}

// call makes a request and returns the response body. A status above 201 is an error.
func call(ctx context.Context, method, url, token string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode > http.StatusCreated {
		return nil, fmt.Errorf("%s %s: %s: %.300s", method, url, response.Status, answer)
	}
	return answer, err
}

// payment is the proposal that each system is sent.
type payment struct {
	Args struct {
		Invoice string `json:"invoice"`
		Amount  string `json:"amount"`
	} `json:"args"`
}

// steps are the three calls of an effect.
func (p payment) steps(target string) (calls [3]func(context.Context) ([]byte, error)) {
	for k, step := range [3][2]string{{http.MethodGet, "/invoices/"}, {http.MethodPost, "/payments/"}, {http.MethodGet, "/payments/"}} {
		calls[k] = func(ctx context.Context) ([]byte, error) {
			var body []byte
			if step[0] == http.MethodPost {
				body, _ = json.Marshal(p.Args)
			}
			return call(ctx, step[0], target+step[1]+p.Args.Invoice, "", body)
		}
	}
	return calls
}

// paymentHandler decodes a proposal, calls pay, and responds when pay returns.
func paymentHandler(pay func(context.Context, payment) ([]byte, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var p payment
		var answer []byte
		err := json.NewDecoder(r.Body).Decode(&p)
		if err == nil {
			answer, err = pay(r.Context(), p)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = w.Write(answer)
	})
}
