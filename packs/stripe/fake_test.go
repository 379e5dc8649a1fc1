package stripe_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

const version = "2026-08-26.dahlia"

type charge struct {
	ID             string  `json:"id"`
	Amount         int     `json:"amount"`
	AmountCaptured int     `json:"amount_captured"`
	AmountRefunded int     `json:"amount_refunded"`
	Currency       string  `json:"currency"`
	Status         string  `json:"status"`
	Disputed       bool    `json:"disputed"`
	Livemode       bool    `json:"livemode"`
	Customer       *string `json:"customer"`
	Description    *string `json:"description"`
	PaymentIntent  string  `json:"payment_intent"`
}

type refund struct {
	ID            string            `json:"id"`
	Charge        string            `json:"charge"`
	Amount        int               `json:"amount"`
	Currency      string            `json:"currency"`
	Status        string            `json:"status"`
	FailureReason string            `json:"failure_reason,omitempty"`
	Metadata      map[string]string `json:"metadata"`

	form url.Values
}

// fake implements the part of Stripe's API that the pack calls, as Stripe documents it.
type fake struct {
	// Each fault handles one POST that has passed the idempotency check. It can call create to make the refund.
	faults chan func(w http.ResponseWriter, create func(http.ResponseWriter))
	// hangUp closes every connection. Requests that are being handled keep running.
	hangUp func()

	mu      sync.Mutex
	charges []*charge
	refunds []*refund // the ledger, oldest first
	status  string    // of new refunds
	limited int       // how many more POSTs the rate limiter turns away
	keys    map[string]*keyedRequest
	answers []string // to each POST
}

// keyedRequest is the first request with an idempotency key. Its answer is nil while it is in flight.
type keyedRequest struct {
	form   string
	answer *httptest.ResponseRecorder
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func fail(w http.ResponseWriter, status int, kind, code string) {
	reply(w, status, map[string]any{"error": map[string]string{"type": kind, "code": code}})
}

func invalid(w http.ResponseWriter, status int, code string) {
	fail(w, status, "invalid_request_error", code)
}

func (f *fake) handler() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern, parameters string, handle http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			f.mu.Lock()
			defer f.mu.Unlock()
			_ = r.ParseForm()
			switch {
			case r.Header.Get("Authorization") != "Bearer "+servertest.Secret:
				invalid(w, http.StatusUnauthorized, "")
			case r.Header.Get("Stripe-Version") != version: // Stripe would answer at the account's version, which may be any
				invalid(w, http.StatusBadRequest, "")
			case slices.ContainsFunc(slices.Collect(maps.Keys(r.Form)), func(name string) bool {
				name, _, _ = strings.Cut(name, "[")
				return !slices.Contains(strings.Fields(parameters), name)
			}):
				invalid(w, http.StatusBadRequest, "parameter_unknown")
			default:
				handle(w, r)
			}
		})
	}
	route("GET /v1/charges/{id}", "", func(w http.ResponseWriter, r *http.Request) {
		if c := f.charge(r.PathValue("id")); c != nil {
			reply(w, http.StatusOK, c)
		} else {
			invalid(w, http.StatusNotFound, "resource_missing")
		}
	})
	route("GET /v1/charges", "payment_intent limit starting_after", func(w http.ResponseWriter, r *http.Request) {
		list(w, r, f.charges, func(c *charge) (string, bool) { return c.ID, c.PaymentIntent == r.Form.Get("payment_intent") })
	})
	route("GET /v1/refunds", "charge limit starting_after", func(w http.ResponseWriter, r *http.Request) {
		list(w, r, f.refunds, func(re *refund) (string, bool) { return re.ID, re.Charge == r.Form.Get("charge") })
	})
	route("POST /v1/refunds", "charge amount reason metadata reverse_transfer refund_application_fee", f.post)
	return mux
}

// list writes one page, newest first.
func list[T any](w http.ResponseWriter, r *http.Request, all []T, describe func(T) (id string, wanted bool)) {
	limit, _ := strconv.Atoi(cmp.Or(r.Form.Get("limit"), "10"))
	if limit < 1 || limit > 100 || r.Form.Has("starting_after") && r.Form.Get("starting_after") == "" {
		invalid(w, http.StatusBadRequest, "parameter_invalid_integer")
		return
	}
	page := []T{}
	for _, item := range slices.Backward(all) {
		if id, wanted := describe(item); id == r.Form.Get("starting_after") {
			page = page[:0]
		} else if wanted {
			page = append(page, item)
		}
	}
	reply(w, http.StatusOK, map[string]any{"object": "list", "data": page[:min(limit, len(page))], "has_more": len(page) > limit})
}

