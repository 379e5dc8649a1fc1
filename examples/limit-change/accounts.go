// Package accounts is a small system of credit limits. It keeps its records in memory, asks for
// no credential and knows nothing of Doorsill, so its ledger is a fair witness of what was sent.
package accounts

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
)

// Addr is where the release looks when ACCOUNTS_URL is not set.
const Addr = "127.0.0.1:7401"

// Money is an amount, with its value as decimal text.
type Money struct {
	Currency string `json:"currency"`
	Value    string `json:"value"`
}

// Account is a limit, and the version that a write must name.
type Account struct {
	Limit   Money `json:"limit"`
	Version int   `json:"version"`
	// Reference is that of the write that set the limit.
	Reference string `json:"reference"`
}

// Write is one line of the ledger. Those that were refused are there too, or the
// check of the version would hide a double send.
type Write struct {
	ID string `json:"account"`
	Account
	Status int `json:"status"`
}

// System serves the accounts. It does not dedupe: a reference is only kept.
type System struct {
	http.Handler

	mu        sync.Mutex
	accounts  map[string]Account
	ledger    []Write
	loseReply bool
}

// New has the account GB-42 with a limit of GBP 1,000, and an empty ledger.
func New() *System {
	mux := http.NewServeMux()
	s := &System{Handler: mux, accounts: map[string]Account{"GB-42": {Limit: Money{"GBP", "1000.00"}, Version: 1}}, ledger: []Write{}}
	mux.HandleFunc("GET /accounts/{id}", s.get)
	mux.HandleFunc("POST /accounts/{id}/limit", s.set)
	mux.HandleFunc("GET /ledger", func(w http.ResponseWriter, _ *http.Request) { reply(w, s.Ledger()) })
	mux.HandleFunc("POST /faults/reply-lost", func(w http.ResponseWriter, _ *http.Request) { s.LoseReply(); w.WriteHeader(http.StatusNoContent) })
	return s
}

// Ledger is every write that arrived, oldest first.
func (s *System) Ledger() []Write {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ledger)
}

// LoseReply has the next write that is accepted get no reply.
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
		panic(http.ErrAbortHandler) // net/http hangs up without a word
	}
	reply(w, s.accounts[write.ID])
}

func reply(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller may be gone
}
