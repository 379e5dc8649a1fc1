package main

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
)

// agency is a fake travel agency. It does not deduplicate, so its ledger would show any effect that was sent twice.
type agency struct {
	// After recording a request for the hotel, the agency sends on holding, and delays its reply until it receives from
	// release.
	holding, release chan struct{}

	mu     sync.Mutex
	ledger []entry
}

type entry struct {
	Kind      string `json:"kind"`
	Reference string `json:"reference"`
	Args
}

func newAgency() *agency {
	return &agency{holding: make(chan struct{}), release: make(chan struct{}), ledger: []entry{}}
}

func (a *agency) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /bookings", a.record("booked"))
	mux.HandleFunc("POST /cancellations", a.record("cancelled"))
	mux.HandleFunc("POST /payments", a.record("declined"))
	mux.HandleFunc("GET /ledger", func(w http.ResponseWriter, _ *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		_ = json.NewEncoder(w).Encode(a.ledger)
	})
	return mux
}

func (a *agency) record(kind string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		e := entry{Kind: kind}
		if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if kind == "declined" {
			e.Reference = "" // a readback must not take it for a payment
			w.WriteHeader(http.StatusPaymentRequired)
		}
		a.mu.Lock()
		a.ledger = append(a.ledger, e)
		a.mu.Unlock()
		if e.Part != "hotel" {
			return
		}
		if err := send(r.Context(), a.holding); err == nil {
			_ = receive(r.Context(), a.release)
		}
	}
}

func (a *agency) String() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var lines []string
	for _, e := range a.ledger {
		lines = append(lines, e.Kind+" "+cmp.Or(e.Part, "the card"))
	}
	return strings.Join(lines, ", ")
}

func send(ctx context.Context, to chan<- struct{}) error {
	select {
	case to <- struct{}{}:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func receive(ctx context.Context, from <-chan struct{}) error {
	select {
	case <-from:
	case <-ctx.Done():
	}
	return ctx.Err()
}
