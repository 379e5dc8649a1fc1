package recipes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// fault is a network failure that the target injects into its next write.
type fault string

const (
	noFault     fault = "no fault"
	lostRequest fault = "lost request"
	lostReply   fault = "lost reply"
)

type object = map[string]any

// target is the API that the recipes describe. Its ledger lists every effect, so the tests do not
// have to rely on what Doorsill reports.
type target struct {
	mu     sync.Mutex
	mux    *http.ServeMux
	fault  fault
	writes int // write requests received, including lost ones
	ledger []string

	replicas, version int
	refundable        int // in cents
	refunds           []object
	refundKeys        map[string]bool
	jobs              map[string]string // the month of each job, by key
	jobStatus         string            // the status of every job
	jobPolled         chan struct{}
	fileETag          string // empty if the file does not exist
	// accessLost makes the project and its file answer 404. A DELETE sets it instead of deleting
	// if loseAccessOnDelete is true.
	accessLost, loseAccessOnDelete bool
}

func newTarget() *target {
	t := &target{
		mux:        http.NewServeMux(),
		fault:      noFault,
		replicas:   2,
		refundable: 5000,
		refunds:    []object{},
		refundKeys: map[string]bool{},
		jobs:       map[string]string{},
		jobStatus:  "done",
		jobPolled:  make(chan struct{}, 1),
		fileETag:   `"1"`,
	}
	t.handle("GET /services/web", t.getService)
	t.handle("PUT /services/web", t.scaleService)
	t.handle("GET /charges/ch_1", t.getCharge)
	t.handle("GET /charges/ch_1/refunds", t.listRefunds)
	t.handle("POST /charges/ch_1/refunds", t.createRefund)
	t.handle("POST /exports", t.startJob)
	t.handle("GET /exports/{key}", t.getJob)
	t.handle("GET /projects/site", t.getProject)
	t.handle("GET /projects/site/files/old.html", t.getFile)
	t.handle("DELETE /projects/site/files/old.html", t.deleteFile)
	return t
}

// request is an HTTP request with the body fields that any of the recipes send.
type request struct {
	*http.Request `json:"-"`

	Replicas int    `json:"replicas"`
	Version  int    `json:"version"`
	Amount   int    `json:"amount"`
	Key      string `json:"key"`
	Month    string `json:"month"`
}

func (t *target) handle(pattern string, handler func(request) (status int, body object)) {
	t.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		req := request{Request: r}
		_ = json.NewDecoder(r.Body).Decode(&req) // GET and DELETE have no body
		status, body := handler(req)
		if etag, ok := body["etag"].(string); ok {
			w.Header().Set("ETag", etag)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	})
}

func (t *target) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	injected := noFault
	if r.Method != http.MethodGet {
		t.writes++
		injected = t.fault
		t.fault = noFault
	}
	switch injected {
	case noFault:
		t.mux.ServeHTTP(w, r)
	case lostReply:
		t.mux.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case lostRequest:
		panic(http.ErrAbortHandler)
	}
}

// update runs change with the target locked, as someone other than Doorsill would change it.
func (t *target) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

// summary returns the number of write requests and the ledger.
func (t *target) summary() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return fmt.Sprintf("writes=%d [%s]", t.writes, strings.Join(t.ledger, ", "))
}

func (t *target) getService(request) (int, object) {
	return http.StatusOK, object{"replicas": t.replicas, "version": t.version}
}

func (t *target) scaleService(r request) (int, object) {
	if r.Version != t.version {
		return http.StatusConflict, nil
	}
	t.replicas = r.Replicas
	t.version++
	t.ledger = append(t.ledger, fmt.Sprint("scaled to ", r.Replicas))
	return t.getService(r)
}

func (t *target) getCharge(request) (int, object) {
	return http.StatusOK, object{"refundable": t.refundable, "currency": "USD"}
}

func (t *target) listRefunds(request) (int, object) {
	return http.StatusOK, object{"refunds": t.refunds}
}

func (t *target) createRefund(r request) (int, object) {
	key := r.Header.Get("Idempotency-Key")
	if t.refundKeys[key] {
		return http.StatusOK, nil
	}
	if r.Amount > t.refundable {
		return http.StatusUnprocessableEntity, nil
	}
	t.refundKeys[key] = true
	t.refundable -= r.Amount
	refund := object{"id": fmt.Sprint("re_", len(t.refunds)+1), "amount": r.Amount, "key": r.Key}
	t.refunds = append(t.refunds, refund)
	t.ledger = append(t.ledger, fmt.Sprint("refunded ", r.Amount))
	return http.StatusCreated, refund
}

// startJob does not deduplicate: every request that arrives starts a job.
func (t *target) startJob(r request) (int, object) {
	t.jobs[r.Key] = r.Month
	t.ledger = append(t.ledger, "started "+r.Month)
	return http.StatusAccepted, object{"status": "queued"}
}

func (t *target) getJob(r request) (int, object) {
	month, ok := t.jobs[r.PathValue("key")]
	if !ok {
		return http.StatusNotFound, nil
	}
	select {
	case t.jobPolled <- struct{}{}:
	default:
	}
	return http.StatusOK, object{"status": t.jobStatus, "month": month, "file": month + ".csv"}
}

func (t *target) getProject(request) (int, object) {
	if t.accessLost {
		return http.StatusNotFound, nil
	}
	return http.StatusOK, object{"name": "site"}
}

func (t *target) getFile(request) (int, object) {
	if t.accessLost || t.fileETag == "" {
		return http.StatusNotFound, nil
	}
	return http.StatusOK, object{"etag": t.fileETag}
}

func (t *target) deleteFile(r request) (int, object) {
	t.accessLost = t.loseAccessOnDelete
	if t.accessLost || t.fileETag == "" {
		return http.StatusNotFound, nil
	}
	if r.Header.Get("If-Match") != t.fileETag {
		return http.StatusPreconditionFailed, nil
	}
	t.ledger = append(t.ledger, "deleted "+t.fileETag)
	t.fileETag = ""
	return http.StatusOK, object{}
}
