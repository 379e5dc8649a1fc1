package torture

import (
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// A request takes effect no later than maxDelay and two stalls after it was
// sent, which is inside the contract's settles_within.
const (
	maxDelay = 600 * time.Millisecond
	maxStall = 400 * time.Millisecond
)

type entry struct {
	Intent, Key, Invoice, Account, Team string
	Pence                               int
	arrived, committed                  time.Time
}

// bank is a target that injects random faults and does not deduplicate.
type bank struct {
	url string
	// caught passes each request to the test, if it is waiting to cause a fault during a send.
	caught chan heldRequest

	mu     sync.Mutex
	rng    *rand.Rand
	faulty bool
	// accepting makes the bank refuse nothing and lose at most one request per invoice, so that no intent fails.
	accepting          bool
	lost               map[string]bool // by invoice
	keys               map[string]bool // that have been paid
	ledger             []entry
	paid               map[string]bool // by intent
	heartbeat, stalled time.Time
}

// heldRequest is a request that the bank holds, so that its sender can be killed.
type heldRequest struct {
	replica  int
	released chan struct{}
}

func startBank(t *testing.T, rng *rand.Rand) *bank {
	b := &bank{caught: make(chan heldRequest), rng: rng, faulty: true, paid: map[string]bool{}, lost: map[string]bool{}, keys: map[string]bool{}, heartbeat: time.Now()}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /payments", b.pay)
	mux.HandleFunc("GET /accounts/{id}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"open": true}`)
	})
	mux.HandleFunc("GET /payments/{key}", func(w http.ResponseWriter, r *http.Request) {
		if b.fault() < 5 {
			w.WriteHeader(http.StatusBadGateway)
		} else if !b.hasKey(r.PathValue("key")) {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	go b.detectStalls(t.Context())
	b.url = server.URL
	return b
}

// detectStalls keeps a heartbeat, to notice when a busy machine pauses this process.
func (b *bank) detectStalls(ctx context.Context) {
	for pause(ctx, maxStall/10) {
		b.mu.Lock()
		b.steady()
		b.heartbeat = time.Now()
		b.mu.Unlock()
	}
}

// steady returns false for a while after a stall, because a request may have waited in its socket for any length of
// time. The caller must hold mu.
func (b *bank) steady() bool {
	if time.Since(b.heartbeat) > maxStall {
		b.stalled = time.Now()
	}
	return time.Since(b.stalled) > maxDelay+maxStall
}

// fault returns a random number below 100 that selects a fault, or 100 once faults have stopped.
func (b *bank) fault() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.faulty {
		return 100
	}
	return b.rng.IntN(100)
}

// payFault is the fault for a request to pay an invoice.
func (b *bank) payFault(invoice string) int {
	fault := b.fault()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.accepting || fault >= 12 {
		return fault
	}
	if fault < 6 || b.lost[invoice] {
		return 100
	}
	b.lost[invoice] = true
	return fault
}

func (b *bank) stopFaults() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faulty = false
}

func (b *bank) has(intent string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paid[intent]
}

func (b *bank) hasKey(key string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.keys[key]
}

// since returns the payments whose requests arrived after a time.
func (b *bank) since(at time.Time) []entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.ledger), func(e entry) bool { return !e.arrived.After(at) })
}

func (b *bank) pay(w http.ResponseWriter, r *http.Request) {
	e := entry{arrived: time.Now()}
	if json.NewDecoder(r.Body).Decode(&e) != nil {
		panic(http.ErrAbortHandler) // its sender died halfway
	}
	replica, _ := strconv.Atoi(r.Header.Get("Replica"))
	c := heldRequest{replica, make(chan struct{})}
	select {
	case b.caught <- c:
		<-c.released
	default:
	}
	fault := b.payFault(e.Invoice)
	switch {
	case fault < 3:
		w.WriteHeader(http.StatusTooManyRequests)
	case fault < 6:
		w.WriteHeader(http.StatusPaymentRequired)
	case fault < 12: // the request is lost
		panic(http.ErrAbortHandler)
	case fault < 18: // it takes effect after the sender has given up
		time.AfterFunc(maxDelay*time.Duration(fault-11)/6, func() { b.commit(e) })
		panic(http.ErrAbortHandler)
	default:
		committed := b.commit(e)
		if !committed || fault < 24 { // the reply is lost
			panic(http.ErrAbortHandler)
		}
		if fault < 30 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

// commit applies a payment, unless the request may be too old. The contract allows the bank to lose a request, but not
// to apply one late, which the audit would blame on Doorsill.
func (b *bank) commit(e entry) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	e.committed = time.Now()
	if !b.steady() || e.committed.Sub(e.arrived) > maxDelay+maxStall {
		return false
	}
	b.ledger, b.paid[e.Intent], b.keys[e.Key] = append(b.ledger, e), true, true
	return true
}