// post is the rate limiter and the idempotency layer, in that order.
func (f *fake) post(w http.ResponseWriter, r *http.Request) {
	answer, key, note := httptest.NewRecorder(), r.Header.Get("Idempotency-Key"), ""
	switch first := f.keys[key]; {
	case f.limited > 0:
		f.limited--
		invalid(answer, http.StatusTooManyRequests, "rate_limit")
	case len(key) > 255:
		invalid(answer, http.StatusBadRequest, "")
	case key == "" || first == nil:
		first = &keyedRequest{form: r.Form.Encode()}
		f.keys[key] = first
		f.execute(answer, r.Form)
		first.answer = answer
	case first.form != r.Form.Encode():
		fail(answer, http.StatusBadRequest, "idempotency_error", "")
	case first.answer == nil:
		invalid(answer, http.StatusConflict, "idempotency_key_in_use")
	default:
		answer, note = first.answer, "-replayed"
		w.Header().Set("Idempotent-Replayed", "true")
	}
	f.answers = append(f.answers, fmt.Sprint(answer.Code, note))
	reply(w, answer.Code, json.RawMessage(answer.Body.Bytes()))
}

// execute releases the lock while it runs, so that other requests can overtake this one.
func (f *fake) execute(w http.ResponseWriter, form url.Values) {
	f.mu.Unlock()
	defer f.mu.Lock()
	create := func(w http.ResponseWriter) { f.with(func() { f.create(w, form) }) }
	select {
	case fault := <-f.faults:
		fault(w, create)
	default:
		create(w)
	}
}

func (f *fake) create(w http.ResponseWriter, form url.Values) {
	c := f.charge(form.Get("charge"))
	amount, err := strconv.Atoi(form.Get("amount"))
	switch {
	case c == nil:
		invalid(w, http.StatusNotFound, "resource_missing")
	case err != nil || amount < 1:
		invalid(w, http.StatusBadRequest, "parameter_invalid_integer")
	case c.Disputed:
		invalid(w, http.StatusBadRequest, "charge_disputed")
	case amount > c.AmountCaptured-c.AmountRefunded:
		invalid(w, http.StatusBadRequest, "amount_too_large")
	default:
		made := &refund{ID: fmt.Sprint("re_", len(f.refunds)+1), Charge: c.ID, Amount: amount, Currency: c.Currency, Status: f.status, form: form}
		for name := range form {
			if key, is := strings.CutPrefix(name, "metadata["); is {
				made.Metadata = maps.Collect(maps.All(made.Metadata))
				made.Metadata[strings.TrimSuffix(key, "]")] = form.Get(name)
			}
		}
		c.AmountRefunded, f.refunds = c.AmountRefunded+amount, append(f.refunds, made)
		reply(w, http.StatusOK, made)
	}
}

func (f *fake) charge(id string) *charge {
	if n := slices.IndexFunc(f.charges, func(c *charge) bool { return c.ID == id }); n >= 0 {
		return f.charges[n]
	}
	return nil
}

func (f *fake) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

// dashboard refunds the first charge as a person would, with no metadata.
func (f *fake) dashboard(amount int) {
	f.with(func() {
		f.create(httptest.NewRecorder(), url.Values{"charge": {f.charges[0].ID}, "amount": {strconv.Itoa(amount)}})
	})
}

// settle sets the status of the nth refund. A failed or canceled refund returns its amount to the charge.
func (f *fake) settle(n int, status string) {
	f.with(func() {
		r := f.refunds[n]
		r.Status = status
		if status == "failed" || status == "canceled" {
			r.FailureReason = "declined"
			f.charge(r.Charge).AmountRefunded -= r.Amount
		}
	})
}

// ledger returns each refund's reference, amount and status.
func (f *fake) ledger() (lines []string) {
	f.with(func() {
		for _, r := range f.refunds {
			lines = append(lines, fmt.Sprintf("%s:%d:%s", r.Metadata["doorsill_reference"], r.Amount, r.Status))
		}
	})
	return lines
}

// answered returns the status of each response to a POST, in order.
func (f *fake) answered() (all []string) {
	f.with(func() { all = slices.Clone(f.answers) })
	return all
}
