package main

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
)

// entry is one write that reached the loan system.
type entry struct {
	Kind      string `json:"kind"`
	Reference string `json:"reference"`
	Facility  string `json:"facility"`
	Quarter   string `json:"quarter"`
}

// loans is a fake loan system. It knows nothing of Doorsill and does not deduplicate, so its ledger shows every write
// that was sent. Recording a waiver starts an outage: it stores the waiver, closes the connection without replying, and
// answers lookups with 503 until restore is called.
type loans struct {
	mu     sync.Mutex
	ledger []entry
	broken bool
}

func (l *loans) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /facilities/FAC-7/certificate", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, map[string]string{"quarter": "2030-Q1", "leverage": "3.8", "covenant": "3.5"})
	})
	mux.HandleFunc("POST /{kind}", l.write)
	mux.HandleFunc("GET /waivers/{reference}", l.find)
	return mux
}

func (l *loans) write(w http.ResponseWriter, r *http.Request) {
	e := entry{Kind: r.PathValue("kind")}
	if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ledger = append(l.ledger, e)
	if e.Kind == "waivers" {
		l.broken = true
		panic(http.ErrAbortHandler) // net/http closes the connection without a response
	}
}

func (l *loans) find(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch n := slices.IndexFunc(l.ledger, func(e entry) bool { return e.Reference == r.PathValue("reference") }); {
	case l.broken:
		w.WriteHeader(http.StatusServiceUnavailable)
	case n < 0:
		http.NotFound(w, r)
	default:
		reply(w, l.ledger[n])
	}
}

func (l *loans) restore() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broken = false
}

// kinds returns the kind of each write, oldest first.
func (l *loans) kinds() (all []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.ledger {
		all = append(all, e.Kind)
	}
	return all
}

func reply(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller may be gone
}
