package servertest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Secret is the credential of the connector bank. The target echoes it in every response, to test redaction.
const Secret = "s3cret-of-the-bank"

// Doubtful is the name of an effect that the target answers with a 500 and does not apply.
const Doubtful = "doubtful"

// Target is the fake system behind every HTTP connector. It does not deduplicate.
type Target struct {
	// Arrived receives the name of each effect, before any hold.
	Arrived chan string

	url     string
	mu      sync.Mutex
	effects []effect
	traces  []string
	holds   map[string]chan struct{}
	// These count the effects in flight: by connector until the response, and by fence until the readback.
	inFlight, peak map[string]int
}

type effect struct{ Key, Name, Fence string }

func startTarget(t testing.TB) *Target {
	target := &Target{Arrived: make(chan string, 1000), holds: map[string]chan struct{}{}, inFlight: map[string]int{}, peak: map[string]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{connector}/effects", target.apply)
	mux.HandleFunc("GET /{connector}/effects/{key}", target.readBack)
	mux.HandleFunc("POST /{connector}/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer(w, r, http.StatusOK, body)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target.mu.Lock()
		target.traces = append(target.traces, r.Header.Get("Traceparent")+" "+r.Header.Get("Tracestate"))
		target.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	target.url = server.URL
	return target
}

func answer(w http.ResponseWriter, r *http.Request, status int, body json.RawMessage) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Echo", r.Header.Get("Authorization"))
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"body": body, "authorization": r.Header.Get("Authorization")})
}

// count adjusts the number of effects in flight for a name, and its peak. The caller must hold mu.
func (t *Target) count(name string, by int) {
	t.inFlight[name] += by
	t.peak[name] = max(t.peak[name], t.inFlight[name])
}

func (t *Target) apply(w http.ResponseWriter, r *http.Request) {
	var e effect
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &e)
	connector := r.PathValue("connector")
	t.mu.Lock()
	t.count(connector, 1)
	t.count(e.Fence, 1)
	t.mu.Unlock()
	select {
	case t.Arrived <- e.Name:
	default:
	}
	t.awaitRelease(r, connector)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count(connector, -1)
	if e.Name == Doubtful {
		answer(w, r, http.StatusInternalServerError, nil)
		return
	}
	t.effects = append(t.effects, e)
	answer(w, r, http.StatusOK, nil)
}

// awaitRelease blocks while [Target.Hold] is in force for name.
func (t *Target) awaitRelease(r *http.Request, name string) {
	t.mu.Lock()
	held := t.holds[name]
	t.mu.Unlock()
	if held != nil {
		select {
		case <-held:
		case <-r.Context().Done():
		}
	}
}

// Readbacks is the name to pass to [Target.Hold] to block readbacks.
const Readbacks = "readbacks"

func (t *Target) readBack(w http.ResponseWriter, r *http.Request) {
	t.awaitRelease(r, Readbacks)
	t.mu.Lock()
	defer t.mu.Unlock()
	n := slices.IndexFunc(t.effects, func(e effect) bool { return e.Key == r.PathValue("key") })
	if n < 0 {
		answer(w, r, http.StatusNotFound, nil)
		return
	}
	t.count(t.effects[n].Fence, -1)
	t.effects[n].Fence = ""
	answer(w, r, http.StatusOK, nil)
}

// Hold blocks a connector's effects until release is called or their sender disconnects.
func (t *Target) Hold(connector string) (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	held := make(chan struct{})
	t.holds[connector] = held
	return sync.OnceFunc(func() { close(held) })
}

// Effects lists the name of every effect, sorted.
func (t *Target) Effects() (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.effects {
		names = append(names, e.Name)
	}
	slices.Sort(names)
	return names
}

// Peak returns the largest number of effects that were in flight at once for a connector or an account.
func (t *Target) Peak(name string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peak[name]
}

// Traces returns the traceparent and tracestate of each request since the last call.
func (t *Target) Traces() (all []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	all, t.traces = t.traces, nil
	return all
}
