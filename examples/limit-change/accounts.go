// Package accounts is a small in-memory system of credit limits, for use as an example target. It needs no credential
// and knows nothing of Doorsill, so its ledger is independent evidence of what was sent.
package accounts

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
)

// Addr is the address that the release uses when ACCOUNTS_URL is not set.
const Addr = "127.0.0.1:7401"

// Money is an amount, with its value as decimal text.
type Money struct {
	Currency string `json:"currency"`
	Value    string `json:"value"`
}

// Account is a credit limit with its version. A write succeeds only if it names the current version.
type Account struct {
	Limit   Money `json:"limit"`
	Version int   `json:"version"`
	// Reference identifies the write that set the limit.
	Reference string `json:"reference"`
}

// Write is one entry in the ledger. Refused writes are included, because otherwise the version check would hide a
// duplicate send.
type Write struct {
	ID string `json:"account"`
	Account
	Status int `json:"status"`
}

// System serves the accounts over HTTP. It stores each write's reference, but does not deduplicate by it.
type System struct {
	http.Handler

	mu        sync.Mutex
	accounts  map[string]Account
	ledger    []Write
	loseReply bool
}

// New returns a system with an empty ledger and one account, GB-42, whose limit is GBP 1,000.
func New() *System {
	mux := http.NewServeMux()
	s := &System{Handler: mux, accounts: map[string]Account{"GB-42": {Limit: Money{"GBP", "1000.00"}, Version: 1}}, ledger: []Write{}}
	mux.HandleFunc("GET /accounts/{id}", s.get)
	mux.HandleFunc("POST /accounts/{id}/limit", s.set)
	mux.HandleFunc("GET /ledger", func(w http.ResponseWriter, _ *http.Request) { reply(w, s.Ledger()) })
	mux.HandleFunc("POST /faults/reply-lost", func(w http.ResponseWriter, _ *http.Request) { s.LoseReply(); w.WriteHeader(http.StatusNoContent) })
	return s
}

// Ledger returns every write that arrived, oldest first.
func (s *System) Ledger() []Write {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ledger)
}

// LoseReply makes the system apply the next valid write and then close the connection without replying.
func (s *System) LoseReply() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loseReply = true
}

func (s *System) get(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if account, known := s.accounts[r.PathValue("id")]; known {
		reply(w, account)
	} else {
		http.NotFound(w, r)
	}
}

func (s *System) set(w http.ResponseWriter, r *http.Request) {
	write := Write{ID: r.PathValue("id"), Status: http.StatusOK}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10)).Decode(&write.Account)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch account, known := s.accounts[write.ID]; {
	case err != nil || write.Limit.Currency == "" || write.Limit.Value == "":
		write.Status = http.StatusBadRequest
	case !known:
		write.Status = http.StatusNotFound
	case write.Version != account.Version:
		write.Status = http.StatusPreconditionFailed
	default:
		s.accounts[write.ID] = Account{write.Limit, account.Version + 1, write.Reference}
	}
	s.ledger = append(s.ledger, write)
	if write.Status != http.StatusOK {
		http.Error(w, http.StatusText(write.Status), write.Status)
		return
	}
	if s.loseReply {
		s.loseReply = false
		panic(http.ErrAbortHandler) // net/http closes the connection without a response
	}
	reply(w, s.accounts[write.ID])
}

func reply(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller may be gone
}
