package kernel_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// target simulates an ERP and a bank. It applies a repeated request twice, unless dedupes is set.
type target struct {
	mu      sync.Mutex
	records map[string]canon.Object
	ledger  []canon.Object
	writes  int
	reads   int
	faults  []string
	late    []canon.Object
	down    map[string]bool
	dedupes bool
	advice  any                   // its answer as a policy service
	moved   int                   // calls that went to a changed destination
	limits  map[string]*rateLimit // keyed by "state" and "readback"
	early   int                   // reads that ignored an announced rate limit
}

// rateLimit starts when the first read hits it.
type rateLimit struct {
	lasts time.Duration
	until time.Time
}

// rateLimitRemaining returns the time left on the rate limit for a kind of read.
func (t *target) rateLimitRemaining(kind string) time.Duration {
	limit := t.limits[kind]
	switch {
	case limit == nil:
		return 0
	case limit.until.IsZero():
		limit.until = time.Now().Add(limit.lasts)
	case time.Now().Before(limit.until):
		t.early++
	}
	return time.Until(limit.until)
}

// targetConnector is a connector to the simulated target.
type targetConnector struct {
	*target
	moved bool
}

func (targetConnector) Close() {}

func httpOutcome(status int, body any) connector.Outcome {
	return connector.Outcome{
		Delivery: connector.Answered, Detail: fmt.Sprint("HTTP ", status),
		Result: canon.Object{"ok": status < 300, "status": canon.Int(int64(status)), "body": canon.Value(body)},
	}
}

func (p targetConnector) Do(ctx context.Context, request canon.Object) connector.Outcome {
	p.mu.Lock()
	if p.moved {
		p.target.moved++
	}
	outcome, takes := p.serve(request)
	p.mu.Unlock()
	select {
	case <-ctx.Done():
		return connector.Outcome{Detail: "timeout"}
	case <-time.After(takes):
		return outcome
	}
}

func (t *target) record(name string) canon.Object {
	if t.records[name] == nil {
		t.records[name] = canon.Object{"status": "approved", "version": 1, "value": "old", "secret": "hush-hush"}
	}
	return t.records[name]
}

func (t *target) amend(name string, fields canon.Object) {
	record := t.record(name)
	maps.Copy(record, fields)
	record["version"] = record["version"].(int) + 1
}

func (t *target) entry(key any) canon.Object {
	for _, entry := range t.ledger {
		if entry["key"] == key {
			return entry
		}
	}
	return nil
}

func (t *target) serve(request canon.Object) (connector.Outcome, time.Duration) {
	if request["post"] == "/ask" {
		return httpOutcome(map[bool]int{false: 200, true: 500}[t.down["policy"]], t.advice), 100 * time.Microsecond
	}
	path, isRead := request["get"].(string)
	if !isRead {
		return t.write(request["json"].(canon.Object))
	}
	name, isRecord := strings.CutPrefix(path, "/records/")
	if wait := t.rateLimitRemaining(map[bool]string{true: "state", false: "readback"}[isRecord]); wait > 0 {
		outcome := httpOutcome(429, nil)
		outcome.RetryAfter = wait
		return outcome, 0
	}
	if isRecord && t.down[name] {
		return httpOutcome(404, nil), 0
	}
	if isRecord && !t.down["state"] {
		t.reads++
		return httpOutcome(200, t.record(name)), 0
	} else if isRecord || t.down["readback"] {
		return httpOutcome(503, "down"), 0
	}
	if entry := t.entry(strings.TrimPrefix(path, "/effects/")); entry != nil {
		return httpOutcome(200, entry), 0
	}
	return httpOutcome(404, nil), 0
}

func (t *target) commit(body canon.Object, status string) {
	if entry := t.entry(body["resume"]); entry != nil {
		entry["status"] = status
		return
	}
	if t.dedupes && t.entry(body["key"]) != nil {
		return
	}
	t.ledger = append(t.ledger, canon.Object{"key": body["key"], "name": body["name"], "status": status})
	if account, sets := body["account"].(string); sets {
		t.amend(account, canon.Object{"value": body["value"]})
	}
}

func (t *target) write(body canon.Object) (outcome connector.Outcome, takes time.Duration) {
	const forever = time.Hour
	fault := "none"
	if len(t.faults) > 0 {
		fault, t.faults = t.faults[0], t.faults[1:]
	}
	if fault == "unreachable" {
		return connector.Outcome{Delivery: connector.NotSent, Detail: "connection refused"}, 0
	}
	t.writes++
	outcome, status := httpOutcome(201, canon.Object{"id": "receipt"}), "settled"
	switch fault {
	case "none":
	case "slow":
		takes = 5 * time.Second
	case "lose-reply":
		takes = forever
	case "error-after":
		outcome = httpOutcome(500, "oops")
	case "error-before":
		status, outcome = "", httpOutcome(503, "down")
	case "refuse-after":
		outcome = httpOutcome(402, "no funds")
	case "redirect":
		outcome = httpOutcome(307, nil)
	case "reserved", "declined", "reversed":
		status = fault
	case "lose-request":
		status, takes = "", forever
	case "late":
		status, takes, t.late = "", forever, append(t.late, body)
	case "false-success":
		status = ""
	case "busy":
		status, outcome = "", httpOutcome(429, nil)
		outcome.RetryAfter = 20 * time.Second
	case "echo":
		status, outcome = "", httpOutcome(402, body["secret"])
	case "refuse":
		status, outcome = "", httpOutcome(402, "no funds")
	default:
		panic("no fault " + fault)
	}
	if status != "" {
		t.commit(body, status)
	}
	return outcome, takes
}

func (t *target) String() string {
	var entries []string
	for _, entry := range t.ledger {
		entries = append(entries, strings.TrimSuffix(fmt.Sprint(entry["name"], ":", entry["status"]), ":settled"))
	}
	text := fmt.Sprintf("%s in %d writes", cmp.Or(strings.Join(entries, " "), "nothing"), t.writes)
	if t.moved > 0 {
		text += fmt.Sprintf(", %d calls elsewhere", t.moved)
	}
	return text
}
