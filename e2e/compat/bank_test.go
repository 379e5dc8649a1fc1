package compat

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// bankAddr is fixed, because a stored intent is bound to its target's address.
const (
	bankAddr  = "127.0.0.1:17400"
	bankToken = "token-of-the-bank"
)

// bank is the target. It does not deduplicate. An entry's name, such as "failed" or "unknown", selects how the bank
// answers, so that the intent ends up in the state of that name.
type bank struct {
	*httptest.Server
	mu            sync.Mutex
	ledger        []entry
	faultsCleared bool
}

type entry struct {
	Key    string `json:"key"`
	Name   string `json:"name"`
	Amount int    `json:"amount"`
}

func openBank(t *testing.T, ledger []entry) *bank {
	listener, err := net.Listen("tcp", bankAddr)
	for limit := time.Now().Add(Patience); err != nil && time.Now().Before(limit); { // another run of these tests may have it
		time.Sleep(100 * time.Millisecond)
		listener, err = net.Listen("tcp", bankAddr)
	}
	Check(t, err)
	b, mux := &bank{ledger: ledger}, http.NewServeMux()
	route := func(pattern string, answer func(*http.Request) (status int, state string)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			status, state := http.StatusUnauthorized, ""
			if r.Header.Get("Authorization") == "Bearer "+bankToken {
				status, state = answer(r)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(map[string]any{"status": state, "version": int64(1<<53 + 1)}) // which a float would round
		})
	}
	route("GET /invoices/{id}", func(*http.Request) (int, string) { return http.StatusOK, "approved" })
	route("POST /entries", b.post)
	route("GET /entries/{key}", b.get)
	b.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	b.Start()
	t.Cleanup(b.Close)
	return b
}

func (b *bank) post(r *http.Request) (int, string) {
	var e entry
	if json.NewDecoder(r.Body).Decode(&e) != nil || e.Name == "failed" {
		return http.StatusBadRequest, "refused"
	}
	b.enter(e)
	if e.Name == "unknown" {
		return http.StatusBadGateway, ""
	}
	return http.StatusOK, "taken"
}

func (b *bank) get(r *http.Request) (int, string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := slices.IndexFunc(b.ledger, func(e entry) bool { return e.Key == r.PathValue("key") })
	switch {
	case n < 0:
		return http.StatusNotFound, ""
	case b.ledger[n].Name == "escalated":
		return http.StatusOK, "reversed"
	case b.ledger[n].Name == "verifying" && !b.faultsCleared:
		return http.StatusOK, "reserved"
	case b.ledger[n].Name == "unknown" && !b.faultsCleared:
		return http.StatusServiceUnavailable, ""
	}
	return http.StatusOK, "settled"
}

func (b *bank) enter(e entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ledger = append(b.ledger, e)
}

// clearFaults settles the reserved entries, and makes failing lookups succeed.
func (b *bank) clearFaults() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faultsCleared = true
}

func (b *bank) entries() []entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.ledger)
}
